// Sigma rules for Linux as alert rules.
#ifndef PICKET_POLICY_SIGMA_IMPORT_H_
#define PICKET_POLICY_SIGMA_IMPORT_H_

#include <absl/status/statusor.h>

#include <set>
#include <string>

#include "base/json.h"
#include "base/status.h"
#include "policy/model.h"

namespace picket {

// Returns an entry of `rules` that is known to load, with an ID that is not among `taken`.
absl::StatusOr<Json> ImportSigmaRule(const std::string& file, std::set<std::string>& taken);

inline constexpr Names<5> kSigmaLevelNames = {"informational", "low", "medium", "high", "critical"};

// The position among those of an imported rule's level.
size_t SigmaLevelOf(const Json& rule);

}  // namespace picket

#endif  // PICKET_POLICY_SIGMA_IMPORT_H_
