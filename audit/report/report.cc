#include "audit/report/report.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <optional>
#include <string>
#include <utility>

#include "audit/analysis/narrate.h"
#include "audit/analysis/process_tree.h"
#include "audit/report/page.h"
#include "audit/trail/node_key.h"
#include "base/text.h"

namespace picket {

namespace {

class ReportData {
 public:
  void Add(const Record& record) {
    // Past that a browser would labour, so only violations and Picket's own records are added.
    constexpr size_t kMostEvents = 500'000;
    constexpr size_t kLongestText = 2000;
    const int process = tree_.Add(record);
    const absl::string_view type = record.Text("/type");
    const absl::string_view verdict = record.Text("/verdict");
    if (type == "start") {
      // A later piece has the policy that was last in force, and an end of its own.
      const Json start = record.ToJson();
      if (!summary_.contains("start")) summary_["start"] = start;
      summary_["start"]["policy"] = FieldOf(start, "policy");
      summary_.erase("end");
    }
    if (type == "end") summary_["end"] = record.ToJson();
    if (type == "gap") gaps_++;
    if (type == "checkpoint") return;
    const bool is_violation = !verdict.empty() && verdict != "allow";
    if (count_ >= (is_violation || process < 0 ? 2 * kMostEvents : kMostEvents)) {
      omitted_++;
      return;
    }
    std::string text = NarrateSubject(record);
    if (text.size() > kLongestText) text = Printable(text.substr(0, kLongestText)) + "...";
    if (type == "snapshot")
      absl::StrAppend(&text, "\n", absl::StrJoin(NarrateSnapshot(record), "\n"));
    const absl::string_view host =
        record.Text("/host").empty() ? record.Text("/ip") : record.Text("/host");
    const std::string outcome = absl::StrCat(
        record.Text("/outcome"), record.Text("/errno").empty() ? "" : ", ", record.Text("/errno"),
        record.Text("/enforced").empty() ? "" : ", in audit mode");
    absl::StrAppend(
        &events_, count_++ == 0 ? "" : ",",
        ToLine({record.Number("/seq").value_or(0), record.Number("/mono").value_or(0) / 1000,
                Printable(type), process, Printable(verdict), text,
                Printable(type == "file" ? record.Text("/path") : (process >= 0 ? host : "")),
                Printable(absl::StrJoin(record.Texts("/rules"), ", ")), Printable(outcome)}));
  }

  // With no `<`, so that nothing in it can end its element.
  std::string Finish(const std::optional<Verification>& verification) const {
    const Json& start = FieldOf(summary_, "start");
    const Json& end = FieldOf(summary_, "end");
    Json data = {
        {"sandbox", Printable(TextOf(start, "sandbox"))},
        {"status", FieldOf(end, "status")},
        {"reason", Printable(TextOf(end, "reason"))},
        {"cause", Printable(TextOf(end, "rule",
                                   TextOf(end, "limit", TextOf(end, "by", TextOf(end, "error")))))},
        {"gaps", gaps_},
        {"omitted", omitted_},
        {"whole", verification && verification->state == "whole"},
        {"proof", verification ? absl::StrCat(verification->state, ": ", verification->detail)
                               : "not verified, since no key was found"},
        {"reasons", Json::object()},
        {"processes", Json::array()}};
    data["facts"] = Json::array();
    for (const auto& [name, value] :
         {std::pair("Command", CommandLine(TextsOf(start, "command"))),
          {"Started", TextOf(start, "time")},
          {"Tier", TextOf(start, "tier")},
          {"Workspace", TextOf(start, "workspace")},
          {"Caller",
           absl::StrCat(TextOf(FieldOf(start, "caller"), "name"), " on ", TextOf(start, "host"))}})
      data["facts"].push_back(Json::array({name, Printable(value)}));
    for (const Json& rule : FieldOf(FieldOf(start, "policy"), "rules"))
      data["reasons"][TextOf(rule, "id")] = Printable(absl::StrCat(
          TextOf(rule, "reason"), rule.contains("author") ? " By " + TextOf(rule, "author") : "",
          " ", absl::StrJoin(TextsOf(rule, "tags"), " ")));
    for (const ProcessTree::Node& node : tree_.nodes())
      data["processes"].push_back(
          {node.pid, node.parent,
           node.commands.empty() ? node.program : absl::StrJoin(node.commands, " => "),
           node.start_ns / 1000, node.end_ns ? *node.end_ns / 1000 : -1});
    return absl::StrReplaceAll(
        absl::StrCat("{\"run\":", ToLine(data), ",\"events\":[", events_, "]}"),
        {{"<", "\\u003c"}});
  }

 private:
  ProcessTree tree_;
  Json summary_ = Json::object();
  std::string events_;
  size_t count_ = 0;
  size_t omitted_ = 0;
  size_t gaps_ = 0;
};

}  // namespace

absl::StatusOr<std::string> RenderReport(const std::vector<std::string>& pieces,
                                         const std::optional<Verification>& verification) {
  ReportData data;
  for (const std::string& piece : pieces) {
    ASSIGN_OR_RETURN(TrailReader reader, TrailReader::OpenStored(piece));
    RETURN_IF_ERROR(reader.ForEach([&data](const Record& record) {
      data.Add(record);
      return absl::OkStatus();
    }));
  }
  // The page's own policy lets no other script run.
  const std::string hash = absl::Base64Escape(absl::HexStringToBytes(Sha256(kReportScript)));
  return absl::StrReplaceAll(kReportPage, {{"%HASH%", hash},
                                           {"%STYLE%", kReportStyle},
                                           {"%SCRIPT%", kReportScript},
                                           {"%DATA%", data.Finish(verification)}});
}

}  // namespace picket
