#include "policy/compile/floor.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <set>

namespace picket {

std::vector<std::string> ApplyFloor(const Policy& node, Policy& policy) {
  // Where both have a built-in rule, the node's copy is the one that cannot be loosened.
  std::set<std::string> built_in;
  for (const Rule& rule : node.rules) {
    if (rule.built_in && rule.blocks() && rule.match.Find(Field::kMarked) == nullptr)
      built_in.insert(rule.id);
  }
  std::erase_if(policy.rules, [&built_in](const Rule& rule) {
    return rule.built_in && built_in.contains(rule.id);
  });
  policy.rules.insert(policy.rules.end(), node.rules.begin(), node.rules.end());
  policy.node_egress = node.node_egress;
  policy.model_detail = std::max(policy.model_detail, node.model_detail);
  std::vector<std::string> warnings = LowerLimits(node.limits, "the node's policy", policy.limits);
  if (node.trail_detail &&
      std::exchange(policy.trail_detail, node.trail_detail) == TrailDetail::kLean)
    warnings.emplace_back("the node's policy requires a trail in full detail");
  return warnings;
}

std::vector<std::string> LowerLimits(const Limits& ceilings, absl::string_view source,
                                     Limits& limits) {
  std::vector<std::string> warnings;
  const auto lower = [&](const char* name, auto limit) {
    const auto& ceiling = ceilings.*limit;
    auto& own = limits.*limit;
    if (!ceiling) return;
    if (own > ceiling)
      warnings.push_back(absl::StrCat(source, " lowers the ", name, " limit to its own"));
    if (!own || own > ceiling) own = ceiling;
  };
  lower("timeout", &Limits::timeout);
  lower("cpu_time", &Limits::cpu_time);
  lower("memory", &Limits::memory);
  lower("cpus", &Limits::cpus);
  lower("pids", &Limits::pids);
  lower("disk", &Limits::disk);
  lower("upload", &Limits::upload);
  lower("tokens", &Limits::tokens);
  lower("idle", &Limits::idle);
  return warnings;
}

}  // namespace picket
