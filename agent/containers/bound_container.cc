#include "agent/containers/bound_container.h"

#include <absl/strings/strip.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <utility>

#include "agent/api/reservation.h"
#include "agent/containers/existing_processes.h"
#include "agent/containers/seccomp_profile.h"
#include "base/bit_names.h"
#include "base/files.h"
#include "control/cgroup_tree.h"
#include "control/snapshot.h"
#include "policy/compile/egress_rules.h"
#include "policy/compile/pod.h"
#include "policy/compile/prepare.h"
#include "policy/parse/restore.h"
#include "sensor/sandbox_state_map.h"

namespace picket {
namespace {

// As a pipeline knows it: without the prefix that the step's own policy has among the others.
std::string MarkOfStep(absl::string_view mark) {
  return std::string(absl::StripPrefix(mark, absl::StrCat(kStepPolicyName, ".")));
}

}  // namespace

BoundContainer::BoundContainer(const Node& node, Callbacks callbacks, Container container)
    : node_(node), callbacks_(std::move(callbacks)), container_(std::move(container)) {}

BoundContainer::~BoundContainer() {
  if (sandbox_) node_.metrics.AddContainers(coverage(), -1);
  node_.loop.Forget(cgroup_events_.get());
}

Coverage BoundContainer::coverage() const {
  if (container_.under_gvisor) return Coverage::kTraced;
  return container_.late ? Coverage::kLate : Coverage::kFromStart;
}

void BoundContainer::TakeSandbox(std::unique_ptr<WatchedSandbox> sandbox) {
  node_.metrics.AddContainers(coverage(), 1);
  sandbox_ = std::move(sandbox);
  sandbox_->take_snapshot = [this] {
    node_.sensor.Drain();
    return trace_ ? trace_->Snapshot() : TakeSnapshot(MembersOf(container_.cgroup), false);
  };
  sandbox_->on_frozen_by_rule = [this](const std::string& rule) {
    Flush();
    ReportFreeze(" by rule " + rule);
  };
}

absl::StatusOr<BoundContainer::CompiledPolicy> BoundContainer::CompilePolicy(
    const EffectivePolicy& effective) const {
  CompiledPolicy compiled{.policy = effective.policy};
  Policy& policy = compiled.policy;
  const PolicyTarget target{.hooks = node_.sensor.objects().hooks(),
                            .anchors = container_.anchors,
                            .adapt =
                                [this](Policy& own) {
                                  return container_.under_gvisor
                                             ? AdaptToGvisorPod(own, container_.offline)
                                             : absl::OkStatus();
                                },
                            .find_root = [this] { return container_.Root(); }};
  RETURN_IF_ERROR(PreparePolicy(target, policy).status());
  MarkRefusedRules(container_.refused, policy);
  const std::vector<Rule> rules = RulesInForce(policy);
  ASSIGN_OR_RETURN(compiled.tables, CompileForSensor(policy, rules, container_.anchors));
  // gVisor's own processes are judged by no rule.
  ASSIGN_OR_RETURN(const Tables none, Compile({}));
  compiled.request = {.sandbox = container_.SandboxId(),
                      .cgroups = {container_.cgroup},
                      .rules = SummarizeRules(rules),
                      .marks = compiled.tables.marks,
                      .tables = container_.under_gvisor ? none.bytes : compiled.tables.bytes,
                      .start = container_.Describe()};
  StartRecord& start = compiled.request.start;
  DescribePolicy(policy, start);
  start.mandate = effective.hash;
  if (effective.step) {
    start.inputs = effective.step->inputs.is_object() ? effective.step->inputs : Json::object();
    compiled.first_marks = effective.step->marks;
  }
  return compiled;
}

absl::StatusOr<std::unique_ptr<BoundContainer>> BoundContainer::Bind(
    const Node& node, Callbacks callbacks, Container container, const EffectivePolicy& effective,
    Fd stream) {
  container.refused = RefusedBy(std::exchange(container.seccomp, {}), effective.policy);
  std::unique_ptr<BoundContainer> bound(
      new BoundContainer(node, std::move(callbacks), std::move(container)));
  bound->policy_hash_ = effective.hash;
  ASSIGN_OR_RETURN(CompiledPolicy compiled, bound->CompilePolicy(effective));
  compiled.request.run = NewRunToken();
  ASSIGN_OR_RETURN(auto sandbox, WatchedSandbox::Reserve(
                                     node, std::exchange(compiled.request, {}), std::nullopt,
                                     std::bind_front(&BoundContainer::OnNotice, bound.get())));
  bound->TakeSandbox(std::move(sandbox));
  absl::Status armed =
      bound->WhileFrozen([&] { return bound->Arm(std::move(compiled), std::move(stream)); });
  bound->container_.root_before_start.clear();
  if (!armed.ok()) {
    bound->End({.reason = EndReason::kSupervisor, .error = std::string(armed.message())});
    return armed;
  }
  bound->Flush();
  bound->NoteStep(effective);
  if (bound->container_.privileged)
    bound->callbacks_.report(
        bound->container_, "Privileged",
        "It has CAP_SYS_ADMIN, with which it could get out of Picket's sight.");
  return bound;
}

absl::Status BoundContainer::Arm(CompiledPolicy compiled, Fd stream) {
  RETURN_IF_ERROR(sandbox_->Arm({.runtime = container_.under_gvisor},
                                !container_.late && !container_.under_gvisor));
  if (container_.late) {
    sandbox_->binding().state().changing = 1;
    sandbox_->recorder().AddUncountedGap(LossStage::kDiscovery,
                                         "the container ran before it was bound", sandbox_->Mono());
    RETURN_IF_ERROR(AdoptProcesses(std::move(compiled.tables)));
  }
  InheritMarks(compiled.first_marks);
  RETURN_IF_ERROR(StartHelpers(compiled.policy, std::move(stream)));
  return WatchEnd();
}

void BoundContainer::NoteStep(const EffectivePolicy& effective) {
  if (!effective.step || !container_.step.empty()) return;
  container_.step = effective.step->name;
  callbacks_.report_step(container_, {{"guarded", true}});
}

void BoundContainer::InheritMarks(const std::vector<std::string>& marks) {
  const std::vector<std::string>& names = sandbox_->recorder().mark_names();
  uint64_t bits = 0;
  for (size_t bit = 0; bit < names.size(); ++bit) {
    if (std::ranges::count(marks, MarkOfStep(names[bit])) > 0) bits |= 1ULL << bit;
  }
  AddMarks(sandbox_->binding().state(), bits);
  sandbox_->recorder().NoteMarks(bits, sandbox_->Mono(), "an input of this step has it");
}

Json BoundContainer::ResultOfStep(const RunResult& result) {
  Json marks = Json::array();
  for (const absl::string_view mark :
       NamesOfBits(sandbox_->binding().state().binding.marks, sandbox_->recorder().mark_names()))
    marks.push_back(MarkOfStep(mark));
  RunResult named = result;
  named.trail = sandbox_->entry().trail;
  return {{"result", ToJson(named)}, {"marks", marks}};
}

absl::StatusOr<std::unique_ptr<BoundContainer>> BoundContainer::Inherit(
    const Node& node, Callbacks callbacks, const RegistryEntry& entry,
    InheritedBindings& bindings) {
  std::unique_ptr<BoundContainer> bound(new BoundContainer(node, std::move(callbacks), {}));
  ASSIGN_OR_RETURN(auto sandbox, WatchedSandbox::Inherit(
                                     node, entry, bindings,
                                     std::bind_front(&BoundContainer::OnNotice, bound.get())));
  const StartRecord start = sandbox->trail().ReadStart().value_or(StartRecord());
  bound->policy_hash_ = start.mandate.value_or("");
  Container& container = bound->container_ = Container::Restore(start);
  container.cgroup = entry.cgroups[0];
  if (container.id.empty()) container.id = entry.sandbox;
  bound->TakeSandbox(std::move(sandbox));
  return bound;
}

void BoundContainer::Restart() {
  SandboxController& controller = sandbox_->controller();
  ReconcileSoon();
  // The last agent died as it was binding it.
  if (!is_bound() && container_.late) controller.Thaw(FreezeReason::kPolicyChange).IgnoreError();
  if (!WatchEnd().ok()) return;
  if (sandbox_->freezes().Has(kFrozenByRule)) controller.AdoptFreezeByRule();
  // The last agent died half-way through a change, which must be made again.
  if (std::exchange(sandbox_->binding().state().changing, 0) != 0) {
    policy_hash_.clear();
    controller.Thaw(FreezeReason::kPolicyChange).IgnoreError();
  }
  if (const absl::Status started = RestartHelpers(); !started.ok())
    Kill(RunResult::Failure(started.message()));
}

// Fails where the cgroup is no longer the one that was bound.
absl::Status BoundContainer::WatchEnd() {
  struct stat info{};
  if (!is_bound() || stat(container_.cgroup.c_str(), &info) != 0 ||
      info.st_ino != sandbox_->binding().state().cgroup)
    return Error("the container has ended");
  ASSIGN_OR_RETURN(cgroup_events_, Open(container_.cgroup + "/cgroup.events", O_RDONLY));
  return node_.loop.Watch(cgroup_events_.get(), [this] { ReconcileSoon(); }, EPOLLPRI | EPOLLET);
}

void BoundContainer::BeginChange() {
  if (is_bound()) sandbox_->binding().state().changing = Freezes() ? 1 : 0;
  if (Freezes()) sandbox_->controller().Freeze(FreezeReason::kPolicyChange).IgnoreError();
}

void BoundContainer::AwaitFrozen() const {
  if (Freezes() && ReadCounter(container_.cgroup + "/cgroup.events", "frozen") == 0)
    sandbox_->controller().AwaitFrozen().IgnoreError();
}

absl::Status BoundContainer::EndChange() {
  absl::Status thawed =
      Freezes() ? sandbox_->controller().Thaw(FreezeReason::kPolicyChange) : absl::OkStatus();
  if (is_bound()) sandbox_->binding().state().changing = 0;
  return thawed;
}

absl::Status BoundContainer::WhileFrozen(const std::function<absl::Status()>& work) {
  BeginChange();
  AwaitFrozen();
  absl::Status worked = work();
  worked.Update(EndChange());
  return worked;
}

absl::Status BoundContainer::AdoptProcesses(Tables tables) {
  if (container_.under_gvisor) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto evaluator, Evaluator::Create(std::move(tables), container_.anchors));
  return AdoptExistingProcesses(*sandbox_, *evaluator);
}

absl::Status BoundContainer::StartHelpers(const Policy& policy, Fd stream) {
  if (container_.under_gvisor) {
    trace_.reset();
    ASSIGN_OR_RETURN(trace_, PodTrace::Create(node_, *sandbox_, container_, policy,
                                              std::move(stream), [this] { ReconcileSoon(); }));
    return absl::OkStatus();
  }
  pk_sandbox& state = sandbox_->binding().state();
  state.plain_sockets_only = RestrictsEgress(policy) ? 1 : 0;
  // A gateway that it has stays, since the workload may hold virtual addresses.
  if (!NeedsGateway(policy) && state.gateway_port == 0) return absl::OkStatus();
  if (!gateway_) {
    gateway_ = std::make_unique<PodGateway>(node_, *sandbox_, container_, [this] {
      gateway_died_ = true;
      ReconcileSoon(absl::Seconds(1));
    });
  }
  return gateway_->Serve(policy);
}

absl::Status BoundContainer::RestartHelpers() {
  if (!IsPopulated(container_.cgroup) && !container_.under_gvisor) return absl::OkStatus();
  ASSIGN_OR_RETURN(const StartRecord start, sandbox_->trail().ReadStart());
  ASSIGN_OR_RETURN(const Policy policy, RestorePolicy(start.policy));
  return StartHelpers(policy);
}

absl::Status BoundContainer::FollowResolver() {
  if (!container_.ReadResolver()) return absl::OkStatus();
  // The next agent finds the resolver in the trail.
  ASSIGN_OR_RETURN(StartRecord start, sandbox_->trail().ReadStart());
  start.container = container_.Describe().container;
  RETURN_IF_ERROR(sandbox_->Rotate(std::move(start)));
  if (!gateway_) return absl::OkStatus();
  gateway_->Finish();
  return RestartHelpers();
}

absl::Status BoundContainer::UpdatePolicy(const EffectivePolicy& effective) {
  // A container that is being stopped keeps the rule that stopped it, until it is resumed.
  if (effective.hash == policy_hash_ || !cgroup_events_.valid() ||
      sandbox_->binding().state().state != PK_RUNNING)
    return absl::OkStatus();
  ASSIGN_OR_RETURN(CompiledPolicy compiled, CompilePolicy(effective));
  ASSIGN_OR_RETURN(const RecordingSpec earlier,
                   ReadRecordingSpec(node_.state, sandbox_->entry().sandbox));
  compiled.request.run = earlier.run;
  return WhileFrozen([&]() -> absl::Status {
    if (trace_) trace_->CatchUp();
    const uint64_t generation = sandbox_->binding().state().binding.generation;
    absl::Status changed = sandbox_->ChangePolicy(std::move(compiled.request));
    if (generation == sandbox_->binding().state().binding.generation) return changed;
    policy_hash_ = effective.hash;
    changed.Update(AdoptProcesses(std::move(compiled.tables)));
    InheritMarks(compiled.first_marks);
    changed.Update(StartHelpers(compiled.policy));
    if (changed.ok()) NoteStep(effective);
    // It would go on under half a policy.
    if (!changed.ok()) Kill(RunResult::Failure(changed.message()));
    Flush();
    return absl::OkStatus();
  });
}

bool BoundContainer::Reconcile() {
  SandboxController& controller = sandbox_->controller();
  if (cgroup_events_.valid() && IsPopulated(container_.cgroup)) {
    controller.FollowSensor();
    // A runtime may remove the cgroup before the kernel has said that it is empty.
    if (exiting_ || IsStopping()) ReconcileSoon(absl::Milliseconds(100));
    if (std::exchange(gateway_died_, false) && !RestartHelpers().ok()) {
      gateway_died_ = true;
      ReconcileSoon(absl::Seconds(5));
    }
    sandbox_->RotateIfFull();
    Flush();
    return false;
  }
  if (!is_bound()) {
    End({.reason = EndReason::kSupervisor, .error = "the sensor no longer had it"});
  } else {
    End(controller.result().value_or(controller.SensorVerdict().value_or(RunResult())));
  }
  return true;
}

void BoundContainer::End(RunResult result) {
  if (trace_) trace_->Finish();
  if (gateway_) gateway_->Finish();
  HelperProcess(node_, container_).Stop();
  if (is_bound()) sandbox_->binding().Withdraw(cgroup_events_.valid() ? container_.cgroup : "");
  node_.sensor.Drain();
  result = sandbox_->Finish(std::move(result));
  if (!container_.step.empty() && is_bound())
    callbacks_.report_step(container_, ResultOfStep(result));
  if (result.status != kStatusKilled || result.exited()) return;
  std::string cause = "because " + result.error.value_or("");
  if (result.by) cause = "for " + *result.by;
  if (result.rule) cause = "by rule " + *result.rule;
  callbacks_.report(
      container_, "Killed",
      absl::StrCat("Picket killed it ", cause, ". Its trail is ", container_.SandboxId(), "."));
}

void BoundContainer::Release(EndReason reason) {
  // What a rule has begun is not undone by the rule's going.
  if (IsStopping() && Reconcile()) return;
  if (trace_) trace_->CatchUp();
  trace_.reset();
  End({.reason = reason});
  // Last, since its trail can freeze it until then.
  SandboxController& controller = sandbox_->controller();
  for (const FreezeReason own : {FreezeReason::kRule, FreezeReason::kTrail}) {
    if (controller.freezer().Has(own)) controller.Thaw(own).IgnoreError();
  }
}

void BoundContainer::Kill(RunResult why) {
  sandbox_->controller().Kill(std::move(why));
  ReconcileSoon();
}

absl::Status BoundContainer::Resume(const std::string& by) {
  RETURN_IF_ERROR(sandbox_->Resume(by));
  Flush();
  const absl::Status thawed = sandbox_->controller().Resume();
  // If only its trail held it, it has been running since above, and may have ended already.
  return IsPopulated(container_.cgroup) ? thawed : absl::OkStatus();
}

void BoundContainer::OnNotice(const AgentNotice& notice) {
  if (std::holds_alternative<StateNotice>(notice)) ReconcileSoon();
  if (const auto* violation = std::get_if<ViolationNotice>(&notice))
    callbacks_.report(container_, !violation->happened || violation->killed ? "Denied" : "Alert",
                      absl::StrCat("Rule ", violation->id, ": ", violation->action));
}

void BoundContainer::ReportFreeze(const std::string& cause) const {
  callbacks_.report(container_, "Frozen",
                    absl::StrCat("Picket froze it", cause,
                                 ". To thaw it, run in the node's agent: picket resume ",
                                 container_.SandboxId()));
}

void BoundContainer::Flush() {
  if (const std::optional<NoRoomNotice> frozen = sandbox_->FlushOrFreeze())
    ReportFreeze(", " +
                 frozen->cause.value_or("since its trail cannot be written: " + frozen->error));
  const bool exits = sandbox_->recorder().main_status() && !std::exchange(exiting_, true);
  if (exits || sandbox_->IsPieceFull()) ReconcileSoon();
}

void BoundContainer::ReconcileSoon(absl::Duration delay) const {
  callbacks_.reconcile(container_.SandboxId(), delay);
}

}  // namespace picket
