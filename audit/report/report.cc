#include "audit/report/report.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <boost/algorithm/hex.hpp>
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
    const Judgement& judgement = record.judgement();
    if (const auto* start = record.As<StartRecord>()) {
      if (sandbox_.empty()) {
        start_ = *start;
        sandbox_ = std::string(record.header().sandbox);
        started_ = std::string(record.header().time);
      }
      // A later piece has the policy that was last in force, and an end of its own.
      start_.policy = start->policy;
      end_ = {};
      end_reason_.clear();
    }
    if (const auto* end = record.As<EndRecord>()) {
      end_ = static_cast<const RunResult&>(*end);
      end_reason_ = std::string(end->reason_name);
    }
    if (record.Is<GapRecord>()) gaps_++;
    if (record.Is<CheckpointRecord>()) return;
    if (count_ >= (judgement.is_violation() || process < 0 ? 2 * kMostEvents : kMostEvents)) {
      omitted_++;
      return;
    }
    std::string text = NarrateSubject(record);
    if (text.size() > kLongestText) text = Printable(text.substr(0, kLongestText)) + "...";
    if (const auto* snapshot = record.As<SnapshotRecord>())
      absl::StrAppend(&text, "\n", absl::StrJoin(NarrateSnapshot(*snapshot), "\n"));
    absl::string_view place;
    if (const auto* file = record.As<FileRecord>()) place = file->path;
    if (record.network() != nullptr && process >= 0) place = record.network()->host_or_ip();
    const std::string outcome =
        absl::StrCat(judgement.outcome, judgement.errno_.empty() ? "" : ", ", judgement.errno_,
                     judgement.enforced.empty() ? "" : ", in audit mode");
    absl::StrAppend(
        &events_, count_++ == 0 ? "" : ",",
        ToLine({record.seq(), record.header().mono / 1000, Printable(record.header().type), process,
                Printable(judgement.verdict), text, Printable(place),
                Printable(absl::StrJoin(judgement.rules, ", ")), Printable(outcome)}));
  }

  // Returns the page's data as JSON. It has no `<`, so nothing in it can end its HTML element.
  std::string Finish(const std::optional<Verification>& verification) const {
    Json data = {{"sandbox", Printable(sandbox_)},
                 {"status", end_.status ? Json(*end_.status) : Json()},
                 {"reason", Printable(end_reason_)},
                 {"cause", Printable(end_.rule.value_or(
                               end_.limit.value_or(end_.by.value_or(end_.error.value_or("")))))},
                 {"gaps", gaps_},
                 {"omitted", omitted_},
                 {"whole", verification && verification->state == TrailState::kWhole},
                 {"proof", verification ? absl::StrCat(StateName(verification->state), ": ",
                                                       verification->detail)
                                        : "not verified, since no key was found"},
                 {"reasons", Json::object()},
                 {"processes", Json::array()}};
    data["facts"] = Json::array();
    for (const auto& [name, value] :
         {std::pair("Command", CommandLine(start_.command)),
          {"Started", started_},
          {"Tier", start_.tier},
          {"Workspace", start_.workspace},
          {"Caller", absl::StrCat(start_.caller ? start_.caller->name : "", " on ",
                                  start_.host.value_or(""))}})
      data["facts"].push_back(Json::array({name, Printable(value)}));
    for (const Json& rule : FieldOf(start_.policy, "rules"))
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
  std::string sandbox_;
  std::string started_;
  StartRecord start_;
  RunResult end_;
  std::string end_reason_;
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
  const std::string hash = absl::Base64Escape(boost::algorithm::unhex(Sha256(kReportScript)));
  return absl::StrReplaceAll(kReportPage, {{"%HASH%", hash},
                                           {"%STYLE%", kReportStyle},
                                           {"%SCRIPT%", kReportScript},
                                           {"%DATA%", data.Finish(verification)}});
}

}  // namespace picket
