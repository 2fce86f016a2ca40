// How much a rule can really do, with the hooks that are in use.
#ifndef PICKET_POLICY_COMPILE_STRENGTH_H_
#define PICKET_POLICY_COMPILE_STRENGTH_H_

#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "policy/model.h"

namespace picket {

struct RuleStrength {
  // The strength for each access, protocol or kind, in a fixed order.
  std::vector<std::pair<std::string, Strength>> parts;

  Strength weakest() const;
  // Returns text such as "stopped", or "stopped (read), detected (write, create)".
  std::string ToString() const;
};

RuleStrength StrengthOf(const Rule& rule, const Policy& policy);

// Fails where a rule is unsupported, or weaker than its `require`. Otherwise returns warnings for
// the author.
absl::StatusOr<std::vector<std::string>> CheckStrengths(const Policy& policy);

// Whether the rule's `match`, or one of its exceptions, tests that field.
bool TestsField(const Rule& rule, Field field);

// As StrengthOf, but no more than detected for a rule that blocks nothing.
RuleStrength EffectOf(const Rule& rule, const Policy& policy);

// Warns of the built-in packs' rules that do less here than they say. A run does not, since nobody
// can mend them.
std::vector<std::string> FindWeakPackRules(const Policy& policy);

}  // namespace picket

#endif  // PICKET_POLICY_COMPILE_STRENGTH_H_
