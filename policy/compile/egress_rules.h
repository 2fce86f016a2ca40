// Egress as rules, so that the kernel, the gateway and the trail treat it like any other.
#ifndef PICKET_POLICY_COMPILE_EGRESS_RULES_H_
#define PICKET_POLICY_COMPILE_EGRESS_RULES_H_

#include "policy/model.h"

namespace picket {

// The ID of the rule that enforces `egress`. It cannot clash, since a user's IDs have no colon.
inline constexpr const char* kEgressRule = "picket:egress";

inline constexpr const char* kAskRule = "picket:ask";
inline constexpr const char* kNodeEgressRule = "picket:node-egress";
inline constexpr const char* kBeyondNodeEgress =
    "the node's policy does not allow it, and no flag can";

// To a sandbox's own rules, a peer that connects to it is the host NAME.peer.invalid.
inline constexpr const char* kPeerDomain = ".peer.invalid";

// The gateway's own checks. Their rules come last, in this order.
enum class GatewayCheck {
  kNotApproved,  // only a policy that asks has this rule
  kInternalAddress,
  kNameMismatch,
  kBadRequest,
  kUnverifiedHost,
  kPlaceholder,
  kPlaceholderInData
};
inline constexpr size_t kGatewayChecks = 7;

// A placeholder in a body is often only a transcript that quotes it, and is worthless anyway.
constexpr pk_action ActionOf(GatewayCheck check) {
  return check == GatewayCheck::kPlaceholderInData ? PK_ALERT : PK_DENY;
}

// Returns the policy's own rules, then those of its egress, then one for each GatewayCheck. Their
// number, their marks and their conditions on programs do not depend on the egress.
std::vector<Rule> RulesInForce(const Policy& policy);

// Returns the rules that deny a look-up or a connection which the egress does not list. Where the
// policy asks, RulesInForce leaves those to the gateway, which finds them by these.
std::vector<Rule> UnlistedRules(const Policy& policy);

// Returns rules that tell, from a host and port alone, how closely the gateway must read a
// connection. The verdict is `deny` where nothing but HTTP may pass, and `alert` where some rule
// could match a request.
std::vector<Rule> InspectionRules(const Policy& policy);

// Returns the rules for a sensor that sees only a runtime such as gVisor. Each has the same index
// as in RulesInForce.
std::vector<Rule> RuntimeRules(const Policy& policy);

// Names a rule for a message, as in "(rule ID): its reason".
std::string Cite(const Rule& rule);

}  // namespace picket

#endif  // PICKET_POLICY_COMPILE_EGRESS_RULES_H_
