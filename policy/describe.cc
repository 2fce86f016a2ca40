#include "policy/describe.h"

#include "policy/compile/strength.h"
#include "policy/parse/keys.h"

namespace picket {

namespace {

Json Describe(const Clause& clause) {
  Json described = Json::object();
  for (const Condition& condition : clause.conditions) {
    Json all = Json::array();
    for (const AnyOf& values : condition.all) {
      Json& any = all.emplace_back(Json::array());
      for (const Value& value : values) any.push_back(value.text);
    }
    described[NameIn(kFieldNames, condition.field)] =
        all.size() == 1 ? std::move(all[0]) : Json{{"all", std::move(all)}};
  }
  return described;
}

Json Describe(const Expression& expression) {
  using Type = Expression::Type;
  if (expression.type < Type::kField) {
    Json parts = Json::array();
    for (const Expression& part : expression.parts) parts.push_back(Describe(part));
    return {{NameIn(kOperatorKeys, expression.type), std::move(parts)}};
  }
  Json field = Describe(Clause{{expression.condition}});
  if (expression.type == Type::kField) return field;
  Json text = {{NameIn(kTextFieldNames, expression.text), field.front()}};
  return expression.type == Type::kGlob
             ? text
             : Json{{expression.type == Type::kRegex ? "regex" : "cased", text}};
}

}  // namespace

Json Describe(const Rule& rule) {
  Json described = {{"id", rule.id},
                    {"on", NameIn(kKindNames, rule.kind)},
                    {"action", NameIn(kActionNames, rule.action)},
                    {"mode", NameIn(kModeNames, rule.mode)},
                    {"severity", rule.severity}};
  described["match"] = Describe(rule.match);
  for (const Clause& except : rule.except) described["except"].push_back(Describe(except));
  if (rule.when) described["when"] = Describe(*rule.when);
  if (rule.ignore_case) described["ignore_case"] = true;
  if (rule.in_user_space) described["user_space"] = true;
  if (!rule.title.empty()) described["title"] = rule.title;
  if (!rule.author.empty()) described["author"] = rule.author;
  if (!rule.tags.empty()) described["tags"] = rule.tags;
  if (rule.of_node) described["node"] = true;
  if (rule.of_runtime) described["runtime"] = true;
  if (!rule.reason.empty()) described["reason"] = rule.reason;
  if (!rule.marks.empty()) described["mark"] = rule.marks;
  if (rule.rate)
    described["rate"] = {{"count", rule.rate->count},
                         {"per", absl::FormatDuration(rule.rate->per)}};
  if (rule.require) described["require"] = NameIn(kStrengthNames, *rule.require);
  return described;
}

namespace {

Json Describe(const EgressEntry& entry) {
  Json described = entry.host.empty() ? Json{{"cidr", entry.cidr}} : Json{{"host", entry.host}};
  if (entry.peer) described = {{"sandbox", entry.host}};
  if (!entry.ports.empty()) described["ports"] = entry.ports;
  if (!entry.methods.empty()) described["methods"] = entry.methods;
  if (!entry.paths.empty()) described["paths"] = entry.paths;
  if (entry.model) described["model"] = true;
  if (entry.mcp) described["mcp"] = true;
  return described;
}

Json Describe(const SecretRequest& secret) {
  return {
      {"hosts", secret.hosts},
      {"from", secret.file.empty() ? Json{{"env", secret.variable}} : Json{{"file", secret.file}}},
      {"optional", secret.optional}};
}

Json Describe(const Limits& limits) {
  Json described = Json::object();
  if (limits.timeout) described["timeout"] = absl::FormatDuration(*limits.timeout);
  if (limits.cpu_time) described["cpu_time"] = absl::FormatDuration(*limits.cpu_time);
  if (limits.memory) described["memory"] = *limits.memory;
  if (limits.cpus) described["cpus"] = *limits.cpus;
  if (limits.pids) described["pids"] = *limits.pids;
  if (limits.disk) described["disk"] = *limits.disk;
  if (limits.upload) described["upload"] = *limits.upload;
  if (limits.tokens) described["tokens"] = *limits.tokens;
  if (limits.idle) described["idle"] = absl::FormatDuration(*limits.idle);
  return described;
}

}  // namespace

Json Describe(const Policy& policy) {
  Json sandbox = {{"tier", NameIn(kTierNames, policy.tier)},
                  {"workspace", NameIn(kWorkspaceModeNames,
                                       policy.workspace_mode.value_or(WorkspaceMode::kDirect))}};
  if (policy.threat) sandbox["threat"] = NameIn(kSeverityNames, *policy.threat);
  if (policy.image) sandbox["image"] = policy.image->text;
  if (policy.root) sandbox["root"] = true;
  if (!policy.state.empty()) sandbox["state"] = policy.state;
  for (const SettingsRequest& copy : policy.settings)
    sandbox["settings"].push_back({{"path", copy.path}, {"without", copy.without}});
  for (const auto& [name, text] : policy.etc) sandbox["etc"].push_back(name);
  if (!policy.protects_git) sandbox["protect_git"] = false;
  if (policy.undo) sandbox["undo"] = true;
  if (policy.asks)
    sandbox.update({{"ask", true}, {"ask_timeout", absl::FormatDuration(policy.ask_timeout)}});
  if (policy.fails_on_violation) sandbox["fail_on_violation"] = true;
  if (policy.oom_kill != OomKill::kSandbox)
    sandbox["oom_kill"] = NameIn(kOomKillNames, policy.oom_kill);
  if (policy.nested_namespaces) sandbox["nested_namespaces"] = true;
  for (const MountRequest& mount : policy.mounts) {
    sandbox["mounts"].push_back(
        {{"path", mount.path}, {"access", mount.writable ? "write" : "read"}});
    if (mount.optional) sandbox["mounts"].back()["optional"] = true;
  }
  for (const EnvRequest& variable : policy.env) sandbox["env"].push_back(variable.name);
  Json described = {{"version", 1},
                    {"name", policy.name},
                    {"sandbox", std::move(sandbox)},
                    {"limits", Describe(policy.limits)}};
  if (policy.trail_detail)
    described["trail"]["detail"] = NameIn(kTrailDetailNames, *policy.trail_detail);
  if (policy.model_detail != ModelDetail::kNone)
    described["trail"]["model"] = NameIn(kModelDetailNames, policy.model_detail);
  for (const EgressEntry& entry : policy.egress) described["egress"].push_back(Describe(entry));
  if (policy.tier == TierName::kPod) {
    described["sandbox"].erase("workspace");
    if (policy.has_egress && policy.egress.empty()) described["egress"] = Json::array();
  }
  for (const std::vector<EgressEntry>& entries : policy.other_egress) {
    Json& other = described["other_egress"].emplace_back(Json::array());
    for (const EgressEntry& entry : entries) other.push_back(Describe(entry));
  }
  if (policy.node_egress) {
    Json& ceiling = described["node_egress"] = Json::array();
    for (const EgressEntry& entry : *policy.node_egress) ceiling.push_back(Describe(entry));
  }
  for (const SecretRequest& secret : policy.secrets)
    described["secrets"][secret.name] = Describe(secret);
  Json& rules = described["rules"] = Json::array();
  for (const Rule& rule : policy.rules) rules.push_back(Describe(rule));
  return described;
}

Json DescribeStrengths(const Policy& policy) {
  Json strengths = Json::array();
  for (const Rule& rule : policy.rules) {
    const RuleStrength strength = EffectOf(rule, policy);
    Json parts = Json::object();
    for (const auto& [name, part] : strength.parts) parts[name] = NameIn(kStrengthNames, part);
    strengths.push_back({{"rule", rule.id},
                         {"strength", NameIn(kStrengthNames, strength.weakest())},
                         {"for", std::move(parts)}});
  }
  return strengths;
}

}  // namespace picket
