#include "agent/api/reservation.h"

#include <absl/strings/escaping.h>

#include <array>
#include <cstdlib>

namespace picket {

std::string NewRunToken() {
  std::array<char, 6> bytes{};
  arc4random_buf(bytes.data(), bytes.size());
  return absl::BytesToHexString({bytes.data(), bytes.size()});
}

Json DescribeActions(const std::vector<Rule>& rules) {
  Json actions = Json::array();
  for (const Rule& rule : rules)
    actions.push_back({{"id", rule.id},
                       {"action", NameIn(kActionNames, rule.action)},
                       {"mode", NameIn(kModeNames, rule.mode)}});
  return actions;
}

}  // namespace picket
