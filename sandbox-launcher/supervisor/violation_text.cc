#include "sandbox-launcher/supervisor/violation_text.h"

#include "absl/strings/str_cat.h"
#include "policy/compile/egress_rules.h"
#include "policy/evaluate/egress_advice.h"

namespace picket {

namespace {

constexpr absl::string_view kBeforeRemedy = " next time, or now: ";

// Of a rule that no policy file has: egress, or one of the gateway's own checks.
ViolationText DescribeOwnRule(const Policy& policy, const ViolationNotice& notice,
                              const std::string& sandbox) {
  const std::string start =
      absl::StrCat(notice.happened ? "alert: " : "denied ", notice.action, " ");
  if (notice.id != kEgressRule) {
    const std::string reason = notice.id == kNodeEgressRule ? kBeyondNodeEgress : notice.why;
    return {start + Cite({.id = notice.id, .reason = reason}), reason};
  }
  const EgressAdvice advice =
      AdviseOnEgress(policy, {static_cast<pk_kind>(notice.kind), notice.host, notice.port,
                              notice.protocol != "udp" && notice.protocol != "icmp"});
  if (advice.allow.empty()) return {start + advice.ToString(), advice.reason};
  const std::string remedy = absl::StrCat("picket allow ", sandbox, " ", advice.allow);
  return {absl::StrCat(start, advice.ToString(), kBeforeRemedy, remedy), advice.reason, remedy};
}

}  // namespace

ViolationText DescribeViolation(const Policy& policy, const ViolationNotice& notice,
                                const std::string& sandbox) {
  if (notice.rule >= policy.rules.size()) return DescribeOwnRule(policy, notice, sandbox);
  const Rule& rule = policy.rules[notice.rule];
  std::string verb = "denied ";
  if (rule.action == PK_ALERT) {
    verb = "alert: ";
  } else if (rule.mode == Mode::kAudit) {
    verb = absl::StrCat("audit: would ", NameIn(kActionNames, rule.action), ": ");
  } else if (notice.happened) {
    verb = "detected, too late to undo, ";
  }
  const bool only_the_process = notice.killed && rule.action != PK_KILL;
  return {absl::StrCat(verb, notice.action, only_the_process ? ", and killed the process " : " ",
                       Cite(rule)),
          rule.reason};
}

std::string ForAfterTheRun(std::string line) {
  const size_t at = line.rfind(absl::StrCat(kBeforeRemedy, "picket allow "));
  // A workload's text may hold those words too, but a bracket always follows that.
  if (at != std::string::npos && line.find(')', at) == std::string::npos) line.erase(at);
  return line;
}

}  // namespace picket
