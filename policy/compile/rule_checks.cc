#include "policy/compile/rule_checks.h"

#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "policy/address.h"
#include "policy/compile/pattern.h"
#include "policy/compile/rule_needs.h"

namespace picket {

namespace {

bool Finds(const std::string& text, const LazyRE2& pattern) {
  return RE2::PartialMatch(text, *pattern);
}

// Returns why no event has such a value, or nothing.
std::string WhyDead(pk_kind kind, Field field, const std::string& text) {
  static const LazyRE2 kInQuotes = {R"(^[\x{2018}-\x{201f}\x{ab}]|[\x{2018}-\x{201f}\x{bb}]$)"};
  static const LazyRE2 kOddSpace = {R"(^\x{a0}|\x{a0}$)"};
  static const LazyRE2 kOddDash = {R"(^[\x{2013}\x{2014}]-?\w)"};
  static const LazyRE2 kList = {R"(^[^{]*[^\\{],)"};
  // A path may have a space in any name, but no argument after it.
  static const LazyRE2 kArguments = {R"(^[^/]*[^\\/] [^/]*$|^[^/]*[^\\/] -|/s?bin/[^/]*[^\\/] )"};
  static const LazyRE2 kQuery = {R"(\?(\*|[\w.%-]+=))"};
  const bool is_free_text = field == Field::kInput || field == Field::kArgs ||
                            field == Field::kCommand || field == Field::kOperands;
  if (Finds(text, kInQuotes) &&
      (!is_free_text || RE2::FullMatch(text, R"([\x{2018}\x{201c}].*[\x{2019}\x{201d}])")))
    return "its typographic quotes are part of the text; use straight ones";
  if (Finds(text, kOddSpace)) return "it has a no-break space (U+00A0); use an ordinary one";
  if (field == Field::kArgs && Finds(text, kOddDash))
    return "it begins with a typographic dash; use hyphens";
  const bool is_program = field <= Field::kAncestor;
  if ((is_program || field == Field::kHost || field == Field::kMethod ||
       field == Field::kSubcommand || field == Field::kRef) &&
      Finds(text, kList))
    return "a comma is part of the text; write a list, as in [a, b]";
  if (is_program && Finds(text, kArguments))
    return R"(a program is only a name or a path; put the rest under subcommand, options or operands, or write "\ " for a space in its name)";
  if (kind == PK_HTTP && field == Field::kPath && Finds(text, kQuery) &&
      !absl::StrContains(text, "/?*"))
    return "a request's path has no query";
  return "";
}

void CheckValues(pk_kind kind, const Condition& condition, std::vector<std::string>& faults) {
  for (const AnyOf& values : condition.all) {
    for (const Value& value : values) {
      if (const std::string why = WhyDead(kind, condition.field, value.text); !why.empty())
        faults.push_back(absl::StrCat(value.where.ToString(), ": ",
                                      NameIn(kFieldNames, condition.field), " ", Quoted(value.text),
                                      " never matches: ", why));
    }
  }
}

void CheckExpression(pk_kind kind, const Expression& expression, std::vector<std::string>& faults) {
  if (expression.type == Expression::Type::kField) CheckValues(kind, expression.condition, faults);
  for (const Expression& part : expression.parts) CheckExpression(kind, part, faults);
}

// Whether the workload can put a program where the pattern would match it.
bool IsWritable(absl::string_view pattern, const Policy& policy, const Anchors& anchors) {
  const bool writes_workspace = policy.workspace_mode != WorkspaceMode::kReadOnly;
  if (const pk_anchor anchor = ConsumeAnchor(pattern); anchor != PK_AT_ROOT)
    return anchor == PK_AT_HOME || writes_workspace;
  std::vector<std::string> folders = {"/tmp", "/var/tmp", "/dev/shm"};
  if (writes_workspace && anchors.workspace != "/") folders.push_back(anchors.workspace);
  for (const MountRequest& mount : policy.mounts) {
    if (mount.writable) folders.push_back(mount.path);
  }
  const std::string literal(pattern.substr(0, pattern.find_first_of("*?[{")));
  return std::ranges::any_of(folders, [&](const std::string& folder) {
    return IsWithin(literal, folder) ||
           (absl::StrContains(pattern, "**") && folder.starts_with(literal));
  });
}

void WarnOfWritableExceptions(const Rule& rule, const Policy& policy, const Anchors& anchors,
                              std::vector<std::string>& warnings) {
  for (const Clause& except : rule.except) {
    for (const Condition& condition : except.conditions) {
      if (condition.field > Field::kAncestor ||
          (condition.field == Field::kProgram && except.Find(Field::kWritten) != nullptr))
        continue;
      for (const Value& value : condition.all[0]) {
        if (IsWritable(value.text, policy, anchors))
          warnings.push_back(
              absl::StrCat(value.where.ToString(), ": the workload can write ", Quoted(value.text),
                           ", so any program can claim this exception to rule ", Quoted(rule.id)));
      }
    }
  }
}

bool CarriesGit(const EgressEntry& entry) {
  return std::ranges::any_of(entry.ports, [](const std::string& text) {
    const PortRange range = PortRange::Parse(text).value_or(PortRange());
    return (range.first <= 22 && 22 <= range.last) || (range.first <= 9418 && 9418 <= range.last);
  });
}

}  // namespace

std::vector<std::string> FindDeadConditions(const Policy& policy) {
  std::vector<std::string> faults;
  for (const Rule& rule : policy.rules) {
    if (rule.built_in) continue;
    for (const Condition& condition : rule.match.conditions)
      CheckValues(rule.kind, condition, faults);
    for (const Clause& except : rule.except) {
      for (const Condition& condition : except.conditions)
        CheckValues(rule.kind, condition, faults);
    }
    if (rule.when) CheckExpression(rule.kind, *rule.when, faults);
  }
  for (const EgressEntry& entry : policy.egress) {
    for (const std::string& path : entry.paths)
      CheckValues(PK_HTTP, {Field::kPath, {{{path, entry.where}}}}, faults);
  }
  return faults;
}

std::vector<std::string> FindLoopholes(const Policy& policy, const Anchors& anchors) {
  std::vector<std::string> warnings;
  const auto unread = std::ranges::find_if(policy.egress, CarriesGit);
  for (const Rule& rule : policy.rules) {
    if (rule.built_in) continue;
    WarnOfWritableExceptions(rule, policy, anchors, warnings);
    if (UsesField(rule, Field::kRef) && (policy.ssh_agent || unread != policy.egress.end()))
      warnings.push_back(absl::StrCat(
          rule.where.ToString(), ": rule ", Quoted(rule.id), " sees only pushes over HTTP, and ",
          policy.ssh_agent ? "ssh_agent" : "the egress to " + unread->host + unread->cidr,
          " allows one over SSH or git's own protocol"));
    const Condition* subcommand = rule.match.Find(Field::kSubcommand);
    if (subcommand != nullptr && subcommand->all[0][0].text == "push" &&
        rule.match.Find(Field::kOperands) != nullptr)
      warnings.push_back(
          absl::StrCat(rule.where.ToString(), ": rule ", Quoted(rule.id),
                       " misses a bare git push; guard a branch with ref, in a rule on http"));
  }
  return warnings;
}

}  // namespace picket
