#include "agent/api/reservation.h"

#include <absl/strings/escaping.h>

#include <array>
#include <cstdlib>

#include "policy/describe.h"

namespace picket {

std::string NewRunToken() {
  std::array<char, 6> bytes{};
  arc4random_buf(bytes.data(), bytes.size());
  return absl::BytesToHexString({bytes.data(), bytes.size()});
}

std::vector<RuleSummary> SummarizeRules(const std::vector<Rule>& rules) {
  std::vector<RuleSummary> summaries;
  summaries.reserve(rules.size());
  for (const Rule& rule : rules)
    summaries.push_back(
        {rule.id, NameIn(kActionNames, rule.action), NameIn(kModeNames, rule.mode)});
  return summaries;
}

void DescribePolicy(const Policy& policy, StartRecord& start) {
  start.tier = NameIn(kTierNames, policy.tier);
  start.sensor = NameIn(kSensorNames, policy.hooks);
  start.picket = PICKET_VERSION;
  start.policy = Describe(policy);
  start.detail = NameIn(kTrailDetailNames, policy.trail_detail.value_or(TrailDetail::kLean));
  start.strengths = DescribeStrengths(policy);
}

}  // namespace picket
