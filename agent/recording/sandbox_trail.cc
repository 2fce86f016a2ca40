#include "agent/recording/sandbox_trail.h"

#include <spdlog/spdlog.h>
#include <sys/utsname.h>

#include <utility>

#include "audit/trail/compression.h"
#include "audit/trail/pieces.h"
#include "audit/trail/trail_reader.h"
#include "base/files.h"

namespace picket {

void SandboxTrail::ConnectWriter(TrailWriter& writer) const {
  writer.SyncWith(std::bind_front(&TrailSyncer::Sync, &node_.syncer));
}

absl::StatusOr<std::unique_ptr<TrailWriter>> SandboxTrail::CreatePiece(const std::string& path,
                                                                       absl::Time epoch,
                                                                       absl::Duration mono,
                                                                       StartRecord& start) const {
  start.policy.erase("hash");
  start.policy["hash"] = Sha256(ToLine(start.policy));
  // A program that reads every record of an output may be older than lean trails.
  if (!FieldOf(start.policy, "trail").contains("detail") &&
      !std::ranges::all_of(node_.config.outputs, &OutputConfig::only_violations))
    start.detail = NameIn(kTrailDetailNames, TrailDetail::kFull);
  utsname system{};
  uname(&system);
  if (!start.host) start.host = node_.config.NodeName();
  start.kernel = system.release;
  start.key = node_.key.public_key();
  ASSIGN_OR_RETURN(auto writer,
                   TrailWriter::Create(path, entry_.sandbox, epoch,
                                       start.caller ? start.caller->uid : 0, node_.key));
  ConnectWriter(*writer);
  if (start.pod) writer->SetPod(ToJson(*start.pod));
  writer->Add(mono, start);
  return writer;
}

void SandboxTrail::BeginRecording(const RecordingSpec& spec, const Notify& notify) {
  run_ = std::strtoull(spec.run.c_str(), nullptr, 16);
  tier_ = spec.tier;
  generation_ = spec.generation;
  recorder_ =
      std::make_unique<Recorder>(*writer_, node_.metrics, spec.run, spec.rules, spec.marks, notify);
  node_.metrics.CountStart(tier_);
}

absl::StatusOr<std::unique_ptr<SandboxTrail>> SandboxTrail::Create(const Node& node,
                                                                   RegistryEntry entry,
                                                                   StartRecord start,
                                                                   const RecordingSpec& spec,
                                                                   const Notify& notify) {
  const absl::Time now = absl::Now();
  entry.trail = node.state.NewTrailPath(entry.sandbox, now);
  std::unique_ptr<SandboxTrail> trail(new SandboxTrail(node, entry));
  ASSIGN_OR_RETURN(trail->writer_,
                   trail->CreatePiece(entry.trail, now, absl::ZeroDuration(), start));
  absl::Status stored = trail->writer_->Flush();
  stored.Update(CheckRoom(node.state));
  trail->preamble_bytes_ = trail->writer_->size();
  absl::StatusOr<Fd> lease = WriteRecordingSpec(node.state, entry.sandbox, spec);
  stored.Update(lease.status());
  if (stored.ok()) stored = trail->SaveEntry();
  if (!stored.ok()) {
    unlink(entry.trail.c_str());
    RemoveRegistryEntry(node.state, entry.sandbox);
    return stored;
  }
  node.outputs.Follow(*trail->writer_);
  if (!entry.attached) trail->lease_ = *std::move(lease);
  trail->BeginRecording(spec, notify);
  trail->flusher_.emplace(node.state, *trail->writer_, *trail->recorder_);
  node.flush_later();
  if (absl::Status begun = trail->recorder_->Begin(start); !begun.ok()) {
    trail->End(RunResult::Failure(begun.message(), kStatusCannotStart));
    return begun;
  }
  return trail;
}

absl::StatusOr<std::unique_ptr<SandboxTrail>> SandboxTrail::Reopen(const Node& node,
                                                                   const RegistryEntry& entry,
                                                                   const Notify& notify) {
  std::unique_ptr<SandboxTrail> trail(new SandboxTrail(node, entry));
  ASSIGN_OR_RETURN(trail->writer_, TrailWriter::Reopen(entry.trail, node.key));
  // An agent that died as it was rotating the trail leaves a next piece with only its start.
  const std::string next = PathOfPiece(entry.trail, PieceNumberOf(entry.trail) + 1);
  if (NumberOf(Json::parse(LastRecordOf(next), nullptr, false), "seq") == 0) unlink(next.c_str());
  trail->ConnectWriter(*trail->writer_);
  node.outputs.Follow(*trail->writer_, true);
  // Without the spec no binding is found, so the sandbox is ended, and its trail with it.
  trail->BeginRecording(ReadRecordingSpec(node.state, entry.sandbox).value_or(RecordingSpec()),
                        notify);
  if (const absl::Status restored = trail->recorder_->Restore(); !restored.ok())
    spdlog::error("the counts of {} start afresh: {}", entry.sandbox,
                  std::string(restored.message()));
  trail->flusher_.emplace(node.state, *trail->writer_, *trail->recorder_);
  trail->started_ = MonotonicNow() - (absl::Now() - trail->writer_->start());
  return trail;
}

absl::Status SandboxTrail::Flush(bool insists) {
  recorder_->WriteMissing();
  absl::Status flushed = flusher_->Flush(insists);
  if (flusher_->HasWork()) node_.flush_later();
  // The sensor's count ends with the run, and the registry's does not.
  if (const uint64_t unwritten = flusher_->Unaccounted();
      std::exchange(entry_.unwritten, unwritten) != unwritten)
    SaveEntry().IgnoreError();
  return flushed;
}

bool SandboxTrail::IsPieceFull() const {
  const off_t bytes = writer_->size() - preamble_bytes_;
  return budget_.IsPieceFull(bytes, false) &&
         budget_.IsPieceFull(bytes, !entry_.attached && PieceNumberOf(entry_.trail) == 0);
}

absl::StatusOr<StartRecord> SandboxTrail::ReadStart() const { return ReadStartOf(entry_.trail); }

absl::Status SandboxTrail::StartNextPiece(StartRecord start, const RecordingSpec& spec,
                                          const pk_binding& binding,
                                          const std::function<absl::Status()>& switch_policy) {
  recorder_->WriteMissing();
  RETURN_IF_ERROR(writer_->Flush());
  flusher_->RecordDropped();
  const std::string path = PathOfPiece(entry_.trail, PieceNumberOf(entry_.trail) + 1);
  const EndReason otherwise = has_retired_key() ? EndReason::kKey : EndReason::kSize;
  const RunResult end{.reason = switch_policy ? EndReason::kPolicy : otherwise,
                      .next = NameOf(path),
                      .violations = recorder_->Violations(),
                      .lost = recorder_->lost()};
  start.generation = binding.generation + (switch_policy ? 1 : 0);
  start.previous = {NameOf(entry_.trail), writer_->last_hash(), recorder_->kernel_losses()};
  if (!entry_.attached) recorder_->carryover().HandOn(end, *start.previous);
  ASSIGN_OR_RETURN(auto next, CreatePiece(path, writer_->start(), Mono(), start));
  absl::Status ready = next->Flush();
  if (ready.ok() && switch_policy) ready = switch_policy();
  if (!ready.ok()) {
    unlink(path.c_str());
    return ready;
  }

  // From here on the new piece is the one in force, whatever fails.
  node_.outputs.Follow(*next);
  generation_ = binding.generation;
  entry_.trail = path;
  absl::Status stored = SaveEntry();
  if (switch_policy) {
    Add(PolicyRecord{.policy = TextOf(start.policy, "name"),
                     .by = "the agent",
                     .generation = binding.generation});
    stored.Update(ReplaceRecordingSpec(node_.state, entry_.sandbox, spec));
  }
  if (!writer_->End(Mono(), end).ok())
    node_.unfinished.Add(std::move(*writer_), end, flusher_->Unaccounted(), "");
  *writer_ = std::move(*next);
  recorder_->StartPiece(spec.rules, spec.marks);
  flusher_.emplace(node_.state, *writer_, *recorder_);
  stored.Update(recorder_->Begin(start));
  recorder_->NoteMarks(binding.marks, Mono(), "it was set before this trail began");
  for (const ProcessTable::Process* process : recorder_->processes().Living())
    recorder_->NoteRunning(*process, Mono());
  writer_->Flush().IgnoreError();
  preamble_bytes_ = writer_->size();
  node_.flush_later();
  node_.prune_now();
  return stored;
}

RunResult SandboxTrail::End(RunResult result) {
  flusher_->RecordDropped();
  result.violations = recorder_->Violations();
  result.lost = recorder_->lost();
  recorder_->carryover().AddTo(result);
  if (const absl::Status ended = writer_->End(Mono(), result); !ended.ok()) {
    const uint64_t unwritten = flusher_->Unaccounted();
    node_.unfinished.Add(std::move(*writer_), result, unwritten,
                         RegistryFileOf(node_.state, entry_.sandbox));
    result.unwritten = unwritten;
    result.error =
        absl::StrCat(ended.message(), "; the agent holds its last records until there is room");
  }
  flusher_.reset();
  if (PieceNumberOf(entry_.trail) > 0) {
    result.trail = entry_.trail;
    result.trails = PiecesOf(entry_.trail);
  }
  node_.metrics.CountEnd(tier_, NamesOf(result.reason).at(static_cast<size_t>(result.reason)));
  RemoveRegistryEntry(node_.state, entry_.sandbox);
  node_.prune_soon();
  return result;
}

}  // namespace picket
