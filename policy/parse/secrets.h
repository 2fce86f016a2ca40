// Reads `secrets`. Their values are no part of a policy.
#ifndef PICKET_POLICY_PARSE_SECRETS_H_
#define PICKET_POLICY_PARSE_SECRETS_H_

#include "policy/model.h"
#include "policy/parse/values.h"

namespace picket {

inline constexpr size_t kMaxSecrets = 64;

// Adds the `secrets` map to the policy. A relative file name starts from `folder`.
absl::Status ParseSecrets(const Yaml& node, const std::string& folder, ValueReader& values,
                          Policy& policy);

void WarnOfUnreachableSecrets(const Policy& policy, std::vector<std::string>& warnings);

}  // namespace picket

#endif  // PICKET_POLICY_PARSE_SECRETS_H_
