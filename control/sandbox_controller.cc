#include "control/sandbox_controller.h"

#include <utility>

#include "control/cgroup_tree.h"

namespace picket {

void SandboxController::Attach(pk_sandbox& state, Sensor::Binding* binding) {
  if (reasons_ != 0) state.freeze_reasons = reasons_;
  state_ = &state;
  binding_ = binding;
}

void SandboxController::Kill(RunResult why) {
  const bool is_first = !result_;
  if (is_first) result_ = std::move(why);
  if (!parts_.kills_later) {
    if (binding_ != nullptr) binding_->MarkKilled();
    KillCgroup(parts_.cgroup).IgnoreError();
  }
  if (is_first) parts_.on_end();
}

void SandboxController::ForgetPlainExit() {
  if (result_ && result_->exited() && !result_->error) result_.reset();
}

void SandboxController::KillByRule(size_t rule) {
  ForgetPlainExit();
  if (binding_ != nullptr) binding_->MarkKilled(rule);
  Kill(RunResult::ByRule(parts_.rule_id(rule)));
}

void SandboxController::KillByLateLimit(const std::string& limit) {
  ForgetPlainExit();
  Kill(RunResult::ByLimit(limit));
}

// If the engine has thawed the cgroup, its pause is over, and Picket's own reasons apply again.
void SandboxController::FollowEngine() {
  if (parts_.has_engine && freezer().IsFrozen() &&
      ReadCounter(parts_.cgroup + "/cgroup.freeze") == 0)
    Thaw(FreezeReason::kEngine).IgnoreError();
}

absl::Status SandboxController::Freeze(FreezeReason reason) {
  FollowEngine();
  if (parts_.has_engine && !freezer().IsFrozen() &&
      ReadCounter(parts_.cgroup + "/cgroup.freeze") == 1)
    RETURN_IF_ERROR(freezer().Freeze(FreezeReason::kEngine));
  return freezer().Freeze(reason);
}

absl::Status SandboxController::AwaitFrozen() const {
  if (parts_.await_frozen) return parts_.await_frozen();
  return AwaitCgroupEvent(parts_.cgroup, "frozen", 1, absl::Seconds(10));
}

void SandboxController::FreezeByRule(size_t rule) {
  if (frozen_by_ || result_) return;
  absl::Status frozen = Freeze(FreezeReason::kRule);
  if (frozen.ok()) frozen = AwaitFrozen();
  if (!frozen.ok()) {
    RunResult why = RunResult::ByRule(parts_.rule_id(rule));
    why.error = absl::StrCat("cannot freeze the sandbox: ", frozen.message());
    return Kill(std::move(why));
  }
  frozen_by_ = rule;
  SnapshotRecord snapshot = parts_.take_snapshot();
  if (state_->state == PK_FREEZING && state_->held_pid != 0)
    ReleaseHeldProcess(parts_.cgroup, *state_);
  parts_.on_frozen(rule, std::move(snapshot));
}

void SandboxController::BeginFreezeByRule(size_t rule) {
  if (binding_->MarkFreezing(rule)) Freeze(FreezeReason::kRule).IgnoreError();
}

void SandboxController::AdoptFreezeByRule() {
  if (state_->state == PK_FREEZING) frozen_by_ = state_->freeze_rule - 1;
  // An agent of an earlier release kept no reasons.
  if (!freezer().IsFrozen()) freezer().Freeze(FreezeReason::kRule).IgnoreError();
}

absl::Status SandboxController::Resume() {
  if (binding_ != nullptr) binding_->MarkResumed();
  frozen_by_.reset();
  return Thaw(FreezeReason::kRule);
}

bool SandboxController::IsStopping() const {
  return state_ != nullptr &&
         (state_->state == PK_KILLING || (state_->state == PK_FREEZING && !frozen_by_));
}

void SandboxController::FollowSensor() {
  FollowEngine();
  if (state_ == nullptr || (result_ && parts_.kills_later)) return;
  const volatile pk_sandbox& state = *state_;
  if (state.state == PK_FREEZING) FreezeByRule(state.freeze_rule - 1);
  if (state.state != PK_KILLING) return;
  if (state.kill_rule == 0) {
    parts_.find_other_cause();
  } else {
    ForgetPlainExit();
  }
  Kill(*SensorVerdict());
}

std::optional<RunResult> SandboxController::SensorVerdict() const {
  if (state_ == nullptr || state_->state != PK_KILLING) return std::nullopt;
  if (const uint32_t rule = state_->kill_rule; rule != 0)
    return RunResult::ByRule(parts_.rule_id(rule - 1));
  return RunResult::Failure(
      "the sensor ran out of room to judge an event, so the sandbox was ended");
}

}  // namespace picket
