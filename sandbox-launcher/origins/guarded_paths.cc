#include "sandbox-launcher/origins/guarded_paths.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "policy/compile/strength.h"
#include "policy/parse/rule.h"

namespace picket {
namespace {

bool NamesOrigin(const Expression& expression) {
  return (expression.type == Expression::Type::kField &&
          expression.condition.field == Field::kOrigin) ||
         std::ranges::any_of(expression.parts, NamesOrigin);
}

bool TestsOnlyTheFile(const Clause& clause) {
  return std::ranges::all_of(clause.conditions, [](const Condition& condition) {
    return condition.field == Field::kPath || condition.field == Field::kAccess ||
           condition.field == Field::kExists || condition.field == Field::kOrigin;
  });
}

bool IsLiteralSegment(const Segment& segment) {
  return !segment.deep && std::ranges::all_of(segment.tokens, [](const GlobToken& token) {
    return token.type == GlobToken::Type::kByte;
  });
}

}  // namespace

GuardedPaths::GuardedPaths(const Policy& policy, Anchors anchors) : anchors_(std::move(anchors)) {
  for (const Rule& rule : policy.rules) {
    if (rule.kind != PK_FILE || rule.of_runtime) continue;
    if (rule.match.Find(Field::kOrigin) != nullptr || (rule.when && NamesOrigin(*rule.when)))
      AddGuard(rule, rule.match);
    for (const Clause& except : rule.except) {
      if (except.Find(Field::kOrigin) != nullptr) AddGuard(rule, except);
    }
    if (!CanRefuse(policy.hooks) && rule.blocks() && rule.action == PK_DENY && !rule.rate &&
        TestsField(rule, Field::kOrigin) && (AccessesOf(rule) & PK_READ) != 0 &&
        TestsOnlyTheFile(rule.match) && std::ranges::all_of(rule.except, TestsOnlyTheFile))
      denials_.rules.push_back(rule);
  }
}

void GuardedPaths::AddGuard(const Rule& rule, const Clause& tests_origin) {
  const Condition* paths = tests_origin.Find(Field::kPath);
  if (paths == nullptr) paths = rule.match.Find(Field::kPath);
  Rule guard{.id = rule.id, .kind = PK_FILE, .ignore_case = rule.ignore_case};
  guard.match.conditions = {paths != nullptr ? *paths : Condition{Field::kPath, {{{"/**", {}}}}}};
  std::ranges::copy_if(rule.except, std::back_inserter(guard.except), [](const Clause& except) {
    return except.conditions.size() == 1 && except.Find(Field::kPath) != nullptr;
  });
  for (const Value& value : guard.match.conditions[0].all[0]) {
    for (Pattern& pattern : ParsePathPattern(value.text).value_or(std::vector<Pattern>())) {
      if (rule.ignore_case) IgnoreCase(pattern);
      AddKeyName(pattern);
    }
  }
  guards_.rules.push_back(std::move(guard));
}

// Any segment would do. The rarest is the first after a leading `**`, and otherwise the last.
void GuardedPaths::AddKeyName(const Pattern& pattern) {
  std::vector<Segment> segments = pattern.segments;
  if (!segments.empty() && !segments[0].deep) std::ranges::reverse(segments);
  std::erase_if(segments, [](const Segment& segment) { return segment.deep; });
  const auto literal = std::ranges::find_if(segments, IsLiteralSegment);
  if (literal == segments.end()) {
    key_globs_.push_back(segments.empty() ? Segment{.tokens = {{GlobToken::Type::kStar}}}
                                          : segments[0]);
    return;
  }
  std::string name;
  for (const GlobToken& token : literal->tokens) name += token.byte;
  key_names_.insert(std::move(name));
}

bool GuardedPaths::HasKeyName(absl::string_view path) const {
  for (const absl::string_view name : absl::StrSplit(path, '/')) {
    if (key_names_.contains(name)) return true;
    for (const Segment& glob : key_globs_) {
      if (picket::Matches(glob, name)) return true;
    }
  }
  return false;
}

// The whole policy has compiled, so a part of it does too.
bool GuardedPaths::Matches(RuleSet& set, const Event& event) const {
  if (set.rules.empty()) return false;
  if (!set.evaluator)
    set.evaluator = Evaluator::Create(Compile(set.rules).value(), anchors_).value();
  return !set.evaluator->Judge(event).rules.empty();
}

bool GuardedPaths::IsGuardedFile(const std::string& path) {
  return Matches(guards_, {.kind = PK_FILE, .path = path, .access = PK_READ});
}

bool GuardedPaths::IsGuardedFolder(const std::string& path) {
  return Matches(guards_, {.kind = PK_FILE, .path = path, .target = "/proc", .access = PK_RENAME});
}

bool GuardedPaths::Denies(const std::string& path, uint8_t origin) {
  return Matches(denials_, {.kind = PK_FILE,
                            .path = path,
                            .access = PK_READ,
                            .facts = static_cast<uint8_t>(PK_EXISTS | origin)});
}

}  // namespace picket
