#include "policy/parse/restore.h"

#include <algorithm>
#include <string>
#include <vector>

#include "policy/parse/keys.h"
#include "policy/parse/rule.h"

namespace picket {

namespace {

// Converts JSON to a YAML node. The limits on a document's size were checked when the policy was
// first read.
Yaml::Ptr AsNode(const Json& value, const Location& where, size_t depth = 0) {
  auto node = std::make_shared<Yaml>(Yaml{.where = where});
  if (value.is_null() || depth > 4 * kMaxYamlDepth) return node;
  node->type = value.is_object() ? Yaml::Type::kMap
                                 : (value.is_array() ? Yaml::Type::kList : Yaml::Type::kText);
  if (node->is_text()) {
    node->text = value.is_string() ? value.get<std::string>() : value.dump();
    return node;
  }
  for (const auto& [key, item] : value.items()) {
    if (node->is_list()) {
      node->items.push_back(AsNode(item, where, depth + 1));
    } else {
      node->entries.emplace_back(AsNode(key, where), AsNode(item, where, depth + 1));
    }
  }
  return node;
}

std::vector<EgressEntry> RestoreEgress(const Json& entries, const Location& where) {
  std::vector<EgressEntry> egress;
  for (const Json& entry : entries)
    egress.push_back({TextOf(entry, "host", TextOf(entry, "sandbox")), TextOf(entry, "cidr"),
                      TextsOf(entry, "ports"), TextsOf(entry, "methods"), TextsOf(entry, "paths"),
                      FieldOf(entry, "model") == true, entry.contains("sandbox"), where,
                      FieldOf(entry, "mcp") == true});
  return egress;
}

}  // namespace

absl::StatusOr<Policy> RestorePolicy(const Json& described) {
  const Location where{std::make_shared<std::string>("the trail's policy")};
  if (!FieldOf(described, "rules").is_array()) return where.Error("it has no rules");
  Policy policy{.name = TextOf(described, "name"),
                .root = FieldOf(FieldOf(described, "sandbox"), "root") == true,
                .egress = RestoreEgress(FieldOf(described, "egress"), where)};
  if (TextOf(FieldOf(described, "sandbox"), "tier") == NameIn(kTierNames, TierName::kPod))
    policy.tier = TierName::kPod;
  if (TextOf(FieldOf(described, "sandbox"), "threat") == NameIn(kSeverityNames, Threat::kCritical))
    policy.threat = Threat::kCritical;
  policy.asks = FieldOf(FieldOf(described, "sandbox"), "ask") == true;
  const auto* detail =
      std::ranges::find(kModelDetailNames, TextOf(FieldOf(described, "trail"), "model"));
  if (detail != kModelDetailNames.end())
    policy.model_detail = static_cast<ModelDetail>(detail - kModelDetailNames.begin());
  if (const int64_t tokens = NumberOf(FieldOf(described, "limits"), "tokens"); tokens > 0)
    policy.limits.tokens = tokens;
  policy.has_egress = described.contains("egress");
  for (const Json& entries : FieldOf(described, "other_egress"))
    policy.other_egress.push_back(RestoreEgress(entries, where));
  if (described.contains("node_egress"))
    policy.node_egress = RestoreEgress(described["node_egress"], where);
  Lists none;
  size_t budget = SIZE_MAX;
  ValueReader values(none, budget);
  for (const Json& given : described["rules"]) {
    // Picket's own rules have IDs that no file may give.
    Json known = {{"id", "restored"}};
    for (const absl::string_view key : kRuleKeys) {
      if (const std::string name(key); name != "id" && given.contains(name))
        known[name] = given[name];
    }
    ASSIGN_OR_RETURN(Rule rule, ParseRule(*AsNode(known, where), Mode::kEnforce, values));
    rule.id = TextOf(given, "id");
    rule.of_node = FieldOf(given, "node") == true;
    rule.of_runtime = FieldOf(given, "runtime") == true;
    rule.in_user_space |= FieldOf(given, "user_space") == true;
    policy.rules.push_back(std::move(rule));
  }
  return policy;
}

}  // namespace picket
