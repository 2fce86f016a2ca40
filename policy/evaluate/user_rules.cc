#include "policy/evaluate/user_rules.h"

#include <absl/strings/ascii.h>
#include <re2/re2.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "policy/parse/quantity.h"

namespace picket {

namespace {

// Few enough that the longest text stays within the matcher's bounds on states and on steps.
constexpr size_t kPatternsAtOnce = 16;

// A condition on a syscall's flags or result means something only beside its name.
Clause ClauseFor(const Condition& condition, const Rule& rule) {
  Clause clause = rule.kind == PK_SYSCALL ? rule.match : Clause();
  clause.conditions.push_back(condition);
  return clause;
}

}  // namespace

struct UserRules::Test {
  Expression::Type type = Expression::Type::kAll;
  std::vector<Test> parts;
  TextField text = TextField::kExecutable;
  bool folds = false;  // its patterns are in lower case
  Tables tables;
  std::unique_ptr<RE2> regex;
  absl::Duration age;  // for `older_than`
};

// The `match` and `except` of some rules.
struct UserRules::Batch {
  Tables tables;
  std::vector<size_t> positions;
};

UserRules::UserRules() : text_event_{.args = {"", ""}} {}
UserRules::~UserRules() = default;

bool FitsUserSpace(const Rule& rule) {
  return rule.action <= PK_ALERT && rule.marks.empty() && !rule.rate && rule.kind != PK_TOOL;
}

absl::Status MoveExcessToUserSpace(std::vector<Rule>& rules) {
  const auto may_move = [](const Rule& rule) {
    return !rule.built_in && !rule.in_user_space && rule.kind != PK_SYSCALL && FitsUserSpace(rule);
  };
  if (std::ranges::none_of(rules, may_move) || Compile(rules).ok()) return absl::OkStatus();
  for (Rule& rule : rules) rule.in_user_space |= may_move(rule);
  return UserRules::Create(rules, {}).status();
}

absl::StatusOr<std::unique_ptr<UserRules>> UserRules::Create(const std::vector<Rule>& rules,
                                                             const Anchors& anchors) {
  std::unique_ptr<UserRules> user(new UserRules());
  std::vector<size_t> positions;
  for (size_t i = 0; i < rules.size(); ++i) {
    if (!rules[i].in_user_space) continue;
    positions.push_back(i);
    user->kinds_ |= 1U << rules[i].kind;
    if (!rules[i].when) continue;
    ASSIGN_OR_RETURN(user->expressions_[i], Prepare(*rules[i].when, rules[i]));
  }
  if (positions.empty()) return user;
  // No more than one record of the matcher's can name.
  for (size_t first = 0; first < positions.size(); first += PK_MAX_MATCHED)
    RETURN_IF_ERROR(user->AddBatches(
        rules, std::span(positions).subspan(
                   first, std::min<size_t>(PK_MAX_MATCHED, positions.size() - first))));
  ASSIGN_OR_RETURN(user->evaluator_, Evaluator::Create({}, anchors));
  return user;
}

// Compiles the rules into batches, halving a batch until it fits the matcher's limits.
absl::Status UserRules::AddBatches(const std::vector<Rule>& rules,
                                   std::span<const size_t> positions) {
  std::vector<Rule> some;
  for (const size_t position : positions) some.emplace_back(rules[position]).in_user_space = false;
  absl::StatusOr<Tables> tables = Compile(some);
  if (tables.ok()) {
    batches_.push_back({*std::move(tables), {positions.begin(), positions.end()}});
    return absl::OkStatus();
  }
  if (positions.size() == 1) return tables.status();
  RETURN_IF_ERROR(AddBatches(rules, positions.first(positions.size() / 2)));
  return AddBatches(rules, positions.subspan(positions.size() / 2));
}

absl::StatusOr<UserRules::Test> UserRules::Prepare(const Expression& expression, const Rule& rule) {
  using Type = Expression::Type;
  Test test{.type = expression.type};
  for (const Expression& part : expression.parts) {
    ASSIGN_OR_RETURN(test.parts.emplace_back(), Prepare(part, rule));
  }
  if (expression.type == Type::kField) {
    ASSIGN_OR_RETURN(test.tables, Compile({{.id = rule.id,
                                            .where = rule.where,
                                            .of_node = rule.of_node,
                                            .kind = rule.kind,
                                            .match = ClauseFor(expression.condition, rule),
                                            .ignore_case = rule.ignore_case}}));
  }
  if (expression.type <= Type::kField) return test;
  if (expression.text == TextField::kOlderThan) {
    const Value& value = expression.condition.all[0][0];
    if (expression.type != Type::kGlob ||
        expression.condition.all.size() * expression.condition.all[0].size() > 1)
      return value.where.Error("older_than takes one duration, such as 5s");
    test.text = expression.text;
    ASSIGN_OR_RETURN(test.age, value.where.Place(ParseDuration(value.text)));
    return test;
  }
  test.type = Type::kAll;
  const size_t at_once = expression.type == Type::kRegex ? 1 : kPatternsAtOnce;
  for (const AnyOf& values : expression.condition.all) {
    Test& any = test.parts.emplace_back(Test{.type = Type::kAny});
    for (size_t first = 0; first < values.size(); first += at_once) {
      Test& leaf =
          any.parts.emplace_back(Test{.type = expression.type,
                                      .text = expression.text,
                                      .folds = rule.ignore_case && expression.type == Type::kGlob});
      AnyOf some(&values[first], values.data() + std::min(values.size(), first + at_once));
      if (expression.type == Type::kRegex) {
        leaf.regex = std::make_unique<RE2>(some[0].text, RE2::Quiet);
        if (!leaf.regex->ok())
          return some[0].where.Error("bad regular expression: ", leaf.regex->error());
        continue;
      }
      for (Value& value : some) {
        ASSIGN_OR_RETURN(value.text, CanonicalValue(expression.text, value));
        if (leaf.folds) absl::AsciiStrToLower(&value.text);
      }
      ASSIGN_OR_RETURN(
          leaf.tables,
          Compile({{.where = rule.where, .match = {{{Field::kArgs, {std::move(some)}}}}}}));
    }
  }
  return test;
}

std::vector<size_t> UserRules::Hits(const Tables& tables, const Event& event,
                                    const EventContext& circumstances) {
  uint64_t marks = 0;
  for (size_t bit = 0; bit < tables.marks.size(); ++bit)
    marks |= std::ranges::count(circumstances.marks, tables.marks[bit]) > 0 ? 1ULL << bit : 0;
  evaluator_->Borrow(tables);
  evaluator_->SetMarkBits(marks);
  return evaluator_->Judge(event).rules;
}

// Matches the text as if it were an argument, which is matched whole and in which `/` is not
// special.
bool UserRules::Matches(const Test& test, absl::string_view text) {
  if (test.regex) return RE2::PartialMatch({text.data(), text.size()}, *test.regex);
  std::string& subject = text_event_.args[1] = std::string(text.substr(0, PK_MAX_ARGS - 2));
  if (test.folds) absl::AsciiStrToLower(&subject);
  return !Hits(test.tables, text_event_, {}).empty();
}

bool UserRules::Holds(const Test& test, const Event& event, const EventContext& circumstances) {
  const auto holds = [&](const Test& part) { return Holds(part, event, circumstances); };
  switch (test.type) {
    case Expression::Type::kAll:
      return std::ranges::all_of(test.parts, holds);
    case Expression::Type::kAny:
      return std::ranges::any_of(test.parts, holds);
    case Expression::Type::kNot:
      return std::ranges::none_of(test.parts, holds);
    case Expression::Type::kField:
      return !Hits(test.tables, event, circumstances).empty();
    default:
      if (test.text == TextField::kOlderThan)
        return circumstances.traits != nullptr &&
               event.mono - circumstances.traits->started > test.age;
      return std::ranges::any_of(TextsOfField(test.text, event, circumstances),
                                 [&](const std::string& text) { return Matches(test, text); });
  }
}

std::vector<size_t> UserRules::Judge(const Event& event, const EventContext& circumstances) {
  std::vector<size_t> matched;
  for (const Batch& batch : batches_) {
    for (const size_t hit : Hits(batch.tables, event, circumstances)) {
      const auto when = expressions_.find(batch.positions[hit]);
      if (when == expressions_.end() || Holds(when->second, event, circumstances))
        matched.push_back(batch.positions[hit]);
    }
  }
  return matched;
}

}  // namespace picket
