#include "agent/watched_sandbox.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <sys/utsname.h>

#include <atomic>

#include "absl/strings/escaping.h"
#include "absl/time/clock.h"
#include "agent/containers/engine_pause.h"
#include "audit/trail/compression.h"
#include "audit/trail/pieces.h"
#include "base/event_loop.h"
#include "base/files.h"
#include "base/text.h"
#include "control/cgroup_tree.h"
#include "policy/parse/values.h"
#include "sensor/owned_event.h"

namespace picket {

Json BriefOfRequest(const Json& request) {
  return {{"run", TextOf(request, "run")},
          {"tier", TextOf(FieldOf(request, "start"), "tier")},
          {"rules", FieldOf(request, "rules")},
          {"marks", FieldOf(request, "marks")},
          {"generation", NumberOf(FieldOf(request, "start"), "generation")}};
}

absl::StatusOr<std::unique_ptr<TrailWriter>> WatchedSandbox::BeginTrail(const std::string& path,
                                                                        absl::Time epoch,
                                                                        absl::Duration mono,
                                                                        Json& start) const {
  start["policy"].erase("hash");
  start["policy"]["hash"] = Sha256(ToLine(start["policy"]));
  utsname system{};
  uname(&system);
  start.emplace("host", system.nodename);
  start.update({{"kernel", system.release}, {"key", node_.key.public_key()}});

  const auto caller = static_cast<uid_t>(NumberOf(FieldOf(start, "caller"), "uid"));
  ASSIGN_OR_RETURN(auto trail, TrailWriter::Create(path, entry_.sandbox, epoch, caller, node_.key));
  trail->Observe(node_.outputs.Observer());
  trail->SyncWith(std::bind_front(&TrailSyncer::Sync, &node_.syncer));
  trail->SetPod(FieldOf(start, "pod"));
  start.erase("pod");
  trail->Add("start", mono, Fields().AppendJson(start));
  return trail;
}

absl::StatusOr<std::unique_ptr<WatchedSandbox>> WatchedSandbox::Reserve(
    const Node& node, Json request, pid_t supervisor, const Recorder::Notify& notify) {
  std::unique_ptr<WatchedSandbox> sandbox(new WatchedSandbox(node));
  const absl::Time now = absl::Now();
  sandbox->started_ = MonotonicNow();
  RegistryEntry& entry = sandbox->entry_;
  entry.sandbox = TextOf(request, "sandbox");
  entry.trail = node.state.NewTrailPath(entry.sandbox, now);
  entry.cgroups = TextsOf(request, "cgroups");
  entry.supervisor = supervisor;
  entry.attached = FieldOf(request, "attached") == true;
  if (!IsIdentifier(entry.sandbox) || entry.cgroups.empty() ||
      !FieldOf(request, "tables").is_binary() ||
      !FieldOf(FieldOf(request, "start"), "policy").is_object()) {
    return Error("the request is malformed");
  }
  sandbox->tables_ = std::move(request["tables"].get_binary());

  Json& start = request["start"];

  sandbox->anchors_ = {TextOf(start, "workspace"), TextOf(start, "home")};
  ASSIGN_OR_RETURN(sandbox->trail_,
                   sandbox->BeginTrail(entry.trail, now, absl::ZeroDuration(), start));
  const Json brief = BriefOfRequest(request);
  absl::Status stored = sandbox->trail_->Flush();
  stored.Update(CheckRoom(node.state));
  sandbox->preamble_bytes_ = sandbox->trail_->size();
  absl::StatusOr<Fd> lease = WriteBrief(node.state, entry.sandbox, brief);
  stored.Update(lease.status());
  if (stored.ok()) stored = WriteRegistryEntry(node.state, entry);
  if (!stored.ok()) {
    unlink(entry.trail.c_str());
    RemoveRegistryEntry(node.state, entry.sandbox);
    return stored;
  }
  if (!entry.attached) sandbox->lease_ = *std::move(lease);
  sandbox->BeginRecording(brief, notify);
  sandbox->flusher_.emplace(node.state, *sandbox->trail_, *sandbox->recorder_);
  node.flush_later();
  if (absl::Status begun = sandbox->recorder_->Begin(start); !begun.ok()) {
    sandbox->Finish(
        {{"status", 125}, {"reason", "supervisor"}, {"error", std::string(begun.message())}});
    return begun;
  }
  return sandbox;
}

void WatchedSandbox::BeginRecording(const Json& brief, const Recorder::Notify& notify) {
  run_ = std::strtoull(TextOf(brief, "run").c_str(), nullptr, 16);
  tier_ = TextOf(brief, "tier");
  notify_ = notify;
  generation_ = NumberOf(brief, "generation");
  recorder_ = std::make_unique<Recorder>(*trail_, node_.metrics, TextOf(brief, "run"),
                                         FieldOf(brief, "rules"), TextsOf(brief, "marks"), notify);
  node_.metrics.CountStart(tier_);
}

absl::StatusOr<std::unique_ptr<WatchedSandbox>> WatchedSandbox::Inherit(
    const Node& node, const RegistryEntry& entry,
    std::map<uint64_t, std::unique_ptr<Sensor::Binding>>& bindings,
    const Recorder::Notify& notify) {
  std::unique_ptr<WatchedSandbox> sandbox(new WatchedSandbox(node));
  sandbox->entry_ = entry;
  ASSIGN_OR_RETURN(sandbox->trail_, TrailWriter::Reopen(entry.trail, node.key));
  // An agent that died as it was rotating the trail leaves a next piece with only its start.
  const std::string next = PathOfPiece(entry.trail, PieceNumberOf(entry.trail) + 1);
  if (NumberOf(Json::parse(LastRecordOf(next), nullptr, false), "seq") == 0) unlink(next.c_str());
  sandbox->trail_->Observe(node.outputs.Observer());
  sandbox->trail_->SyncWith(std::bind_front(&TrailSyncer::Sync, &node.syncer));
  sandbox->BeginRecording(ReadBrief(node.state, entry.sandbox), notify);
  if (const absl::Status recalled = sandbox->recorder_->Recall(); !recalled.ok())
    spdlog::error("the counts of {} start afresh: {}", entry.sandbox,
                  std::string(recalled.message()));
  sandbox->flusher_.emplace(node.state, *sandbox->trail_, *sandbox->recorder_);
  sandbox->started_ = MonotonicNow() - (absl::Now() - sandbox->trail_->start());
  if (auto found = bindings.extract(sandbox->run_)) {
    sandbox->binding_ = std::move(found.mapped());
    sandbox->started_ = absl::Nanoseconds(sandbox->binding_->state().start_ns);
  }
  sandbox->skipped_runs_ = node.sensor.SkippedRuns();
  sandbox->RecordTakeover();
  return sandbox;
}

// These are dated like the last record, since the events that waited in the ring come after them.
void WatchedSandbox::RecordTakeover() {
  const absl::Duration mono;
  trail_->Add("agent", mono, Fields().Text("picket", PICKET_VERSION));
  const uint64_t unwritten =
      std::max<uint64_t>(entry_.unwritten, binding_ ? binding_->state().unwritten : 0);
  if (unwritten > 0)
    recorder_->AddGap(unwritten, LossStage::kAgent,
                      "the agent died with at most so many events not yet written", mono);
  if (!binding_)
    return recorder_->AddUncountedGap(
        LossStage::kAgent, "the agent died, and with it the events that it had not yet written",
        mono);
  pk_sandbox& state = binding_->state();
  if (std::exchange(state.handed_over, 0) == 0 && state.has_gateway != 0)
    recorder_->AddUncountedGap(
        LossStage::kAgent, "the agent died, and with it any records on their way from the gateway",
        mono);
}

void WatchedSandbox::HandOver() {
  if (!binding_) return;
  if (gateway_) gateway_->HandOver();
  recorder_->Finish(Mono());
  trail_->Checkpoint();
  binding_->state().handed_over = Flush(true).ok() ? 1 : 0;
}

absl::Status WatchedSandbox::Flush(bool insists) {
  absl::Status flushed = flusher_->Flush(insists);
  if (flusher_->HasWork()) node_.flush_later();
  const uint64_t unwritten = flusher_->Unaccounted();
  if (unwritten == 0 && binding_ && binding_->state().unwritten != 0)
    binding_->state().unwritten = 0;
  // The sensor's count ends with the run, and the ledger's does not.
  if (std::exchange(entry_.unwritten, unwritten) != unwritten)
    WriteRegistryEntry(node_.state, entry_).IgnoreError();
  return flushed;
}

std::optional<Json> WatchedSandbox::FlushOrHold() {
  if (!flusher_) return std::nullopt;
  const absl::Status flushed = Flush(false);
  const char* cause = flushed.ok() ? kFrozenByBudget : kFrozenByDisk;
  if ((flushed.ok() && !budget_.is_passed()) || !binding_ || entry_.frozen.contains(cause))
    return std::nullopt;
  const absl::Status frozen =
      entry_.attached ? FreezeContainer(freezer(), entry_.cgroups[0], FreezeReason::kTrail)
                      : freezer().Freeze(FreezeReason::kTrail);
  if (!frozen.ok()) Kill();
  const std::string error = flushed.ok() ? budget_.Explain() : std::string(flushed.message());
  AddFreeze(cause, error);
  Flush(true).IgnoreError();
  Json notice = {{"op", "held"}, {"error", error}};
  if (flushed.ok()) notice["cause"] = "since " + error;
  return notice;
}

absl::Duration WatchedSandbox::Mono() const { return MonotonicNow() - started_; }

absl::StatusOr<uint32_t> WatchedSandbox::Arm(const Json& request) {
  const std::vector<uint8_t> tables = std::exchange(tables_, {});
  const auto host_ports = request.value("host_ports", std::vector<uint16_t>());
  ASSIGN_OR_RETURN(
      binding_,
      node_.sensor.Bind({.cgroup = entry_.cgroups[0],
                         .tables = tables,
                         .anchors = anchors_,
                         .run = run_,
                         .start_ns = static_cast<uint64_t>(absl::ToInt64Nanoseconds(started_)),
                         .relay_pipe = static_cast<uint64_t>(NumberOf(request, "relay_pipe")),
                         .host_ports = host_ports,
                         .runtime = FieldOf(request, "runtime") == true,
                         .attached = entry_.attached,
                         .awaits_start = FieldOf(request, "awaits_start") == true}));
  skipped_runs_ = node_.sensor.SkippedRuns();
  return binding_->slot();
}

absl::StatusOr<std::vector<Fd>> WatchedSandbox::ConnectGateway() {
  if (!binding_ || gateway_) return Error("the sandbox cannot take a gateway now");
  if (binding_->state().has_gateway == 0)
    RETURN_IF_ERROR(node_.sensor.HideSteering(entry_.cgroups[0]));
  binding_->state().has_gateway = 1;
  ASSIGN_OR_RETURN(std::vector<Fd> fds, node_.sensor.GatewayFds());
  ASSIGN_OR_RETURN(auto ends, SocketPair(SOCK_STREAM));
  fcntl(ends.first.get(), F_SETFL, O_NONBLOCK);
  ASSIGN_OR_RETURN(gateway_, GatewayLink::Create({node_.loop, node_.sensor, *binding_, *recorder_,
                                                  entry_.cgroups[0], notify_, node_.flush_trails},
                                                 std::move(ends.first)));
  fds.insert(fds.begin(), std::move(ends.second));
  return fds;
}

absl::Status WatchedSandbox::ChangePolicy(const Json& request) {
  const Json& tables = FieldOf(request, "tables");
  const Json& change = FieldOf(request, "change");
  if (!binding_ || !tables.is_binary() || !change.is_object())
    return Error("the request is malformed");
  RETURN_IF_ERROR(binding_->ReplaceTables(tables.get_binary(), NumberOf(change, "generation")));
  trail_->Add("policy", Mono(), Fields().AppendJson(change));
  recorder_->carryover().NotePolicyChange(change);
  return absl::OkStatus();
}

void WatchedSandbox::OnEvent(const EventView& event) {
  if (gateway_ && (event->marks | event->new_marks) != 0) gateway_->NoteMarks();
  binding_->state().unwritten++;
  // Its rules' numbers are those of other tables.
  if (entry_.attached && event->generation != generation_ && event->matched_count > 0) {
    recorder_->AddGap(1, LossStage::kAgent, kJudgedByLastPolicy, Mono());
  } else {
    recorder_->OnEvent(event);
  }
  std::atomic_ref drained(binding_->state().drained_bytes);
  drained.store(drained.load(std::memory_order_relaxed) + event.bytes(), std::memory_order_relaxed);
}

absl::Status WatchedSandbox::RecordForwardedEvents(const Json& request) {
  const Json& events = FieldOf(request, "events");
  if (!binding_ || !events.is_binary()) return Error("the request is malformed");
  const std::vector<uint8_t>& packed = events.get_binary();
  // All or none, so that the sender can count what is refused.
  std::vector<std::string> checked;
  for (absl::string_view rest(reinterpret_cast<const char*>(packed.data()), packed.size());
       !rest.empty();) {
    ASSIGN_OR_RETURN(const OwnedEvent event, OwnedEvent::Take(rest, recorder_->rule_count()));
    checked.push_back(event.Bytes());
  }
  for (const std::string& aligned : checked) {
    binding_->state().unwritten++;
    recorder_->OnEvent(EventView(*reinterpret_cast<const pk_event*>(aligned.data())));
  }
  const std::string why = TextOf(request, "why");
  if (request.contains("marks")) {
    recorder_->NoteMarks(request["marks"].get<uint64_t>(), Mono(), Fields().Text("why", why));
  } else if (const int64_t lost = NumberOf(request, "lost"); lost > 0) {
    recorder_->AddGap(lost, LossStage::kRuntime, why, Mono());
  } else if (request.contains("lost")) {
    recorder_->AddUncountedGap(LossStage::kRuntime, why, Mono());
  }
  if (gateway_) gateway_->NoteMarks();
  return absl::OkStatus();
}

void WatchedSandbox::NoteLimit(const Json& request) {
  recorder_->NoteLimit(TextOf(request, "limit"), TextOf(request, "value"), Mono());
}

void WatchedSandbox::RecordState(const Fields& why) {
  trail_->Add("state", Mono(),
              Fields().Text("state", entry_.frozen.empty() ? "running" : "frozen").Append(why));
  if (const absl::Status noted = WriteRegistryEntry(node_.state, entry_); !noted.ok())
    spdlog::error("{}", std::string(noted.message()));
}

bool WatchedSandbox::AddFreeze(const char* cause, const std::string& text) {
  const auto [known, fresh] = entry_.frozen.try_emplace(cause, text);
  const bool by_rule = known->first == kFrozenByRule;
  if (!fresh && (by_rule || std::exchange(known->second, text) == text)) return false;
  RecordState(Fields().Text(by_rule ? "rule" : "error", text));
  return true;
}

bool WatchedSandbox::NoteFrozen(const Json& request) {
  const std::string rule = TextOf(request, "rule");
  if (const std::string error = TextOf(request, "error"); !error.empty())
    AddFreeze(kFrozenBySupervisor, error);
  // With neither, a supervisor only repeats to a new agent that the last one held it.
  if ((rule.empty() && !entry_.frozen.empty()) || !AddFreeze(kFrozenByRule, rule)) return false;
  if (Json snapshot = FieldOf(request, "snapshot"); snapshot.is_object()) {
    snapshot["connections"] = recorder_->OpenConnections();
    trail_->Add("snapshot", Mono(), Fields().AppendJson(snapshot));
  }
  return true;
}

void WatchedSandbox::NoteThawed() {
  if (entry_.frozen.erase(kFrozenBySupervisor) == 0) return;
  if (entry_.frozen.empty()) return RecordState(Fields().Text("by", "picket"));
  WriteRegistryEntry(node_.state, entry_).IgnoreError();
}

absl::Status WatchedSandbox::Resume(const std::string& by) {
  if (entry_.frozen.empty() || !binding_)
    return Error("the sandbox ", Quoted(entry_.sandbox), " is not frozen");
  if (const absl::Status flushed = Flush(true); !flushed.ok())
    return Error(flushed.message(), "; free some room on that disk, and resume it again");
  if (entry_.frozen.contains(kFrozenByBudget)) {
    budget_.Renew();
    node_.prune_now();
  }
  binding_->MarkResumed();
  entry_.frozen.clear();
  RecordState(Fields().Text("by", by));
  return freezer().Thaw(FreezeReason::kTrail);
}

void WatchedSandbox::Kill() {
  if (binding_) binding_->MarkKilled();
  KillCgroup(entry_.cgroups[0]).IgnoreError();
}

Json WatchedSandbox::Finish(Json end) {
  if (gateway_) gateway_->Finish();
  recorder_->Finish(Mono());
  if (binding_) {
    recorder_->CatchUpWithLosses(binding_->state().lost, Mono());
    if (const uint64_t skipped = node_.sensor.SkippedRuns() - skipped_runs_; skipped > 0) {
      recorder_->AddGap(skipped, LossStage::kKernel,
                        "the kernel skipped the sensor this often on the node during the run; at "
                        "most so many of this sandbox's events went unjudged",
                        Mono());
    }
  }
  if (entry_.attached && TextOf(end, "reason") == "exited" && recorder_->main_status())
    end["status"] = *recorder_->main_status();
  if (TextOf(end, "reason") == "exited" && NumberOf(end, "status") == 137 &&
      !recorder_->fatal_rule().empty()) {
    end.update({{"reason", "rule"}, {"rule", recorder_->fatal_rule()}});
  }
  flusher_->RecordDropped();
  end.update({{"violations", recorder_->Violations()}, {"lost", recorder_->lost()}});
  recorder_->carryover().AddTo(end);
  if (const absl::Status ended = trail_->End(Mono(), Fields().AppendJson(end)); !ended.ok()) {
    const uint64_t unwritten = flusher_->Unaccounted();
    node_.unfinished.Add(std::move(*trail_), end, unwritten,
                         RegistryFileOf(node_.state, entry_.sandbox));
    end.update({{"unwritten", unwritten},
                {"error", absl::StrCat(ended.message(),
                                       "; the agent holds its last records until there is room")}});
  }
  flusher_.reset();
  if (PieceNumberOf(entry_.trail) > 0)
    end.update({{"trail", entry_.trail}, {"trails", PiecesOf(entry_.trail)}});
  node_.metrics.CountEnd(tier_, TextOf(end, "reason"));
  RemoveRegistryEntry(node_.state, entry_.sandbox);
  return end;
}

}  // namespace picket
