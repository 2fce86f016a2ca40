// Reads policy files and what they extend, and merges them over the baseline.
#ifndef PICKET_POLICY_PARSE_LOAD_H_
#define PICKET_POLICY_PARSE_LOAD_H_

#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "policy/model.h"
#include "policy/parse/resource.h"

namespace picket {

inline constexpr size_t kMaxPolicyFiles = 64;
inline constexpr size_t kMaxRules = 16384;

// Each source is "picket:NAME", or the path of a policy or of a resource's manifest. `mode`, where
// given, replaces each file's own.
absl::StatusOr<Policy> LoadPolicy(const std::vector<std::string>& sources,
                                  std::optional<Mode> mode = std::nullopt);

absl::StatusOr<Policy> LoadPolicyResource(const PolicyResource& resource);

// The `policy` of the agent's configuration: a source, a list of them, or a policy written out.
// It has the baseline only if it extends it.
absl::StatusOr<Policy> LoadNodePolicy(const Yaml& setting);

}  // namespace picket

#endif  // PICKET_POLICY_PARSE_LOAD_H_
