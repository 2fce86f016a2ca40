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
}  // namespace

std::string UnfinishedTrails::NoteOf(const std::string& trail) const {
  return absl::StrCat(state_.running(), "/.", NameOf(trail), kNoteSuffix);
}

void UnfinishedTrails::Add(TrailWriter trail, const Json& end, uint64_t lost,
                           const std::string& spare) {
  const std::string path = NoteOf(trail.path());
  if (rename(spare.c_str(), path.c_str()) == 0) chmod(path.c_str(), 0600);
  Json note = {{"trail", trail.path()}, {"lost", lost}, {"end", end}};
  note["end"]["lost"] = NumberOf(end, "lost") + trail.unwritten_records();
  absl::Status noted = ReplaceEvenIfFull(path, ToLine(note), 0600);
  if (!noted.ok()) {
    // The file's block has room for less.
    for (const char* field : {"resources", "output", "error"}) note["end"].erase(field);
    if (Json& violations = note["end"]["violations"]; violations.size() > 8)
      violations.erase(std::next(violations.begin(), 8), violations.end());
    noted = ReplaceEvenIfFull(path, ToLine(note), 0600);
  }
  if (!noted.ok()) spdlog::error("{}", std::string(noted.message()));
  Keep(std::move(trail));
}

void UnfinishedTrails::Recover() {
  for (const std::string& name : ListFolder(state_.running())) {
    if (!absl::StartsWith(name, ".") || !absl::EndsWith(name, kNoteSuffix)) continue;
    const std::string path = absl::StrCat(state_.running(), "/", name);
    const Json note = Json::parse(ReadFile(path).value_or(""), nullptr, false);
    const absl::StatusOr<std::unique_ptr<TrailWriter>> reopened =
        TrailWriter::Reopen(TextOf(note, "trail"), key_);
    if (!reopened.ok()) {
      if (!absl::IsAlreadyExists(reopened.status()))
        spdlog::error("cannot end the trail of {}: {}", name,
                      std::string(reopened.status().message()));
      unlink(path.c_str());
      continue;
    }
    TrailWriter& trail = **reopened;
    trail.SyncWith(std::bind_front(&TrailSyncer::Sync, &syncer_));
    trail.Add("agent", {}, Fields().Text("picket", PICKET_VERSION));
    const int64_t lost = NumberOf(note, "lost");
    // A note that could not be written is the ledger entry whose place it took.
    const bool has_end = FieldOf(note, "end").is_object();
    if (lost > 0 || !has_end) {
      Fields gap;
      gap.Number("lost", lost)
          .Text("reason", "the disk was full until the agent that held these records had gone");
      if (!has_end) gap.Flag("uncounted", true);
      metrics_.CountGap(LossStage::kAgent, lost);
      trail.Add("gap", {}, gap);
    }
    trail
        .End({}, Fields().AppendJson(
                     has_end ? note["end"]
                             : Json{{"reason", "supervisor"}, {"error", "the disk was full"}}))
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
