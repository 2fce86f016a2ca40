#include "agent/containers/bound_container.h"

#include <sys/stat.h>

#include <csignal>

#include "absl/cleanup/cleanup.h"
#include "agent/containers/engine_pause.h"
#include "agent/containers/existing_processes.h"
#include "agent/while_draining.h"
#include "base/files.h"
#include "base/text.h"
#include "control/cgroup_tree.h"
#include "control/snapshot.h"
#include "policy/compile/egress_rules.h"
#include "policy/compile/links.h"
#include "policy/compile/pod.h"
#include "policy/compile/strength.h"
#include "policy/describe.h"
#include "policy/evaluate/user_rules.h"
#include "policy/parse/restore.h"

namespace picket {

namespace {

// One that is stuck in the kernel longer finishes a single syscall, and stops on its way back.
constexpr absl::Duration kFreezePatience = absl::Seconds(1);

}  // namespace

BoundContainer::BoundContainer(Duties duties, Container container)
    : duties_(std::move(duties)), container_(std::move(container)) {
  node().metrics.AddContainers(coverage(), 1);
}

BoundContainer::~BoundContainer() {
  node().metrics.AddContainers(coverage(), -1);
  node().loop.Forget(cgroup_events_.get());
  if (sandbox_) duties_.post.by_cgroup.erase(sandbox_->cgroup_id());
}

Coverage BoundContainer::coverage() const {
  if (container_.under_gvisor) return Coverage::kTraced;
  return container_.late ? Coverage::kLate : Coverage::kFromStart;
}

absl::StatusOr<BoundContainer::CompiledPolicy> BoundContainer::Draft(
    const EffectivePolicy& mandate) const {
  CompiledPolicy terms{.policy = mandate.policy};
  Policy& policy = terms.policy;
  policy.hooks = node().sensor.objects().hooks();
  if (container_.under_gvisor) {
    RETURN_IF_ERROR(AdaptToGvisorPod(policy));
  } else {
    RETURN_IF_ERROR(ResolveLinks(policy, container_.anchors, container_.Root()));
  }
  const std::vector<Rule> rules = RulesInForce(policy);
  ASSIGN_OR_RETURN(terms.tables, Compile(rules));
  RETURN_IF_ERROR(UserRules::Create(policy.rules, container_.anchors).status());
  // gVisor's own processes are judged by no rule.
  ASSIGN_OR_RETURN(const Tables none, Compile({}));

  Json start = container_.Describe();
  start.update({{"sensor", NameIn(kSensorNames, policy.hooks)},
                {"picket", PICKET_VERSION},
                {"mandate", mandate.hash},
                {"policy", Describe(policy)},
                {"strengths", DescribeStrengths(policy)}});
  if (!duties_.host.empty()) start["host"] = duties_.host;
  terms.request = {
      {"sandbox", container_.SandboxId()},
      {"attached", true},
      {"cgroups", Json::array({container_.cgroup})},
      {"marks", terms.tables.marks},
      {"tables", Json::binary(container_.under_gvisor ? none.bytes : terms.tables.bytes)}};
  terms.request["start"] = std::move(start);
  terms.request["rules"] = DescribeActions(rules);
  return terms;
}

absl::StatusOr<std::unique_ptr<BoundContainer>> BoundContainer::Bind(Duties duties,
                                                                     Container container,
                                                                     const EffectivePolicy& mandate,
                                                                     Fd stream) {
  std::unique_ptr<BoundContainer> guard(
      new BoundContainer(std::move(duties), std::move(container)));
  guard->mandate_ = mandate.hash;
  ASSIGN_OR_RETURN(CompiledPolicy terms, guard->Draft(mandate));
  terms.request["run"] = NewRunToken();
  ASSIGN_OR_RETURN(guard->sandbox_, WatchedSandbox::Reserve(guard->node(), std::move(terms.request),
                                                            0, guard->duties_.notify));
  absl::Status armed =
      guard->WhileFrozen([&] { return guard->Arm(std::move(terms), std::move(stream)); });
  guard->container_.root_before_start.clear();
  if (!armed.ok()) {
    guard->End({{"reason", "supervisor"}, {"error", std::string(armed.message())}});
    return armed;
  }
  guard->Flush();
  if (guard->container_.privileged)
    guard->duties_.report(guard->container_, "Privileged",
                          "It has CAP_SYS_ADMIN, with which it could get out of Picket's sight.");
  return guard;
}

absl::Status BoundContainer::Arm(CompiledPolicy terms, Fd stream) {
  RETURN_IF_ERROR(sandbox_
                      ->Arm({{"runtime", container_.under_gvisor},
                             {"awaits_start", !container_.late && !container_.under_gvisor}})
                      .status());
  duties_.post.by_cgroup[sandbox_->cgroup_id()] = sandbox_.get();
  sandbox_->binding().state().freeze_reasons = freeze_reasons_;
  if (container_.late) {
    sandbox_->binding().state().changing = 1;
    sandbox_->recorder().AddUncountedGap(LossStage::kDiscovery,
                                         "the container ran before it was bound", sandbox_->Mono());
    RETURN_IF_ERROR(Settle(std::move(terms.tables)));
  }
  RETURN_IF_ERROR(StartHelpers(terms.policy, std::move(stream)));
  return WatchEnd();
}

std::unique_ptr<BoundContainer> BoundContainer::Inherit(Duties duties,
                                                        std::unique_ptr<WatchedSandbox> sandbox) {
  const Json start = FieldOf(sandbox->RecallRequest().value_or(Json()), "start");
  Container container = Container::Recall(start);
  container.cgroup = sandbox->entry().cgroups[0];
  if (container.id.empty()) container.id = sandbox->entry().sandbox;
  std::unique_ptr<BoundContainer> guard(
      new BoundContainer(std::move(duties), std::move(container)));
  guard->sandbox_ = std::move(sandbox);
  guard->mandate_ = TextOf(start, "mandate");
  guard->ReviewSoon();
  // The last agent died as it was binding it.
  if (!guard->is_bound() && guard->container_.late)
    guard->freezer().Thaw(FreezeReason::kPolicyChange).IgnoreError();
  if (!guard->WatchEnd().ok()) return guard;

  // An older agent kept no reasons.
  if (!guard->sandbox_->entry().frozen.empty() && !guard->freezer().IsFrozen())
    guard->freezer().Freeze(FreezeReason::kRule).IgnoreError();

  // The last agent died half-way through a change, which must be made again.
  if (std::exchange(guard->sandbox_->binding().state().changing, 0) != 0) {
    guard->mandate_.clear();
    guard->freezer().Thaw(FreezeReason::kPolicyChange).IgnoreError();
  }
  if (const absl::Status equipped = guard->RestartHelpers(); !equipped.ok())
    guard->Kill({{"reason", "supervisor"}, {"error", std::string(equipped.message())}});
  return guard;
}

// Fails where the cgroup is no longer the one that was bound.
absl::Status BoundContainer::WatchEnd() {
  struct stat info{};
  if (stat(container_.cgroup.c_str(), &info) != 0 || info.st_ino != sandbox_->cgroup_id())
    return Error("the container has ended");
  ASSIGN_OR_RETURN(cgroup_events_, Open(container_.cgroup + "/cgroup.events", O_RDONLY));
  return node().loop.Watch(cgroup_events_.get(), [this] { ReviewSoon(); }, EPOLLPRI | EPOLLET);
}

Freezer BoundContainer::freezer() {
  return is_bound() ? sandbox_->freezer() : Freezer(container_.cgroup, freeze_reasons_);
}

absl::Status BoundContainer::FreezeFor(FreezeReason reason) {
  RETURN_IF_ERROR(FreezeContainer(freezer(), container_.cgroup, reason));
  return WhileDraining(
      node(), [this] { return AwaitCgroupEvent(container_.cgroup, "frozen", 1, kFreezePatience); });
}

absl::Status BoundContainer::WhileFrozen(const std::function<absl::Status()>& work) {
  const bool freezes = container_.root_before_start.empty() && !container_.under_gvisor;
  if (is_bound()) sandbox_->binding().state().changing = freezes ? 1 : 0;
  if (freezes) FreezeFor(FreezeReason::kPolicyChange).IgnoreError();
  absl::Status worked = work();
  if (freezes) worked.Update(freezer().Thaw(FreezeReason::kPolicyChange));
  if (is_bound()) sandbox_->binding().state().changing = 0;
  return worked;
}

absl::Status BoundContainer::Settle(Tables tables) {
  if (container_.under_gvisor) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto evaluator, Evaluator::Create(std::move(tables), container_.anchors));
  return AdoptExistingProcesses(*sandbox_, *evaluator);
}

absl::Status BoundContainer::StartHelpers(const Policy& policy, Fd stream) {
  if (container_.under_gvisor) {
    trace_.reset();
    ASSIGN_OR_RETURN(trace_, PodTrace::Create(node(), *sandbox_, container_, policy,
                                              std::move(stream), [this] { ReviewSoon(); }));
    return absl::OkStatus();
  }
  pk_sandbox& state = sandbox_->binding().state();
  state.plain_sockets_only = RestrictsEgress(policy) ? 1 : 0;
  // One that it has stays, since the workload may hold stand-in addresses.
  if (!NeedsGateway(policy) && state.gateway_port == 0) return absl::OkStatus();
  if (!gateway_) {
    gateway_ = std::make_unique<PodGateway>(node(), *sandbox_, container_, [this] {
      gateway_died_ = true;
      ReviewSoon(absl::Seconds(1));
    });
  }
  return gateway_->Serve(policy);
}

absl::Status BoundContainer::RestartHelpers() {
  if (!IsPopulated(container_.cgroup) && !container_.under_gvisor) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Json request, sandbox_->RecallRequest());
  ASSIGN_OR_RETURN(const Policy policy, RestorePolicy(FieldOf(request["start"], "policy")));
  return StartHelpers(policy);
}

absl::Status BoundContainer::Follow(const EffectivePolicy& mandate) {
  // A container that is being stopped keeps the rule that stopped it, until it is resumed.
  if (mandate.hash == mandate_ || !cgroup_events_.valid() ||
      sandbox_->binding().state().state != PK_RUNNING)
    return absl::OkStatus();
  ASSIGN_OR_RETURN(CompiledPolicy terms, Draft(mandate));
  ASSIGN_OR_RETURN(const Json earlier, sandbox_->RecallRequest());
  terms.request["run"] = earlier["run"];
  return WhileFrozen([&]() -> absl::Status {
    if (trace_) trace_->CatchUp();
    const uint64_t generation = sandbox_->binding().state().binding.generation;
    absl::Status changed = sandbox_->Continue(std::move(terms.request), "policy");
    if (generation == sandbox_->binding().state().binding.generation) return changed;
    mandate_ = mandate.hash;
    changed.Update(Settle(std::move(terms.tables)));
    changed.Update(StartHelpers(terms.policy));
    // It would go on under half a policy.
    if (!changed.ok()) Kill({{"reason", "supervisor"}, {"error", std::string(changed.message())}});
    Flush();
    return absl::OkStatus();
  });
}

bool BoundContainer::IsStopping() const {
  if (!cgroup_events_.valid()) return false;
  const uint32_t state = sandbox_->binding().state().state;
  return state == PK_KILLING ||
         (state == PK_FREEZING && !sandbox_->entry().frozen.contains(kFrozenByRule));
}

bool BoundContainer::Review() {
  if (cgroup_events_.valid() && IsPopulated(container_.cgroup)) {
    FollowEngineThaw(freezer(), container_.cgroup);
    if (IsStopping() && sandbox_->binding().state().state == PK_KILLING) {
      sandbox_->Kill();
    } else if (IsStopping()) {
      Freeze();
    }
    // A runtime may remove the cgroup before the kernel has said that it is empty.
    if (exiting_ || IsStopping()) ReviewSoon(absl::Milliseconds(100));
    if (std::exchange(gateway_died_, false) && !RestartHelpers().ok()) {
      gateway_died_ = true;
      ReviewSoon(absl::Seconds(5));
    }
    sandbox_->RotateIfFull();
    Flush();
    return false;
  }
  Json end = {{"reason", "exited"}};
  if (!is_bound()) end = {{"reason", "supervisor"}, {"error", "the sensor no longer had it"}};
  if (is_bound() && sandbox_->binding().state().state == PK_KILLING) {
    const uint32_t rule = sandbox_->binding().state().kill_rule;
    const std::string failure = trace_ ? trace_->failure() : "";
    end = {{"status", 137},
           {"reason", "supervisor"},
           {"error", failure.empty() ? "the sensor ran out of room to judge an event" : failure}};
    if (rule != 0)
      end = {{"status", 137}, {"reason", "rule"}, {"rule", sandbox_->recorder().RuleId(rule - 1)}};
    if (!cause_.is_null()) end = cause_;
  }
  End(std::move(end));
  return true;
}

void BoundContainer::Freeze() {
  const pk_sandbox& state = sandbox_->binding().state();
  const std::string rule = sandbox_->recorder().RuleId(state.freeze_rule - 1);
  if (const absl::Status frozen = FreezeFor(FreezeReason::kRule); !frozen.ok())
    return Kill({{"reason", "rule"}, {"rule", rule}, {"error", std::string(frozen.message())}});
  node().sensor.Drain();
  sandbox_->NoteFrozen({{"rule", rule},
                        {"snapshot", trace_ ? trace_->Snapshot()
                                            : TakeSnapshot(MembersOf(container_.cgroup), false)}});
  if (!trace_) ReleaseHeldProcess(container_.cgroup, state);
  Flush();
  duties_.report(container_, "Frozen",
                 absl::StrCat("Picket froze it by rule ", rule,
                              ". To thaw it, run in the node's agent: picket resume ",
                              container_.SandboxId()));
}

void BoundContainer::End(Json end) {
  if (trace_) trace_->Finish();
  if (gateway_) gateway_->Finish();
  HelperProcess(node(), container_).Stop();
  if (is_bound()) sandbox_->binding().Withdraw(cgroup_events_.valid() ? container_.cgroup : "");
  node().sensor.Drain();
  end = sandbox_->Finish(std::move(end));
  duties_.post.on_trail_ended();
  if (NumberOf(end, "status") != 137 || TextOf(end, "reason") == "exited") return;
  const std::string cause =
      end.contains("rule")
          ? "by rule " + TextOf(end, "rule")
          : (end.contains("by") ? "for " + TextOf(end, "by") : "because " + TextOf(end, "error"));
  duties_.report(
      container_, "Killed",
      absl::StrCat("Picket killed it ", cause, ". Its trail is ", container_.SandboxId(), "."));
}

void BoundContainer::Release(const std::string& reason) {
  // What a rule has begun is not undone by the rule's going.
  if (IsStopping() && Review()) return;
  if (trace_) trace_->CatchUp();
  trace_.reset();
  End({{"reason", reason}});
  // Last, since its trail can freeze it until then.
  for (const FreezeReason own : {FreezeReason::kRule, FreezeReason::kTrail}) {
    if (freezer().Has(own)) freezer().Thaw(own).IgnoreError();
  }
}

void BoundContainer::Kill(Json why) {
  if (cause_.is_null()) (cause_ = std::move(why))["status"] = 137;
  sandbox_->Kill();
  ReviewSoon();
}

absl::Status BoundContainer::Resume(const std::string& by) {
  RETURN_IF_ERROR(sandbox_->Resume(by));
  Flush();
  return freezer().Thaw(FreezeReason::kRule);
}

void BoundContainer::Notice(const Json& notice) {
  if (TextOf(notice, "op") == "state") ReviewSoon();
  if (TextOf(notice, "op") != "violation") return;
  const bool blocked = FieldOf(notice, "happened") != true || FieldOf(notice, "killed") == true;
  duties_.report(container_, blocked ? "Denied" : "Alert",
                 absl::StrCat("Rule ", TextOf(notice, "id"), ": ", TextOf(notice, "action")));
}

void BoundContainer::Flush() {
  if (const std::optional<Json> held = sandbox_->FlushOrHold())
    duties_.report(
        container_, "Frozen",
        absl::StrCat(
            "Picket froze it, ",
            TextOf(*held, "cause", "since its trail cannot be written: " + TextOf(*held, "error")),
            ". To thaw it, run in the node's agent: picket resume ", container_.SandboxId()));
  const bool exits = sandbox_->recorder().main_status() && !std::exchange(exiting_, true);
  if (exits || sandbox_->IsPieceFull()) ReviewSoon();
}

void BoundContainer::ReviewSoon(absl::Duration delay) const {
  duties_.review(container_.SandboxId(), delay);
}

}  // namespace picket
