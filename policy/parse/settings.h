// The parts of a policy that are not rules. Flags go through the same code as keys.
#ifndef PICKET_POLICY_PARSE_SETTINGS_H_
#define PICKET_POLICY_PARSE_SETTINGS_H_

#include <string>

#include "base/status.h"
#include "policy/model.h"
#include "policy/parse/yaml.h"

namespace picket {

// Each adds to, or replaces, what `policy` holds. `folder` is where relative paths start.
absl::Status ParseSandbox(const Yaml& node, const std::string& folder, Policy& policy);
absl::Status ParseTrail(const Yaml& node, bool of_node, Policy& policy);
absl::Status ParseLimits(const Yaml& node, Limits& limits);

absl::Status SetLimit(absl::string_view name, const Value& value, Limits& limits);
absl::Status SetAskTimeout(const Value& value, Policy& policy);
absl::Status SetTier(const Value& value, Policy& policy);
// Sets the threat level, and picks the tier for it.
absl::Status SetThreat(const Value& value, Policy& policy);
// Sets the image. A path that exists, relative to `folder`, is made absolute.
absl::Status SetImage(const Value& value, const std::string& folder, Policy& policy);
// Fails where the tier is weaker than the threat needs, or a setting does not go with either.
absl::Status CheckTier(const Policy& policy);
absl::Status SetWorkspaceMode(const Value& value, Policy& policy);
// Adds a mount, given as PATH, PATH:ro or PATH:rw.
absl::Status AddMount(const Value& value, const std::string& folder, Policy& policy);
// Adds an environment variable, given as NAME or NAME=VALUE.
absl::Status AddEnv(const Value& value, Policy& policy);

// With `policy.root`, drops the built-in rules on mounts, namespaces and accounts, which a workload
// that runs as root is meant to use.
void DropRulesAgainstRoot(Policy& policy);

}  // namespace picket

#endif  // PICKET_POLICY_PARSE_SETTINGS_H_
