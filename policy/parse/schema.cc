#include "policy/parse/schema.h"

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "policy/parse/built_in.h"
#include "policy/parse/keys.h"
#include "policy/parse/rule.h"

namespace picket {

namespace {

template <typename List>
Json OneOfNames(const List& names) {
  return {{"enum", std::vector<std::string>(names.begin(), names.end())}};
}

Json Reference(const std::string& name) { return {{"$ref", "#/definitions/" + name}}; }
Json OneOrMore(const Json& item) {
  return {{"anyOf", {item, {{"type", {"array", "null"}}, {"items", item}}}}};
}
Json MapOf(const Json& value) {
  return {{"type", {"object", "null"}}, {"additionalProperties", value}};
}

// Each key takes `usual`, unless `special` has it.
template <typename List>
Json ObjectOf(const List& keys, const Json& usual, const Json& special = Json::object()) {
  Json object = MapOf(false);
  for (const absl::string_view key : keys)
    object["properties"][std::string(key)] = special.value(std::string(key), usual);
  return object;
}

Json Requiring(Json object, const std::vector<std::string>& keys) {
  object["required"] = keys;
  return object;
}

// Offers the names, and takes others too, such as a list's.
template <typename List>
Json Offering(const List& names) {
  return OneOrMore({{"anyOf", {OneOfNames(names), Reference("values"), Reference("condition")}}});
}

Json RuleSchema() {
  const Json values = Reference("values");
  Json rule = Requiring(
      ObjectOf(kRuleKeys, Reference("value"),
               {{"on", OneOfNames(kRuleKindNames)},
                {"action", OneOfNames(kActionNames)},
                {"mode", OneOfNames(kModeNames)},
                {"severity", OneOfNames(kSeverityNames)},
                {"require", OneOfNames(std::span(kStrengthNames).subspan(1))},
                {"ignore_case", Reference("flag")},
                {"tags", values},
                {"mark", values},
                {"rate", Requiring(ObjectOf(kRateKeys, Reference("value")), {"count", "per"})},
                {"examples", ObjectOf(kExampleKeys, true)},
                {"match", true},
                {"except", true},
                {"when", true}}),
      {"id", "on"});
  for (const pk_kind kind : kRuleKinds) {
    const std::string name(kKindNames[kind]);
    rule["allOf"].push_back({{"if", {{"properties", {{"on", {{"const", name}}}}}}},
                             {"then",
                              {{"properties",
                                {{"match", Reference(name)},
                                 {"except", OneOrMore(Reference(name))},
                                 {"when", Reference(name + "-when")}}}}}});
  }
  return rule;
}

Json Definitions() {
  const Json condition = Reference("condition");
  Json definitions = {
      {"value", {{"type", {"string", "number", "boolean"}}}},
      {"flag", {{"anyOf", {{{"type", "boolean"}}, {{"type", "string"}}}}}},
      {"values",
       {{"anyOf", {Reference("value"), {{"type", "array"}, {"items", Reference("values")}}}}}},
      {"condition",
       {{"anyOf",
         {Reference("values"),
          Requiring(ObjectOf(Names<1>{"all"}, Reference("values")), {"all"})}}}}};
  for (const pk_kind kind : kRuleKinds) {
    const std::string name = NameIn(kKindNames, kind);
    definitions[name] =
        ObjectOf(FieldNamesOf(kind), condition,
                 {{"access", Offering(kAccessNames)}, {"protocol", Offering(kProtocolNames)}});
    std::vector<absl::string_view> keys = TextFieldNamesOf(kind);
    const Json texts = ObjectOf(keys, condition);
    std::ranges::copy(FieldNamesOf(kind), std::back_inserter(keys));
    std::ranges::copy(kOperatorKeys, std::back_inserter(keys));
    const Json parts = OneOrMore(Reference(name + "-when"));
    definitions[name + "-when"] = ObjectOf(
        keys, condition,
        {{"all", parts}, {"any", parts}, {"not", parts}, {"cased", texts}, {"regex", texts}});
  }
  return definitions;
}

}  // namespace

Json PolicySchema() {
  const Json value = Reference("value");
  const Json values = Reference("values");
  const Json flag = Reference("flag");
  const auto value_or = [&value](const Json& other) {
    return OneOrMore({{"anyOf", {value, other}}});
  };
  std::vector<absl::string_view> built_in;
  for (const BuiltInPolicy& policy : BuiltInPolicies()) built_in.push_back(policy.name);
  const Json mount = Requiring(
      ObjectOf(kMountKeys, value, {{"access", OneOfNames(kMountAccessNames)}, {"optional", flag}}),
      {"path"});
  const Json sandbox = ObjectOf(
      kSandboxKeys, flag,
      {{"threat", OneOfNames(kSeverityNames)},
       {"tier", OneOfNames(kLaunchedTierNames)},
       {"image", value},
       {"oom_kill", OneOfNames(kOomKillNames)},
       {"workspace", OneOfNames(kWorkspaceModeNames)},
       {"mounts", value_or(mount)},
       {"env", value_or(MapOf(value))},
       {"state", values},
       {"publish", OneOrMore(value)},
       {"host_ports", OneOrMore(value)},
       {"add_hosts", value_or(MapOf(OneOrMore(value)))},
       {"resolver", value},
       {"ask_timeout", value},
       {"settings",
        value_or(Requiring(ObjectOf(kSettingsKeys, value, {{"without", values}}), {"path"}))},
       {"etc", MapOf(value)}});
  const Json secret =
      Requiring(ObjectOf(kSecretKeys, values,
                         {{"from", ObjectOf(kSecretSourceKeys, value)}, {"optional", flag}}),
                {"hosts"});
  Json schema = {{"$schema", "http://json-schema.org/draft-07/schema#"},
                 {"title", "Picket policy"}};
  schema.update(ObjectOf(
      kPolicyKeys, value,
      {{"version", {{"enum", {1, "1"}}}},
       {"extends", value_or(OneOfNames(built_in))},
       {"disable", OneOrMore(value)},
       {"exceptions", MapOf(OneOrMore(ObjectOf(kFieldNames, Reference("condition"))))},
       {"actions", MapOf(OneOfNames(kActionNames))},
       {"mode", OneOfNames(kModeNames)},
       {"sandbox", sandbox},
       {"limits", ObjectOf(kLimitKeys, value)},
       {"trail", ObjectOf(kTrailKeys, OneOfNames(kTrailDetailNames),
                          {{"model", OneOfNames(kModelDetailNames)}})},
       {"egress", value_or(ObjectOf(kEgressKeys, values, {{"model", flag}, {"mcp", flag}}))},
       {"secrets", MapOf(secret)},
       {"lists", MapOf(values)},
       {"select", ObjectOf(kSelectKeys, values, {{"labels", MapOf(values)}})},
       {"rules", OneOrMore(RuleSchema())}}));
  schema["definitions"] = Definitions();
  return schema;
}

}  // namespace picket
