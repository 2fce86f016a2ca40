#include "audit/trail/pruner.h"

#include <absl/time/clock.h>
#include <sys/stat.h>

#include <algorithm>
#include <span>

#include "audit/trail/compression.h"
#include "audit/trail/deletions.h"
#include "audit/trail/pieces.h"
#include "audit/trail/record.h"
#include "audit/trail/trail_reader.h"
#include "base/files.h"
#include "policy/parse/quantity.h"

namespace picket {

int64_t Pruner::Run::Bytes() const {
  int64_t bytes = 0;
  for (const Piece& piece : pieces) bytes += piece.bytes;
  return bytes;
}

std::map<std::string, Pruner::Run> Pruner::List() const {
  std::map<std::string, Run> runs;
  for (const std::string& path : TrailsIn(state_.trails())) {
    if (struct stat info{}; lstat(path.c_str(), &info) == 0 && S_ISREG(info.st_mode))
      runs[RunOf(path)].pieces.push_back(
          {path, info.st_size, absl::TimeFromTimespec(info.st_mtim)});
  }
  return runs;
}

Pruned Pruner::Prune(const std::vector<RunningTrail>& running, absl::Time as_of,
                     std::stop_token stop) {
  // A file's time comes from a coarse clock.
  constexpr absl::Duration kClockSlack = absl::Milliseconds(100);
  sizes_ = SizesFor(state_, retention_);
  stop_ = std::move(stop);
  std::map<std::string, Run> runs = List();
  for (const RunningTrail& trail : running) {
    const auto found = runs.extract(RunOf(trail.piece));
    if (!found) continue;
    Run& run = found.mapped();
    std::erase_if(run.pieces, [&trail](const Piece& piece) {
      return PieceNumberOf(piece.path) >= PieceNumberOf(trail.piece);
    });
    pruned_.status.Update(Expire(run));
    pruned_.status.Update(FitRunning(run, trail.keep));
    pruned_.stored[found.key()] = run.Bytes();
  }
  std::vector<Run> finished;
  for (auto& [name, run] : runs) {
    const absl::Time modified = run.pieces.back().modified;
    if (modified > as_of - kClockSlack && modified < absl::Now() + kClockSlack) {
      pruned_.skipped_some = true;
      continue;
    }
    pruned_.status.Update(Expire(run));
    if (run.Bytes() > 0) finished.push_back(std::move(run));
  }
  // By their ends, so that a long run is not the first to go.
  std::ranges::sort(finished, {}, [](const Run& run) {
    return std::tie(run.pieces.back().modified, run.pieces.back().path);
  });
  pruned_.status.Update(FitByUser(std::move(finished)));
  return std::exchange(pruned_, {});
}

absl::Status Pruner::Expire(Run& run) {
  for (Piece& piece : run.pieces) {
    if (retention_.age && piece.modified < absl::Now() - *retention_.age)
      RETURN_IF_ERROR(Delete(piece, "it was older than the retention age of " +
                                        absl::FormatDuration(*retention_.age)));
  }
  std::erase_if(run.pieces, [](const Piece& piece) { return piece.deleted; });
  return absl::OkStatus();
}

absl::Status Pruner::FitRunning(Run& run, std::optional<int64_t> keep) {
  RETURN_IF_ERROR(Compress(run, keep.value_or(sizes_.budget)));
  int64_t bytes = run.Bytes();
  for (Piece& piece : run.pieces) {
    if (!keep || bytes <= *keep) break;
    if (HasViolations(piece)) continue;
    bytes -= piece.bytes;
    RETURN_IF_ERROR(Delete(piece, "its sandbox's trail was past its budget"));
  }
  return absl::OkStatus();
}

// So that no user of the service can push out another's trails, each has an equal claim on the
// size, and all other runs together have one more. What one leaves unused goes to the rest.
absl::Status Pruner::FitByUser(std::vector<Run> runs) {
  const auto bytes_of = [](const std::vector<Run>& some) {
    int64_t bytes = 0;
    for (const Run& run : some) bytes += run.Bytes();
    return bytes;
  };
  if (bytes_of(runs) <= sizes_.total) return absl::OkStatus();
  std::map<uid_t, std::vector<Run>> by_user;
  std::map<std::string, uid_t> users;
  for (Run& run : runs) {
    const uid_t user = users[RunOf(run.pieces[0].path)] = ServedUserOf(run);
    by_user[user].push_back(std::move(run));
  }
  served_users_ = std::move(users);
  std::multimap<int64_t, std::vector<Run>*> smallest_first;
  for (auto& [user, own] : by_user) smallest_first.emplace(bytes_of(own), &own);
  int64_t room = sizes_.total;
  int64_t claims = std::ssize(by_user);
  for (const auto& [bytes, own] : smallest_first) {
    const int64_t size = std::min(bytes, room / claims--);
    RETURN_IF_ERROR(FitFinished(*own, size));
    room -= std::min(size, bytes_of(*own));
  }
  return absl::OkStatus();
}

// 0 for a run that did not come through the service.
uid_t Pruner::ServedUserOf(const Run& run) {
  const std::string& path = run.pieces[0].path;
  if (const auto known = served_users_.find(RunOf(path)); known != served_users_.end())
    return known->second;
  absl::StatusOr<TrailReader> reader = TrailReader::OpenStored(path);
  Record first;
  const StartRecord* start =
      reader.ok() && reader->Next(first).value_or(false) ? first.As<StartRecord>() : nullptr;
  return start != nullptr && start->service && start->caller ? start->caller->uid : 0;
}

absl::Status Pruner::FitFinished(std::vector<Run>& runs, int64_t size) {
  int64_t total = 0;
  for (const Run& run : runs) total += run.Bytes();
  if (total <= size) return absl::OkStatus();
  // An equal part, but not so small that any long run on a busy node is past it.
  const int64_t share = size / std::min<int64_t>(std::ssize(runs), 16);
  RETURN_IF_ERROR(CompressFinished(runs, size, share, total));

  std::vector<Run*> large;
  for (Run& run : runs) {
    if (run.Bytes() > share) large.push_back(&run);
  }
  std::ranges::sort(large, {}, [](const Run* run) { return std::pair(-run->Bytes(), run); });
  for (Run* run : large) {
    if (total <= size) break;
    const int64_t others = total - run->Bytes();
    RETURN_IF_ERROR(Trim(*run, std::max(share, size - others), run == &runs.back()));
    total = others + run->Bytes();
  }
  // What a run must keep beyond its share is not made up for by others.
  const auto counted = [share](const Run& run) { return std::min(run.Bytes(), share); };
  for (const Run* run : large) total -= run->Bytes() - counted(*run);

  for (const bool with_violations : {false, true}) {
    for (Run& run : std::span(runs).first(runs.size() - 1)) {
      if (total <= size) return absl::OkStatus();
      if (HasViolations(run) != with_violations) continue;
      total -= counted(run);
      for (Piece& piece : run.pieces)
        RETURN_IF_ERROR(
            Delete(piece, "trails were past the retention size of " + FormatSize(sizes_.total)));
    }
  }
  return absl::OkStatus();
}

// Runs that are past their share come first. The newest stay plain, for whoever reads a result.
absl::Status Pruner::CompressFinished(std::vector<Run>& runs, int64_t size, int64_t share,
                                      int64_t& total) {
  std::vector<Run*> order;
  std::vector<Run*> small;
  int64_t recent = 0;
  for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
    const int64_t bytes = run->Bytes();
    if (bytes > (run == runs.rbegin() ? sizes_.budget : share)) {
      order.push_back(&*run);
      continue;
    }
    recent += bytes;
    if (recent > sizes_.budget) small.push_back(&*run);
  }
  std::ranges::reverse(order);
  order.insert(order.end(), small.rbegin(), small.rend());
  for (Run* run : order) {
    if (total <= size) break;
    const int64_t others = total - run->Bytes();
    RETURN_IF_ERROR(Compress(*run, size - others));
    total = others + run->Bytes();
  }
  return absl::OkStatus();
}

// Its end and its first violations stay, so that no flood can erase what came before it.
absl::Status Pruner::Trim(Run& run, int64_t size, bool is_newest) {
  const std::string why =
      "its run was past its share of the retention size of " + FormatSize(sizes_.total);
  std::vector<Piece*> order;
  std::vector<Piece*> violating;
  for (Piece& piece : std::span(run.pieces).first(run.pieces.size() - 1))
    (HasViolations(piece) ? violating : order).push_back(&piece);
  if (!violating.empty()) order.insert(order.end(), violating.rbegin(), violating.rend() - 1);
  if (!is_newest && !HasViolations(run)) order.push_back(&run.pieces.back());
  int64_t bytes = run.Bytes();
  for (Piece* piece : order) {
    if (bytes <= size) break;
    bytes -= piece->bytes;
    RETURN_IF_ERROR(Delete(*piece, why));
  }
  return absl::OkStatus();
}

absl::Status Pruner::Compress(Run& run, int64_t size) {
  int64_t bytes = run.Bytes();
  for (Piece& piece : run.pieces) {
    if (bytes <= size) break;
    if (IsCompressed(piece.path)) continue;
    ASSIGN_OR_RETURN(const std::string packed, CompressTrail(piece.path, stop_));
    has_violations_.erase(std::exchange(piece.path, packed));
    struct stat info{};
    RETURN_IF_ERROR(Check(stat(packed.c_str(), &info), "cannot measure ", packed));
    bytes += info.st_size - std::exchange(piece.bytes, info.st_size);
  }
  return absl::OkStatus();
}

absl::Status Pruner::Delete(Piece& piece, const std::string& why) {
  if (piece.deleted || stop_.stop_requested()) return absl::OkStatus();
  const std::string last = LastRecordOf(piece.path);
  const Deletion deletion{
      .time = absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::Now(), absl::UTCTimeZone()),
      .trail = WrittenNameOf(piece.path),
      .bytes = piece.bytes,
      .last_hash = last.empty() ? "" : Sha256(last),
      .had_violations = HasViolations(piece),
      .why = why};
  RETURN_IF_ERROR(RecordDeletion(state_, key_, deletion,
                                 std::clamp<int64_t>(sizes_.budget, 1 << 20, 16 << 20)));
  RETURN_IF_ERROR(Check(unlink(piece.path.c_str()), "cannot delete ", piece.path));
  has_violations_.erase(piece.path);
  piece.bytes = 0;
  piece.deleted = true;
  pruned_.deletions.push_back(absl::StrCat("deleted ", piece.path, ", since ", why));
  return absl::OkStatus();
}

bool Pruner::HasViolations(const Piece& piece) {
  if (piece.deleted) return false;
  const auto [known, fresh] = has_violations_.try_emplace(piece.path);
  if (fresh) {
    // A trail that was cut short has no count, and may have some.
    const std::string line = LastRecordOf(piece.path);
    Record last;
    const EndRecord* end = last.Parse(line).ok() ? last.As<EndRecord>() : nullptr;
    known->second =
        !line.empty() && (end == nullptr || (end->violations && !end->violations->empty()));
  }
  return known->second;
}

bool Pruner::HasViolations(const Run& run) {
  return std::ranges::any_of(run.pieces,
                             [this](const Piece& piece) { return HasViolations(piece); });
}

}  // namespace picket
