// Finds the file rules that mounts can express, for hosts without LSM hooks.

#ifndef PICKET_SANDBOX_LAUNCHER_FENCE_PLAN_H_
#define PICKET_SANDBOX_LAUNCHER_FENCE_PLAN_H_

#include <vector>

#include "sandbox-launcher/view.h"

namespace picket {

// Notes in each rule what the fences prevent.
std::vector<Fence> PlanFences(const std::vector<ViewMount>& mounts, const Anchors& anchors,
                              Policy& policy);

// Adds a rule against changing the policy's own files, where the view has fenced them. With LSM
// hooks it holds even in the moment after the host has removed such a fence.
void AddPolicyFileRule(const View& view, Policy& policy);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_FENCE_PLAN_H_
