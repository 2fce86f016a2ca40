#include <gmock/gmock.h>

#include <algorithm>

#include "absl/strings/str_join.h"
#include "policy/compile/compile.h"
#include "policy/evaluate/evaluator.h"
#include "tests/support/naive_matcher.h"
#include "tests/support/scratch.h"

namespace picket {

namespace {

constexpr uint32_t kSeeds = 150;
constexpr int kRules = 30;
constexpr int kEvents = 100;

// `holds` says whether one pattern of a field is satisfied.
template <typename Holds>
std::vector<size_t> NaivelyMatching(const std::vector<Rule>& rules, Holds holds) {
  const auto clause_holds = [&](const Clause& clause) {
    return std::ranges::all_of(clause.conditions, [&](const Condition& condition) {
      return std::ranges::all_of(condition.all, [&](const AnyOf& any) {
        return std::ranges::any_of(
            any, [&](const Value& value) { return holds(condition.field, value.text); });
      });
    });
  };
  std::vector<size_t> matching;
  for (size_t i = 0; i < rules.size(); ++i) {
    if (clause_holds(rules[i].match) && std::ranges::none_of(rules[i].except, clause_holds))
      matching.push_back(i);
  }
  return matching;
}

template <typename Draw>
std::vector<Rule> RandomRules(RandomNames& random, pk_kind kind, const std::vector<Field>& fields,
                              Draw draw) {
  const auto clause = [&] {
    Clause made;
    const size_t skipped = fields.size() > 1 ? random.Below(fields.size() + 1) : 1;
    for (size_t i = 0; i < fields.size(); ++i) {
      if (i == skipped) continue;
      Condition& condition = made.conditions.emplace_back(
          Condition{fields[i], std::vector<AnyOf>(random.Below(5) == 0 ? 2 : 1)});
      for (AnyOf& any : condition.all) {
        for (size_t count = 1 + random.Below(3); count > 0; --count) any.push_back({draw(), {}});
      }
    }
    return made;
  };
  std::vector<Rule> rules(kRules);
  for (Rule& rule : rules) {
    rule.kind = kind;
    rule.match = clause();
    rule.action = static_cast<pk_action>(random.Below(5));
    while (random.Below(3) == 0) rule.except.push_back(clause());
  }
  return rules;
}

TEST(MatcherProperty, PathRulesAgreeWithTheNaiveMatcher) {
  const Anchors anchors = {"/a/0123456b", "/a"};
  size_t matches = 0;
  for (uint32_t seed = 0; seed < kSeeds; ++seed) {
    RandomNames random(seed);
    const std::vector<Rule> rules =
        RandomRules(random, PK_FILE, {Field::kPath}, [&] { return random.PathPattern(); });
    const auto evaluator = Must(Evaluator::Create(Must(Compile(rules)), anchors));
    for (int i = 0; i < kEvents; ++i) {
      const std::array<std::string, 4> starts = {"", anchors.workspace, anchors.workspace + "b",
                                                 anchors.home};
      const std::string path = starts.at(random.Below(starts.size())) + random.Components(4);
      const std::vector<size_t> expected =
          NaivelyMatching(rules, [&](Field, const std::string& pattern) {
            return NaivePathMatches(pattern, path, anchors);
          });
      const Decision decision =
          evaluator->Judge({.kind = PK_FILE, .path = path, .access = PK_READ});
      ASSERT_EQ(decision.rules, expected) << "seed " << seed << ", " << path;
      pk_action strongest = PK_RECORD;
      for (const size_t rule : expected) strongest = std::max(strongest, rules[rule].action);
      ASSERT_EQ(decision.verdict, strongest);
      matches += expected.size();
    }
  }
  EXPECT_GT(matches, kSeeds * kEvents);
}

TEST(MatcherProperty, ArgumentRulesAgreeWithTheNaiveMatcher) {
  size_t matches = 0;
  for (uint32_t seed = 0; seed < kSeeds; ++seed) {
    RandomNames random(seed);
    const auto draw = [&] {
      return random.Below(3) == 0 ? absl::StrCat(random.Glob(), " ", random.Glob(), "*")
                                  : random.Glob();
    };
    const std::vector<Rule> rules =
        RandomRules(random, PK_EXEC, {Field::kArgs, Field::kCommand}, draw);
    const auto evaluator = Must(Evaluator::Create(Must(Compile(rules)), {"/w", "/h"}));
    for (int i = 0; i < kEvents; ++i) {
      std::vector<std::string> args(1 + random.Below(4));
      for (std::string& arg : args)
        arg = random.Below(5) == 0 ? random.Components(2) : random.Word();
      const std::vector<size_t> expected =
          NaivelyMatching(rules, [&](Field field, const std::string& pattern) {
            const std::string command = absl::StrJoin(args, " ");
            if (field == Field::kCommand)
              return NaiveTextMatches(pattern, command) ||
                     NaiveTextMatches(pattern, command.substr(args[0].rfind('/') + 1));
            return std::any_of(args.begin() + 1, args.end(), [&](const std::string& arg) {
              return NaiveTextMatches(pattern, arg);
            });
          });
      ASSERT_EQ(evaluator->Judge({.kind = PK_EXEC, .args = args}).rules, expected)
          << "seed " << seed << ", " << absl::StrJoin(args, "|");
      matches += expected.size();
    }
  }
  EXPECT_GT(matches, kSeeds * kEvents);
}

}  // namespace

}  // namespace picket
