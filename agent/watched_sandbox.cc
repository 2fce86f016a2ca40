#include "agent/watched_sandbox.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "agent/while_draining.h"
#include "base/text.h"
#include "control/cgroup_tree.h"
#include "policy/parse/values.h"
#include "sensor/owned_event.h"

namespace picket {

namespace {

RecordingSpec SpecOf(ReserveRequest& request, uint64_t generation) {
  return {request.run, request.start.tier, std::move(request.rules), request.marks, generation};
}

// Returns the marks by the bits that they have under another policy.
uint64_t RenumberMarks(uint64_t marks, const std::vector<std::string>& from,
                       const std::vector<std::string>& to) {
  uint64_t renumbered = 0;
  for (size_t bit = 0; bit < from.size(); ++bit) {
    const size_t now = std::ranges::find(to, from[bit]) - to.begin();
    if ((marks >> bit & 1) != 0 && now < to.size()) renumbered |= 1ULL << now;
  }
  return renumbered;
}

}  // namespace

WatchedSandbox::WatchedSandbox(const Node& node, std::unique_ptr<SandboxTrail> trail, Notify notify)
    : node_(node), notify_(std::move(notify)), trail_(std::move(trail)) {}

WatchedSandbox::~WatchedSandbox() {
  if (binding_) node_.sandboxes.erase(binding_->state().cgroup);
}

SandboxController::Parts WatchedSandbox::ControllerParts() {
  const auto await_frozen = [this] {
    // A process that is stuck in the kernel for longer stops on its way back from that syscall.
    return WhileDraining(node_, [cgroup = entry().cgroups[0]] {
      return AwaitCgroupEvent(cgroup, "frozen", 1, absl::Seconds(1));
    });
  };
  const auto on_frozen = [this](size_t rule, SnapshotRecord snapshot) {
    NoteFrozen({.rule = recorder().RuleId(rule), .snapshot = std::move(snapshot)});
    on_frozen_by_rule(recorder().RuleId(rule));
  };
  return {.cgroup = entry().cgroups[0],
          .rule_id = [this](size_t rule) { return recorder().RuleId(rule); },
          .await_frozen = await_frozen,
          .take_snapshot = [this] { return take_snapshot(); },
          .on_frozen = on_frozen,
          .has_engine = entry().attached};
}

absl::StatusOr<std::unique_ptr<WatchedSandbox>> WatchedSandbox::Reserve(
    const Node& node, ReserveRequest request, std::optional<pid_t> supervisor,
    const Notify& notify) {
  if (!IsIdentifier(request.sandbox) || request.cgroups.empty() ||
      !request.start.policy.is_object())
    return Error("the request is malformed");
  const Anchors anchors{request.start.workspace, request.start.home};
  const RecordingSpec spec = SpecOf(request, 0);
  const RegistryEntry entry{.sandbox = request.sandbox,
                            .cgroups = request.cgroups,
                            .supervisor = supervisor.value_or(0),
                            .attached = !supervisor};
  ASSIGN_OR_RETURN(auto trail,
                   SandboxTrail::Create(node, entry, std::move(request.start), spec, notify));
  std::unique_ptr<WatchedSandbox> sandbox(new WatchedSandbox(node, std::move(trail), notify));
  sandbox->anchors_ = anchors;
  sandbox->tables_ = std::move(request.tables);
  return sandbox;
}

absl::StatusOr<std::unique_ptr<WatchedSandbox>> WatchedSandbox::Inherit(const Node& node,
                                                                        const RegistryEntry& entry,
                                                                        InheritedBindings& bindings,
                                                                        const Notify& notify) {
  ASSIGN_OR_RETURN(auto trail, SandboxTrail::Reopen(node, entry, notify));
  std::unique_ptr<WatchedSandbox> sandbox(new WatchedSandbox(node, std::move(trail), notify));
  if (auto found = bindings.extract(sandbox->trail_->run())) {
    sandbox->trail_->set_started(absl::Nanoseconds(found.mapped()->state().start_ns));
    sandbox->TakeBinding(std::move(found.mapped()));
  }
  sandbox->RecordTakeover();
  return sandbox;
}

void WatchedSandbox::TakeBinding(std::unique_ptr<Sensor::Binding> binding) {
  binding_ = std::move(binding);
  controller_.Attach(binding_->state(), binding_.get());
  node_.sandboxes[binding_->state().cgroup] = this;
  skipped_runs_ = node_.sensor.SkippedRuns();
  ResetReadCache();
}

void WatchedSandbox::ResetReadCache() { binding_->CacheReads(recorder().needs_first_reads_only()); }

// These are dated like the last record, since the events that waited in the ring come after them.
void WatchedSandbox::RecordTakeover() {
  const absl::Duration mono;
  trail_->Add(AgentRecord{PICKET_VERSION}, mono);
  const uint64_t unwritten =
      std::max<uint64_t>(entry().unwritten, binding_ ? binding_->state().unwritten : 0);
  if (unwritten > 0)
    recorder().AddGap(unwritten, LossStage::kAgent,
                      "the agent died with at most so many events not yet written", mono);
  if (!binding_)
    return recorder().AddUncountedGap(
        LossStage::kAgent, "the agent died, and with it the events that it had not yet written",
        mono);
  pk_sandbox& state = binding_->state();
  if (std::exchange(state.handed_over, 0) == 0 && state.has_gateway != 0)
    recorder().AddUncountedGap(
        LossStage::kAgent, "the agent died, and with it any records on their way from the gateway",
        mono);
}

absl::Status WatchedSandbox::Arm(const ArmRequest& request, bool awaits_start) {
  const Bytes tables = std::exchange(tables_, {});
  ASSIGN_OR_RETURN(auto binding,
                   node_.sensor.Bind({.cgroup = entry().cgroups[0],
                                      .tables = tables,
                                      .anchors = anchors_,
                                      .run = trail_->run(),
                                      .start_ns = static_cast<uint64_t>(
                                          absl::ToInt64Nanoseconds(trail_->started())),
                                      .relay_pipe = request.relay_pipe,
                                      .host_ports = request.host_ports,
                                      .runtime = request.runtime,
                                      .attached = entry().attached,
                                      .awaits_start = awaits_start}));
  TakeBinding(std::move(binding));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Fd>> WatchedSandbox::ConnectGateway() {
  if (!binding_ || gateway_) return Error("the sandbox cannot take a gateway now");
  if (binding_->state().has_gateway == 0)
    RETURN_IF_ERROR(node_.sensor.HideSteering(entry().cgroups[0]));
  binding_->state().has_gateway = 1;
  ASSIGN_OR_RETURN(std::vector<Fd> fds, node_.sensor.GatewayFds());
  ASSIGN_OR_RETURN(auto ends, SocketPair(SOCK_STREAM));
  fcntl(ends.first.get(), F_SETFL, O_NONBLOCK);
  ASSIGN_OR_RETURN(gateway_, GatewayLink::Create({node_, *binding_, *trail_, controller_, notify_},
                                                 std::move(ends.first)));
  fds.insert(fds.begin(), std::move(ends.second));
  return fds;
}

void WatchedSandbox::OnEvent(const EventView& event) {
  if (gateway_ && (event->marks | event->new_marks) != 0) gateway_->NoteMarks();
  account_.Count(binding_->state(), event.bytes());
  // Its rules' numbers are those of other tables.
  if (entry().attached && event->generation != trail_->generation() && event->matched_count > 0) {
    recorder().AddGap(1, LossStage::kAgent, kJudgedByLastPolicy, Mono());
  } else {
    recorder().OnEvent(event);
  }
}

absl::Status WatchedSandbox::RecordForwardedEvents(const ForwardedEvents& forwarded) {
  if (!binding_) return Error("the sandbox is not armed");
  std::vector<std::string> checked;
  for (absl::string_view rest(reinterpret_cast<const char*>(forwarded.events.data()),
                              forwarded.events.size());
       !rest.empty();) {
    ASSIGN_OR_RETURN(const OwnedEvent event, OwnedEvent::Take(rest, recorder().rule_count()));
    checked.push_back(event.Bytes());
  }
  for (const std::string& aligned : checked) {
    account_.Count(binding_->state(), 0);
    recorder().OnEvent(EventView(*reinterpret_cast<const pk_event*>(aligned.data())));
  }
  const std::string why = forwarded.why.value_or("");
  if (forwarded.marks) {
    recorder().NoteMarks(*forwarded.marks, Mono(), why);
  } else if (forwarded.lost > 0U) {
    recorder().AddGap(*forwarded.lost, LossStage::kRuntime, why, Mono());
  } else if (forwarded.lost) {
    recorder().AddUncountedGap(LossStage::kRuntime, why, Mono());
  }
  if (gateway_) gateway_->NoteMarks();
  return absl::OkStatus();
}

absl::Status WatchedSandbox::ChangeEgress(const ChangePolicyRequest& request) {
  if (!binding_) return Error("the sandbox is not armed");
  RETURN_IF_ERROR(binding_->ReplaceTables(request.tables, request.change.generation));
  trail_->Add(request.change);
  recorder().carryover().NotePolicyChange(request.change);
  return absl::OkStatus();
}

// A running workload can keep its gateway busy for ever, so only a frozen one's is read to the end.
void WatchedSandbox::RecordAllThatWaits(bool whole_gateway) {
  node_.sensor.Drain();
  while (gateway_ && gateway_->ReadSome() && whole_gateway) {
  }
  if (gateway_ && whole_gateway) gateway_->ReleaseRequests();
  recorder().CatchUpWithLosses(binding_->state().lost, Mono());
}

absl::Status WatchedSandbox::ChangePolicy(ReserveRequest request) {
  RecordAllThatWaits(true);
  pk_binding& binding = binding_->state().binding;
  const RecordingSpec spec = SpecOf(request, binding.generation + 1);
  const absl::Cleanup reset = [this] { ResetReadCache(); };
  return trail_->StartNextPiece(std::move(request.start), spec, binding, [&] {
    RETURN_IF_ERROR(binding_->ReplaceTables(request.tables, spec.generation));
    binding.marks = RenumberMarks(binding.marks, recorder().mark_names(), spec.marks);
    std::ranges::fill(binding.rates, 0);
    return absl::OkStatus();
  });
}

absl::Status WatchedSandbox::Rotate(StartRecord start) {
  ASSIGN_OR_RETURN(const RecordingSpec spec, ReadRecordingSpec(node_.state, entry().sandbox));
  RecordAllThatWaits(false);
  const absl::Cleanup reset = [this] { ResetReadCache(); };
  return trail_->StartNextPiece(std::move(start), spec, binding_->state().binding);
}

void WatchedSandbox::RotateIfFull() {
  if (IsPieceFull()) Rotate();
}

void WatchedSandbox::Rotate() {
  absl::StatusOr<StartRecord> start = trail_->ReadStart();
  const absl::Status rotated = start.ok() ? Rotate(*std::move(start)) : start.status();
  if (rotated.ok()) return;
  spdlog::error("{}", std::string(rotated.message()));
  next_rotation_ = MonotonicNow() + absl::Seconds(10);
}

absl::Status WatchedSandbox::Flush(bool insists) {
  absl::Status flushed = trail_->Flush(insists);
  if (binding_) account_.Settle(binding_->state());
  if (binding_ && entry().unwritten == 0) account_.NoteWritten(binding_->state());
  return flushed;
}

std::optional<NoRoomNotice> WatchedSandbox::FlushOrFreeze() {
  if (trail_->has_ended()) return std::nullopt;
  const absl::Status flushed = Flush(false);
  const char* cause = flushed.ok() ? kFrozenByBudget : kFrozenByDisk;
  if ((flushed.ok() && !trail_->budget().is_passed()) || !binding_ || freezes_.Has(cause))
    return std::nullopt;
  if (const absl::Status frozen = controller_.Freeze(FreezeReason::kTrail); !frozen.ok())
    controller_.Kill(RunResult::Failure(frozen.message()));
  NoRoomNotice notice{flushed.ok() ? trail_->budget().Explain() : std::string(flushed.message())};
  if (flushed.ok()) notice.cause = "since " + notice.error;
  freezes_.Add(cause, notice.error);
  Flush(true).IgnoreError();
  return notice;
}

bool WatchedSandbox::NoteFrozen(FrozenReport report) {
  if (!report.error.value_or("").empty()) freezes_.Add(kFrozenBySupervisor, *report.error);
  // With neither, a supervisor of an earlier release only repeats that the last agent froze it.
  if ((report.rule.empty() && !freezes_.empty()) || !freezes_.Add(kFrozenByRule, report.rule))
    return false;
  if (gateway_) gateway_->ReleaseRequests();
  if (report.snapshot) {
    report.snapshot->connections = recorder().ListOpenConnections();
    trail_->Add(*report.snapshot);
  }
  return true;
}

absl::Status WatchedSandbox::Resume(const std::string& by) {
  if (freezes_.empty() || !binding_)
    return Error("the sandbox ", Quoted(entry().sandbox), " is not frozen");
  if (const absl::Status flushed = Flush(true); !flushed.ok())
    return Error(flushed.message(), "; free some room on that disk, and resume it again");
  if (freezes_.Has(kFrozenByBudget)) {
    trail_->budget().Renew();
    node_.prune_now();
  }
  binding_->MarkResumed();
  freezes_.Clear(by);
  return controller_.Thaw(FreezeReason::kTrail);
}

void WatchedSandbox::HandOver() {
  if (gateway_) gateway_->HandOver();
  recorder().Finish(Mono());
  trail_->Checkpoint();
  binding_->state().handed_over = Flush(true).ok() ? 1 : 0;
}

RunResult WatchedSandbox::Finish(RunResult result) {
  if (gateway_) gateway_->Finish();
  recorder().Finish(Mono());
  if (binding_) {
    recorder().CatchUpWithLosses(binding_->state().lost, Mono());
    if (const uint64_t skipped = node_.sensor.SkippedRuns() - skipped_runs_; skipped > 0) {
      recorder().AddGap(skipped, LossStage::kKernel,
                        "the kernel skipped the sensor this often on the node during the run; at "
                        "most so many of this sandbox's events went unjudged",
                        Mono());
    }
  }
  if (entry().attached && result.exited()) result.status = recorder().main_status();
  if (result.exited() && result.status == kStatusKilled && !recorder().fatal_rule().empty()) {
    result.reason = EndReason::kRule;
    result.rule = recorder().fatal_rule();
  }
  return trail_->End(std::move(result));
}

}  // namespace picket
