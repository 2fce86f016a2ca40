// How a Recorder picks up from a trail after the agent has restarted.

#include <algorithm>

#include "agent/recording/recorder.h"
#include "audit/trail/trail_reader.h"

namespace picket {

namespace {

// Version 0.1.0 wrote no `ring_losses`, and gave every gap of the ring buffer's this reason.
constexpr absl::string_view kReleasedRingGapReason =
    "the sandbox made events faster than the agent could record them";

}  // namespace

absl::Status Recorder::Restore() {
  ASSIGN_OR_RETURN(TrailReader reader, TrailReader::Open(trail_.path()));
  for (Record record;;) {
    ASSIGN_OR_RETURN(const bool more, reader.Next(record));
    if (!more) return absl::OkStatus();
    RETURN_IF_ERROR(Restore(record));
  }
}

absl::Status Recorder::Restore(const Record& record) {
  absl::Status status;
  const absl::Duration mono = absl::Nanoseconds(record.header().mono);
  violations_.Restore(record.judgement());
  std::visit(
      Overloaded{[&](const StartRecord& start) { status = Begin(start); },
                 [&]<OneOf<ProcessRecord, ForkRecord, ExecRecord, ExitRecord> R>(const R& body) {
                   if (record.judgement().refused()) return;
                   const ProcessTable::Process& process = processes_.Track(record);
                   if constexpr (std::is_same_v<R, ExecRecord>)
                     tool_links_.OnExec(process.id, body.args, mono);
                   if (record.Is<ForkRecord>()) tool_links_.OnFork(process.parent_id, process.id);
                   if (record.Is<ExitRecord>()) tool_links_.OnExit(process.id);
                 },
                 [&](const ToolRecord& call) {
                   if (record.judgement().happened()) tool_links_.OnCall(call);
                 },
                 [&](const ToolResultRecord& result) { tool_links_.OnResult(result, mono); },
                 [&](const OneOf<ConnectRecord, CloseRecord> auto& /*body*/) {
                   connections_.Restore(record);
                 },
                 [&](const PolicyRecord& change) { carryover_.NotePolicyChange(change); },
                 [&](const LimitRecord& limit) { limits_.emplace(limit.limit); },
                 [&](const MarkRecord& mark) {
                   const size_t bit =
                       std::find(marks_.begin(), marks_.end(), mark.mark) - marks_.begin();
                   recorded_marks_ |= 1ULL << bit % PK_MAX_MARKS;
                 },
                 [&](const GapRecord& gap) {
                   lost_ += gap.lost;
                   kernel_losses_ = gap.ring_losses.value_or(
                       kernel_losses_ + (gap.reason == kReleasedRingGapReason ? gap.lost : 0));
                 },
                 [](const OneOf<FileRecord, DnsRecord, ListenRecord, HttpRecord, SyscallRecord,
                                StateRecord, SnapshotRecord, AgentRecord, CommandRecord,
                                QuestionRecord, MissingRecord, ModelRecord, CheckpointRecord,
                                EndRecord, UnknownRecord> auto& /*body*/) {}},
      record.exact().body);
  return status;
}

}  // namespace picket
