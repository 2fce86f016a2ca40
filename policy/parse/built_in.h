// The policies of rules/, compiled into the program.
#ifndef PICKET_POLICY_PARSE_BUILT_IN_H_
#define PICKET_POLICY_PARSE_BUILT_IN_H_

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace picket {

struct BuiltInPolicy {
  absl::string_view name;  // as in `extends`, with "picket:"
  absl::string_view text;
};

absl::Span<const BuiltInPolicy> BuiltInPolicies();

// The name of the built-in policy that an earlier release printed as this text, or nothing.
absl::string_view NameOfEarlierBuiltIn(absl::string_view text);

}  // namespace picket

#endif  // PICKET_POLICY_PARSE_BUILT_IN_H_
