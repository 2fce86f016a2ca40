// Which set of hooks this kernel can enforce with.

#ifndef PICKET_SENSOR_HOOK_SET_H_
#define PICKET_SENSOR_HOOK_SET_H_

#include <optional>

#include "base/status.h"
#include "policy/model.h"

struct bpf_program;

namespace picket {

// Tries `hooks`, which are kLsm or kFmodRet, by provoking real denials: a kernel can refuse such
// programs, load them and never call them, or skip them now and then. A failure says what to do.
// Needs root.
absl::Status TryHooks(HookSet hooks);

// Before it is loaded: has an LSM program attach as `hooks` need, or not at all. Leaves others be.
absl::Status AdaptProgram(bpf_program* program, HookSet hooks);

// Fails where `wanted` does not work, or no set can.
absl::StatusOr<HookSet> ChooseHooks(std::optional<HookSet> wanted);

}  // namespace picket

#endif  // PICKET_SENSOR_HOOK_SET_H_
