#include "policy/compile/rule_needs.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <functional>

#include "policy/syscalls.h"

namespace picket {

namespace {

using ExpressionTest = std::function<bool(const Expression&)>;

bool AnyPart(const Expression& expression, const ExpressionTest& holds) {
  if (expression.type >= Expression::Type::kField) return holds(expression);
  return std::ranges::any_of(expression.parts,
                             [&holds](const Expression& part) { return AnyPart(part, holds); });
}

bool AnyCondition(const Rule& rule, const std::function<bool(const Condition&)>& holds) {
  const auto in_clause = [&holds](const Clause& clause) {
    return std::ranges::any_of(clause.conditions, holds);
  };
  return in_clause(rule.match) || std::ranges::any_of(rule.except, in_clause) ||
         (rule.when && AnyPart(*rule.when, [&holds](const Expression& part) {
            return part.type == Expression::Type::kField && holds(part.condition);
          }));
}

bool NamesValue(const Condition& condition, Field field, absl::string_view text) {
  return condition.field == field &&
         std::ranges::any_of(condition.all, [text](const AnyOf& values) {
           return std::ranges::any_of(values, [text](const Value& value) {
             return absl::EqualsIgnoreCase(value.text, text);
           });
         });
}

bool NamesSocketOnStdin(const Condition& condition) {
  return NamesValue(condition, Field::kStdin, "socket");
}

}  // namespace

bool UsesField(const Rule& rule, Field field) {
  return AnyCondition(rule,
                      [field](const Condition& condition) { return condition.field == field; });
}

bool UsesField(const Rule& rule, TextField field) {
  return rule.when && AnyPart(*rule.when, [field](const Expression& part) {
           return part.type > Expression::Type::kField && part.text == field;
         });
}

bool ReadsCommands(const Rule& rule) {
  return UsesField(rule, Field::kSubcommand) || UsesField(rule, Field::kOptions) ||
         UsesField(rule, Field::kOperands);
}

bool JudgesRingOperations(const Rule& rule) {
  return AnyCondition(rule, [](const Condition& condition) {
    return NamesValue(condition, Field::kFlags, kRingOperation);
  });
}

bool NeedsKernelDetail(const Rule& rule) {
  using enum TextField;
  return rule.kind == PK_LISTEN || AnyCondition(rule, NamesSocketOnStdin) ||
         std::ranges::any_of(std::array{kUid, kCapabilities, kTerminal, kPrivileged, kSha256,
                                        kRequestedPath, kSymlinkTarget, kMode, kTruncates},
                             [&rule](TextField field) { return UsesField(rule, field); });
}

}  // namespace picket
