#include "sandbox-launcher/supervisor/freeze_monitor.h"

#include <utility>

namespace picket {

// The user is told when the agent echoes the report.
void FreezeMonitor::OnFrozenByRule(size_t rule, SnapshotRecord snapshot) {
  job_.SetAwaitsUser(true);
  by_rule_ = {.rule = policy_.rules.at(rule).id, .snapshot = std::move(snapshot)};
  agent_.Send(*by_rule_);
}

void FreezeMonitor::OnNoRoom(const NoRoomNotice& notice) {
  if (controller_.result()) return;
  job_.SetAwaitsUser(true);
  reporter_.Frozen(notice.cause.value_or(
      absl::StrCat("since its trail cannot be written (", notice.error, ")")));
}

void FreezeMonitor::Thaw(FreezeReason reason) {
  if (const absl::Status thawed = controller_.Thaw(reason); !thawed.ok())
    return controller_.Kill(RunResult::Failure(thawed.message()));
  if (controller_.frozen_by()) return;
  if (!controller_.freezer().IsFrozen()) {
    reporter_.TellEveryone("resumed");
    job_.SetAwaitsUser(false);
  }
  on_thawed_();
}

void FreezeMonitor::OnResume() {
  if (controller_.result()) return;
  by_rule_.reset();
  by_fence_.reset();
  by_owner_.reset();
  // A failure shows in the last call too.
  controller_.Thaw(FreezeReason::kOwner).IgnoreError();
  controller_.Resume().IgnoreError();
  Thaw(FreezeReason::kFence);
}

void FreezeMonitor::OnNewAgent() {
  if (by_rule_) agent_.Send(*by_rule_);
  if (by_fence_) agent_.Send(*by_fence_);
  if (by_owner_) agent_.Send(*by_owner_);
  if (controller_.freezer().Has(FreezeReason::kNoAgent) && !controller_.result())
    Thaw(FreezeReason::kNoAgent);
}

absl::Status FreezeMonitor::FreezeForOwner(const std::string& by) {
  if (controller_.freezer().IsFrozen()) return Error("it is frozen already");
  RETURN_IF_ERROR(controller_.Freeze(FreezeReason::kOwner));
  job_.SetAwaitsUser(true);
  by_owner_ = {.error = by + " froze it"};
  agent_.Send(*by_owner_);
  agent_.Sync();
  reporter_.Frozen("by " + by);
  return absl::OkStatus();
}

absl::Status FreezeMonitor::ThawForOwner() {
  if (!by_owner_ || by_rule_ || by_fence_)
    return Error("it was not frozen from here; next: picket resume ", reporter_.sandbox());
  by_owner_.reset();
  agent_.Send(ThawedReport{});
  Thaw(FreezeReason::kOwner);
  return absl::OkStatus();
}

void FreezeMonitor::OnFenceRemoved() {
  fence_was_removed_ = true;
  FreezeIfFenceWasPassed();
}

void FreezeMonitor::OnFenceLost(const std::string& why) {
  job_.SetAwaitsUser(true);
  by_fence_ = {.error = why};
  agent_.Send(*by_fence_);
  // So that `resume` works by the time that the user reads of it.
  agent_.Sync();
  reporter_.Frozen("until it is protected again: " + why);
}

void FreezeMonitor::OnFenceRestored() {
  by_fence_.reset();
  if (!by_owner_) agent_.Send(ThawedReport{});
  Thaw(FreezeReason::kFence);
}

void FreezeMonitor::NoteViolation(const ViolationNotice& notice) {
  const uint32_t fenced =
      notice.rule < policy_.rules.size() ? policy_.rules[notice.rule].fenced : 0;
  // A decoy opens, so a read happens even with its fence in place.
  if (notice.happened && fenced != 0 && (fenced & PK_READ) == 0) passed_rule_ = notice.rule;
}

void FreezeMonitor::FreezeIfFenceWasPassed() {
  if (!fence_was_removed_ || !passed_rule_) return;
  const size_t rule = *std::exchange(passed_rule_, std::nullopt);
  reporter_.Tell(absl::StrCat("the workload changed a path of rule ", policy_.rules.at(rule).id,
                              " just as the host replaced it; check that file"));
  controller_.FreezeByRule(rule);
}

}  // namespace picket
