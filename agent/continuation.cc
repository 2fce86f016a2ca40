// How a container's trail goes on in a new file. Each trail has one policy, so each can be replayed
// alone.

#include "absl/time/clock.h"
#include "agent/watched_sandbox.h"
#include "audit/trail_reader.h"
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

absl::Status WatchedSandbox::Rotate() {
  ASSIGN_OR_RETURN(Json request, RecallRequest());
  return Continue(std::move(request), "size");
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

  Json& start = request["start"];
  const bool changes_policy = request.contains("tables");
  start["generation"] = state.binding.generation + (changes_policy ? 1 : 0);
  start["previous"] = {{"trail", NameOf(entry_.trail)},
                       {"record", trail_->last_hash()},
                       {"ring_losses", recorder_->kernel_losses()}};
  const std::string path = node_.state.NewTrailPath(entry_.sandbox, absl::Now());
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
  absl::Status stored = WriteBrief(node_.state, entry_.sandbox, BriefOfRequest(request)).status();
  stored.Update(WriteLedger(node_.state, entry_));
  stored.Update(trail_->End(Mono(), Fields().AppendJson({{"reason", reason},
                                                         {"next", NameOf(path)},
                                                         {"violations", recorder_->Violations()},
                                                         {"lost", recorder_->lost()}})));
  *trail_ = std::move(*next);
  room_until_ = 0;
  recorder_->TurnPage(request["rules"], marks);
  stored.Update(recorder_->Begin(start));
  recorder_->NoteMarks(state.binding.marks, Mono(),
                       Fields().Text("why", "it was set before this trail began"));
  for (const ProcessTable::Process* process : recorder_->processes().Living())
    recorder_->NoteRunning(*process, Mono());
  return stored;
}

}  // namespace picket
