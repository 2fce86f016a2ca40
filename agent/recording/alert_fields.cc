#include "agent/recording/alert_fields.h"

#include <algorithm>
#include <set>

#include "base/json_fields.h"
#include "policy/compile/egress_rules.h"
#include "policy/describe.h"

namespace picket {

AlertFields::AlertFields(const StartRecord& start) : context_({{"node", start.host.value_or("")}}) {
  if (start.caller) context_["caller"] = ToJson(*start.caller);
  context_["labels"] = ToJson(start.labels);
  const auto add = [this](const Json& rule) {
    const auto position = [&rule](const auto& names, const char* key) -> size_t {
      return (std::ranges::find(names, TextOf(rule, key)) - names.begin()) % names.size();
    };
    meanings_.emplace(TextOf(rule, "id"), Meaning{position(kActionNames, "action"),
                                                  position(kSeverityNames, "severity"),
                                                  TextOf(rule, "reason"), TextsOf(rule, "tags")});
  };
  for (const Json& rule : FieldOf(start.policy, "rules")) add(rule);
  // Picket's own rules, which a policy does not list.
  for (const Rule& rule : RulesInForce({.node_egress = std::vector<EgressEntry>()}))
    add(Describe(rule));
}

const Fields& AlertFields::Of(const std::vector<std::string>& rules) {
  if (rules == last_rules_ && !rules.empty()) return fields_;
  last_rules_ = rules;
  const Meaning unknown;
  const Meaning* strongest = nullptr;
  size_t severity = 0;
  std::set<std::string> tags;
  for (const std::string& id : rules) {
    for (auto [each, end] = meanings_.equal_range(id); each != end; ++each) {
      const Meaning& rule = each->second;
      if (rule.action == PK_RECORD) continue;
      if (strongest == nullptr ||
          std::tie(rule.action, rule.severity) > std::tie(strongest->action, strongest->severity))
        strongest = &rule;
      severity = std::max(severity, rule.severity);
      tags.insert(rule.tags.begin(), rule.tags.end());
    }
  }
  fields_.Clear();
  return fields_
      .AppendJson(
          {{"severity", NameIn(kSeverityNames, strongest != nullptr ? severity : unknown.severity)},
           {"reason", strongest != nullptr ? strongest->reason : unknown.reason},
           {"tags", tags}})
      .AppendJson(context_);
}

}  // namespace picket
