// Reads `egress` and the flags that add to it.
#ifndef PICKET_POLICY_PARSE_EGRESS_H_
#define PICKET_POLICY_PARSE_EGRESS_H_

#include "policy/model.h"
#include "policy/parse/values.h"

namespace picket {

inline constexpr size_t kMaxEgressEntries = 4096;

absl::Status ParseEgress(const Yaml& node, ValueReader& values, Policy& policy);

// Adds an entry to the policy's egress: HOST, *.DOMAIN, ADDRESS or CIDR, each with an optional
// :PORT.
absl::Status AddEgress(const Value& value, Policy& policy);

absl::Status AddHostPort(const Value& value, Policy& policy);

// Returns a host name, which may have stars, in its canonical form.
absl::StatusOr<std::string> ReadHostPattern(const Value& value);

// Replaces `${model}` in the hosts of rules. Call it once every file is merged.
void ExpandModelHosts(Policy& policy);

}  // namespace picket

#endif  // PICKET_POLICY_PARSE_EGRESS_H_
