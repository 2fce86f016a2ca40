// Finds the file rules that mounts can express, for hosts without LSM hooks.

#ifndef PICKET_SANDBOX_LAUNCHER_MOUNTS_FENCE_PLAN_H_
#define PICKET_SANDBOX_LAUNCHER_MOUNTS_FENCE_PLAN_H_

#include <vector>

#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

// Notes in each rule what the fences prevent.
std::vector<Fence> PlanFences(const std::vector<PlannedMount>& mounts, const Anchors& anchors,
                              Policy& policy);

// Adds a rule against changing the policy's own files, where the mount plan has fenced them. With
// LSM hooks it holds even in the moment after the host has removed such a fence.
void AddPolicyFileRule(const MountPlan& mount_plan, Policy& policy);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_MOUNTS_FENCE_PLAN_H_
