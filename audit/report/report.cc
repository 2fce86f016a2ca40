#include "audit/report/report.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <boost/algorithm/hex.hpp>
#include <csignal>
#include <cstring>
#include <optional>
#include <string>
#include <utility>

#include "audit/analysis/call_tracker.h"
#include "audit/analysis/process_tree.h"
#include "audit/report/page.h"
#include "audit/report/report_event.h"
#include "audit/trail/node_key.h"
#include "base/text.h"
#include "policy/parse/restore.h"

namespace picket {

namespace {

// A shell, like Picket, reports death by a signal as 128 and its number.
std::string SignalOfStatus(int64_t status) {
  const char* name =
      status > 128 && status < 128 + NSIG ? sigabbrev_np(static_cast<int>(status - 128)) : nullptr;
  return name != nullptr ? absl::StrCat("SIG", name) : "";
}

class ReportData {
 public:
  void Add(const Record& record, bool is_tampered) {
    // Past that a browser would labour, so only violations and Picket's own records are added.
    constexpr size_t kMostEvents = 500'000;
    const ReportedAs context{tree_.Add(record), calls_.Add(record), is_tampered};
    if (const auto* start = record.As<StartRecord>()) {
      if (sandbox_.empty()) {
        start_ = *start;
        sandbox_ = std::string(record.header().sandbox);
        started_ = std::string(record.header().time);
      }
      // A later piece has the policy that was last in force, and an end of its own.
      start_.policy = start->policy;
      policy_ = RestorePolicy(start->policy).value_or(Policy());
      end_ = {};
      end_reason_.clear();
    }
    if (const auto* end = record.As<EndRecord>()) {
      end_ = static_cast<const RunResult&>(*end);
      end_reason_ = std::string(end->reason_name);
    }
    if (record.Is<GapRecord>()) gaps_++;
    if (record.Is<CheckpointRecord>() && !is_tampered) return;
    const bool matters = record.judgement().is_violation() || context.process < 0 ||
                         context.attribution.is_unexplained || record.Is<ToolRecord, ModelRecord>();
    if (!is_tampered && count_ >= (matters ? 2 * kMostEvents : kMostEvents)) {
      omitted_++;
      return;
    }
    if (const auto* turn = record.As<ModelRecord>()) turns_.push_back({count_, turn->turn});
    absl::StrAppend(&events_, count_++ == 0 ? "" : ",", ReportEvent(record, context, policy_));
  }

  // Returns the page's data as JSON. It has no `<`, so nothing in it can end its HTML element.
  std::string Finish(const std::optional<RunVerification>& verification) const {
    const Verification* found = verification ? &verification->result : nullptr;
    Json data = {
        {"sandbox", Printable(sandbox_)},
        {"status", end_.status ? Json(*end_.status) : Json()},
        {"reason", Printable(end_reason_)},
        {"cause", Printable(end_.rule.value_or(
                      end_.limit.value_or(end_.by.value_or(end_.error.value_or("")))))},
        {"gaps", gaps_},
        {"omitted", omitted_},
        {"signal", SignalOfStatus(end_.status.value_or(0))},
        {"state", found != nullptr ? StateName(found->state) : ""},
        {"proof", found != nullptr ? absl::StrCat(StateName(found->state), ": ", found->detail)
                                   : "not verified, since no key was found"},
        {"hasCalls", calls_.has_calls()},
        {"turns", turns_},
        {"calls", Json::array()},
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
    for (const CallTracker::Call& call : calls_.calls())
      data["calls"].push_back({call.id, call.summary, call.turn ? Json(*call.turn) : Json()});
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
  CallTracker calls_;
  Policy policy_;
  Json turns_ = Json::array();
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
                                         const std::optional<RunVerification>& verification) {
  ReportData data;
  for (const std::string& piece : pieces) {
    const Verification* flaw =
        verification && verification->piece == piece && !verification->result.IsIntact()
            ? &verification->result
            : nullptr;
    ASSIGN_OR_RETURN(TrailReader reader, TrailReader::OpenStored(piece));
    const absl::Status read = reader.ForEach([&](const Record& record) {
      // A line that is no record cannot be drawn, so the last good one is marked.
      const bool is_last_good =
          flaw != nullptr && flaw->state == TrailState::kDamaged && record.seq() + 1 == flaw->seq;
      data.Add(record, is_last_good || (flaw != nullptr && reader.line_number() == flaw->line));
      return absl::OkStatus();
    });
    if (flaw == nullptr) RETURN_IF_ERROR(read);
  }
  // The page's own policy lets no other script run.
  const std::string hash = absl::Base64Escape(boost::algorithm::unhex(Sha256(kReportScript)));
  return absl::StrReplaceAll(kReportPage, {{"%HASH%", hash},
                                           {"%STYLE%", kReportStyle},
                                           {"%SCRIPT%", kReportScript},
                                           {"%DATA%", data.Finish(verification)}});
}

}  // namespace picket
