// How a trail goes on in a new piece. Each piece has one policy, so each can be replayed
// alone.

#include <spdlog/spdlog.h>

#include "agent/watched_sandbox.h"
#include "audit/trail/pieces.h"
#include "audit/trail/trail_reader.h"
#include "base/files.h"

namespace picket {

absl::StatusOr<Json> WatchedSandbox::RecallRequest() const {
  ASSIGN_OR_RETURN(TrailReader reader, TrailReader::Open(entry_.trail));
  Record first;
  RETURN_IF_ERROR(reader.Next(first).status());
  Json request = ReadBrief(node_.state, entry_.sandbox);
  if (!request.is_object()) return Error("the brief of ", entry_.sandbox, " is damaged");
  Json& start = request["start"] = first.ToJson();
  for (const char* field : {"v", "seq", "time", "mono", "sandbox", "type", "prev"})
    start.erase(field);
  return request;
}

bool WatchedSandbox::IsPieceFull() const {
  const off_t bytes = trail_->size() - preamble_bytes_;
  return binding_ && budget_.IsPieceFull(bytes, false) &&
         budget_.IsPieceFull(bytes, !entry_.attached && PieceNumberOf(entry_.trail) == 0) &&
         MonotonicNow() >= next_rotation_;
}

void WatchedSandbox::RotateIfFull() {
  if (!IsPieceFull()) return;
  absl::StatusOr<Json> request = RecallRequest();
  const absl::Status rotated =
      request.ok() ? Continue(*std::move(request), "size") : request.status();
  if (rotated.ok()) return;
  spdlog::error("{}", std::string(rotated.message()));
  next_rotation_ = MonotonicNow() + absl::Seconds(10);
}

void WatchedSandbox::CarryMarks(const std::vector<std::string>& from,
                                const std::vector<std::string>& to) {
  __u64& marks = binding_->state().binding.marks;
  uint64_t carried = 0;
  for (size_t bit = 0; bit < from.size(); ++bit) {
    const size_t now = std::ranges::find(to, from[bit]) - to.begin();
    if ((marks >> bit & 1) != 0 && now < to.size()) carried |= 1ULL << now;
  }
  marks = carried;
}

absl::Status WatchedSandbox::Continue(Json request, const std::string& reason) {
  node_.sensor.Drain();
  while (gateway_ && gateway_->ReadSome() && request.contains("tables")) {
  }
  pk_sandbox& state = binding_->state();
  recorder_->CatchUpWithLosses(state.lost, Mono());
  RETURN_IF_ERROR(trail_->Flush());
  flusher_->RecordDropped();

  Json& start = request["start"];
  const bool changes_policy = request.contains("tables");
  start["generation"] = state.binding.generation + (changes_policy ? 1 : 0);
  start["previous"] = {{"trail", NameOf(entry_.trail)},
                       {"record", trail_->last_hash()},
                       {"ring_losses", recorder_->kernel_losses()}};
  const std::string path = PathOfPiece(entry_.trail, PieceNumberOf(entry_.trail) + 1);
  const Json end = {{"reason", reason},
                    {"next", NameOf(path)},
                    {"violations", recorder_->Violations()},
                    {"lost", recorder_->lost()}};
  if (!entry_.attached) start["previous"].update(recorder_->carryover().HandOn(end));
  ASSIGN_OR_RETURN(auto next, BeginTrail(path, trail_->start(), Mono(), start));
  absl::Status ready = next->Flush();
  if (ready.ok() && changes_policy)
    ready = binding_->ReplaceTables(request["tables"].get_binary(), NumberOf(start, "generation"));
  if (!ready.ok()) {
    unlink(path.c_str());
    return ready;
  }

  const std::vector<std::string> marks = TextsOf(request, "marks");
  if (changes_policy) {
    CarryMarks(recorder_->mark_names(), marks);
    std::ranges::fill(state.binding.rates, 0);
    trail_->Add("policy", Mono(),
                Fields()
                    .Text("policy", TextOf(start["policy"], "name"))
                    .Text("by", "the agent")
                    .Number("generation", state.binding.generation));
  }
  // From here on the new trail is the one in force, whatever fails.
  generation_ = state.binding.generation;
  entry_.trail = path;
  absl::Status stored = WriteRegistryEntry(node_.state, entry_);
  if (changes_policy)
    stored.Update(ReplaceBrief(node_.state, entry_.sandbox, BriefOfRequest(request)));
  if (!trail_->End(Mono(), Fields().AppendJson(end)).ok())
    node_.unfinished.Add(std::move(*trail_), end, flusher_->Unaccounted(), "");
  *trail_ = std::move(*next);
  recorder_->StartPiece(request["rules"], marks);
  flusher_.emplace(node_.state, *trail_, *recorder_);
  stored.Update(recorder_->Begin(start));
  recorder_->NoteMarks(state.binding.marks, Mono(),
                       Fields().Text("why", "it was set before this trail began"));
  for (const ProcessTable::Process* process : recorder_->processes().Living())
    recorder_->NoteRunning(*process, Mono());
  trail_->Flush().IgnoreError();
  preamble_bytes_ = trail_->size();
  node_.flush_later();
  node_.prune_now();
  return stored;
}

}  // namespace picket
