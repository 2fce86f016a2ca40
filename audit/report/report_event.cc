#include "audit/report/report_event.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <string>

#include "audit/analysis/narrate.h"
#include "audit/analysis/recorded_event.h"
#include "audit/analysis/why.h"
#include "base/text.h"
#include "policy/compile/egress_rules.h"

namespace picket {

namespace {

std::string Excerpt(absl::string_view text) {
  constexpr size_t kLongest = 2000;
  return Printable(text.substr(0, kLongest)) + (text.size() > kLongest ? "..." : "");
}

// The record's own line, and below it the texts that it holds.
std::string EventText(const Record& record) {
  std::string text = Excerpt(NarrateSubject(record));
  if (const auto* snapshot = record.As<SnapshotRecord>())
    absl::StrAppend(&text, "\n", absl::StrJoin(NarrateSnapshot(*snapshot), "\n"));
  if (const auto* result = record.As<ToolResultRecord>(); result != nullptr && result->text)
    absl::StrAppend(&text, "\n", Excerpt(*result->text));
  if (const auto* turn = record.As<ModelRecord>()) {
    // What is newest in a prompt comes last.
    if (const Json prompt = turn->prompt.value_or(Json()); prompt.is_array() && !prompt.empty())
      absl::StrAppend(&text, "\n", Excerpt(TextOf(prompt.back(), "role")), ": ",
                      Excerpt(TextOf(prompt.back(), "text")));
    if (const std::string reply = turn->reply.value_or(""); !reply.empty())
      absl::StrAppend(&text, "\nmodel: ", Excerpt(reply));
  }
  return text;
}

bool HasFailed(const Record& record) {
  const Judgement& judgement = record.judgement();
  if (const auto* file = record.As<FileRecord>();
      file != nullptr && file->only_reads() && file->exists == false)
    return true;
  return record.Is<MissingRecord>() || !judgement.errno_.empty() ||
         (!judgement.outcome.empty() && !judgement.happened());
}

int FlagsOfEvent(const Record& record, const ReportedAs& context) {
  int flags = 0;
  const auto set = [&flags](EventFlag flag, bool holds) { flags |= holds ? flag : 0; };
  const bool has_failed = HasFailed(record);
  set(kEventFailed, has_failed);
  set(kEventUnexplained, context.attribution.is_unexplained);
  set(kEventTampered, context.is_tampered);
  set(kEventAudited, !record.judgement().enforced.empty());
  if (has_failed || record.judgement().by_runtime()) return flags;
  if (const auto* file = record.As<FileRecord>(); file != nullptr && !file->only_reads())
    set(kEventChanged,
        !MatchesAny(std::string(file->path), {"/dev/null", "/dev/tty", "/dev/ptmx", "/dev/pts/*",
                                              "/proc/[0-9]*/coredump_filter"}));
  if (record.Is<ConnectRecord, HttpRecord>()) {
    const NetworkFields& network = *record.network();
    set(kEventContacted, network.outside && !network.probe && !network.inbound);
  }
  return flags;
}

// For the rules that the policy does not list.
std::string GatewayReason(const Record& record, const Policy& policy) {
  if (record.network() == nullptr) return "";
  RecordedEvent recorded;
  if (!record.judgement().is_violation() || !recorded.Read(record))
    return std::string(record.network()->why);
  if (std::ranges::count(recorded.rules, kNodeEgressRule) > 0) return kBeyondNodeEgress;
  if (std::ranges::count(recorded.rules, kEgressRule) == 0)
    return std::string(record.network()->why);
  return AdviseOnDenial(policy, recorded.event).ToString();
}

}  // namespace

std::string ReportEvent(const Record& record, const ReportedAs& context, const Policy& policy) {
  const Judgement& judgement = record.judgement();
  absl::string_view place;
  absl::string_view target;
  if (const auto* file = record.As<FileRecord>()) {
    place = file->path;
    target = file->target;
  }
  if (record.network() != nullptr && context.process >= 0) place = record.network()->host_or_ip();
  if (const auto* call = record.As<ToolRecord>()) place = call->host;
  std::string outcome =
      absl::StrCat(judgement.outcome, judgement.errno_.empty() ? "" : ", ", judgement.errno_,
                   judgement.enforced.empty() ? "" : ", in audit mode");
  if (HasFailed(record) && !judgement.is_violation())
    outcome = judgement.errno_.empty() ? "ENOENT" : std::string(judgement.errno_);
  return ToLine({record.seq(), record.header().mono / 1000, Printable(record.header().type),
                 context.process, context.attribution.call, FlagsOfEvent(record, context),
                 Printable(judgement.verdict), EventText(record), Printable(place),
                 Printable(target), Printable(absl::StrJoin(judgement.rules, ", ")),
                 Printable(outcome), Printable(GatewayReason(record, policy))});
}

}  // namespace picket
