// Which set of hooks this kernel can enforce with.

#ifndef PICKET_SENSOR_HOOK_SET_H_
#define PICKET_SENSOR_HOOK_SET_H_

#include <optional>

#include "base/status.h"
#include "policy/model.h"

namespace picket {

// Provokes a real denial: a kernel can list `bpf` among its LSMs and still refuse such programs, or
// load them and never call them. A failure says what to do. Needs root.
absl::Status TryLsm();

// Fails where `wanted` does not work, or neither set can.
absl::StatusOr<HookSet> ChooseHooks(std::optional<HookSet> wanted);

}  // namespace picket

#endif  // PICKET_SENSOR_HOOK_SET_H_
