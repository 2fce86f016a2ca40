// One entry of `rules`.
#ifndef PICKET_POLICY_PARSE_RULE_H_
#define PICKET_POLICY_PARSE_RULE_H_

#include <optional>
#include <vector>

#include "base/status.h"
#include "policy/model.h"
#include "policy/parse/values.h"
#include "policy/parse/yaml.h"

namespace picket {

// Parses one rule. `mode` applies unless the rule sets its own.
absl::StatusOr<Rule> ParseRule(const Yaml& node, Mode mode, ValueReader& values);

// Adds one clause, or a list of them, to the rule's exceptions.
absl::Status ParseExceptions(const Yaml& node, ValueReader& values, Rule& rule);

// Returns the text fields that `when` can test in a rule of this kind.
std::vector<absl::string_view> TextFieldNamesOf(pk_kind kind);

// The names of the fields that rules of this kind can match.
std::vector<absl::string_view> FieldNamesOf(pk_kind kind);

// The pk_access or pk_protocol bits that the values name.
absl::StatusOr<uint32_t> AccessBits(const AnyOf& values);
absl::StatusOr<uint32_t> ProtocolBits(const AnyOf& values);

absl::StatusOr<pk_origin> OriginNamed(const Value& value);

// The accesses that a file rule can match; the protocols that a connect rule can.
uint32_t AccessesOf(const Rule& rule);
uint32_t ProtocolsOf(const Rule& rule);

// Wraps the value in a node, so that Yaml::Flag and Yaml::Choice can read it.
Yaml AsYaml(const Value& value);

}  // namespace picket

#endif  // PICKET_POLICY_PARSE_RULE_H_
