#include "agent/recording/unfinished_trails.h"

#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include "absl/strings/match.h"
#include "agent/api/sandbox_registry.h"
#include "agent/recording/trail_flusher.h"
#include "base/files.h"

namespace picket {

namespace {
constexpr absl::string_view kNoteSuffix = ".unfinished";

// Where a note could not be written, the file is still the registry's entry, which has only
// `trail`.
struct UnfinishedNote {
  std::string trail;
  std::optional<uint64_t> lost;
  std::optional<RunResult> end;
  PICKET_FIELDS(trail, lost, end)
};
}  // namespace

std::string UnfinishedTrails::NoteOf(const std::string& trail) const {
  return absl::StrCat(state_.running(), "/.", NameOf(trail), kNoteSuffix);
}

void UnfinishedTrails::Add(TrailWriter trail, const RunResult& end, uint64_t lost,
                           const std::string& spare) {
  const std::string path = NoteOf(trail.path());
  if (rename(spare.c_str(), path.c_str()) == 0) chmod(path.c_str(), 0600);
  UnfinishedNote note{trail.path(), lost, end};
  note.end->lost = end.lost.value_or(0) + trail.unwritten_records();
  absl::Status noted = ReplaceEvenIfFull(path, ToLine(ToJson(note)), 0600);
  if (!noted.ok()) {
    // The file's block has room for less.
    note.end->resources.reset();
    note.end->output.reset();
    note.end->error.reset();
    if (std::optional<Json>& violations = note.end->violations;
        violations && violations->size() > 8)
      violations->erase(std::next(violations->begin(), 8), violations->end());
    noted = ReplaceEvenIfFull(path, ToLine(ToJson(note)), 0600);
  }
  if (!noted.ok()) spdlog::error("{}", std::string(noted.message()));
  Keep(std::move(trail));
}

void UnfinishedTrails::Recover() {
  for (const std::string& name : ListFolder(state_.running())) {
    if (!absl::StartsWith(name, ".") || !absl::EndsWith(name, kNoteSuffix)) continue;
    const std::string path = absl::StrCat(state_.running(), "/", name);
    const UnfinishedNote note =
        FromJson<UnfinishedNote>(FromLine(ReadFile(path).value_or(""))).value_or(UnfinishedNote());
    const absl::StatusOr<std::unique_ptr<TrailWriter>> reopened =
        TrailWriter::Reopen(note.trail, key_);
    if (!reopened.ok()) {
      if (!absl::IsAlreadyExists(reopened.status()))
        spdlog::error("cannot end the trail of {}: {}", name,
                      std::string(reopened.status().message()));
      unlink(path.c_str());
      continue;
    }
    TrailWriter& trail = **reopened;
    trail.SyncWith(std::bind_front(&TrailSyncer::Sync, &syncer_));
    trail.Add({}, AgentRecord{PICKET_VERSION});
    const uint64_t lost = note.lost.value_or(0);
    const bool has_end = note.end.has_value();
    if (lost > 0 || !has_end) {
      metrics_.CountGap(LossStage::kAgent, lost);
      trail.Add(
          {}, GapRecord{
                  .lost = static_cast<int64_t>(lost),
                  .uncounted = !has_end,
                  .reason = "the disk was full until the agent that held these records had gone"});
    }
    trail
        .End({}, note.end.value_or(
                     RunResult{.reason = EndReason::kSupervisor, .error = "the disk was full"}))
        .IgnoreError();
    Keep(std::move(trail));
  }
  Retry();
}

void UnfinishedTrails::Keep(TrailWriter trail) {
  trails_.push_back(std::move(trail));
  last_added_ = MonotonicNow();
  RetrySoon();
}

void UnfinishedTrails::Retry() {
  trails_.remove_if([this](TrailWriter& trail) {
    if (!trail.Flush().ok()) return false;
    unlink(NoteOf(trail.path()).c_str());
    return true;
  });
}

void UnfinishedTrails::RetrySoon() {
  if (trails_.empty() || std::exchange(retry_due_, true)) return;
  loop_.After(kFlushInterval, [this] {
    retry_due_ = false;
    Retry();
    RetrySoon();
  });
}

std::vector<std::string> UnfinishedTrails::Paths() const {
  std::vector<std::string> paths;
  for (const TrailWriter& trail : trails_) paths.push_back(trail.path());
  return paths;
}

bool UnfinishedTrails::IsWorthWaitingFor() const {
  return !trails_.empty() && MonotonicNow() - last_added_ < absl::Minutes(10);
}

}  // namespace picket
