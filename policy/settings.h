// The parts of a policy that are not rules. Flags go through the same code as keys.
#ifndef PICKET_POLICY_SETTINGS_H_
#define PICKET_POLICY_SETTINGS_H_

#include <string>

#include "base/status.h"
#include "policy/model.h"
#include "policy/yaml.h"

namespace picket {

// Each adds to, or replaces, what `policy` holds. `folder` is where relative paths start.
absl::Status ParseSandbox(const Yaml& node, const std::string& folder, Policy& policy);
absl::Status ParseLimits(const Yaml& node, Limits& limits);

absl::Status SetLimit(absl::string_view name, const Value& value, Limits& limits);
absl::Status SetTier(const Value& value, Policy& policy);
absl::Status SetWorkspaceMode(const Value& value, Policy& policy);
// PATH, PATH:ro or PATH:rw.
absl::Status AddMount(const Value& value, const std::string& folder, Policy& policy);
// NAME or NAME=VALUE.
absl::Status AddEnv(const Value& value, Policy& policy);

}  // namespace picket

#endif  // PICKET_POLICY_SETTINGS_H_
