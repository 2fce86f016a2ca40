// Sigma rules for Linux as alert rules.
#ifndef PICKET_POLICY_SIGMA_IMPORT_H_
#define PICKET_POLICY_SIGMA_IMPORT_H_

#include <absl/status/statusor.h>

#include <set>
#include <string>

#include "base/json.h"
#include "base/status.h"

namespace picket {

// Returns an entry of `rules` that is known to load, with an ID that is not among `taken`.
absl::StatusOr<Json> ImportSigmaRule(const std::string& file, std::set<std::string>& taken);

}  // namespace picket

#endif  // PICKET_POLICY_SIGMA_IMPORT_H_
