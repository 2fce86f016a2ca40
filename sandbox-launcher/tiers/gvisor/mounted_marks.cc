#include "sandbox-launcher/tiers/gvisor/mounted_marks.h"

#include <fcntl.h>

#include <set>

#include "base/walk.h"
#include "policy/compile/compile.h"
#include "policy/evaluate/evaluator.h"

namespace picket {
namespace {

std::set<std::string> MarksHeededByBuiltInRules(const Policy& policy) {
  std::set<std::string> marks;
  for (const Rule& rule : policy.rules) {
    const Condition* marked = rule.match.Find(Field::kMarked);
    if (!rule.built_in || marked == nullptr) continue;
    for (const AnyOf& values : marked->all) {
      for (const Value& value : values) marks.insert(value.text);
    }
  }
  return marks;
}

}  // namespace

absl::StatusOr<std::vector<MountedMark>> FindMountedMarks(const Policy& policy,
                                                          const MountPlan& mount_plan) {
  const std::set<std::string> heeded = MarksHeededByBuiltInRules(policy);
  std::vector<Rule> rules;
  for (Rule rule : policy.rules) {
    std::erase_if(rule.marks,
                  [&heeded](const std::string& mark) { return !heeded.contains(mark); });
    if (rule.kind == PK_FILE && !rule.marks.empty()) rules.push_back(std::move(rule));
  }
  std::vector<MountedMark> found;
  if (rules.empty()) return found;
  ASSIGN_OR_RETURN(const Tables tables, Compile(rules));
  ASSIGN_OR_RETURN(const auto evaluator, Evaluator::Create(tables, mount_plan.anchors));
  const pk_lineage anyone{.unknown = PK_UNKNOWN_PROGRAM | PK_UNKNOWN_PARENT | PK_UNKNOWN_ANCESTOR};
  const auto visit = [&](const std::string& path, const struct stat& info) {
    if (S_ISDIR(info.st_mode)) return found.size() < tables.marks.size();
    const Decision decision = evaluator->Judge(
        {.kind = PK_FILE, .lineage = &anyone, .path = path, .access = PK_READ, .facts = PK_EXISTS});
    for (size_t bit = 0; bit < tables.marks.size(); ++bit) {
      if (((decision.new_marks & ~decision.marks) >> bit & 1) != 0)
        found.push_back({tables.marks[bit], path});
    }
    return false;
  };
  for (const PlannedMount& mount : mount_plan.mounts) {
    struct stat top{};
    if (fstat(mount.tree.get(), &top) != 0 || !visit(mount.path, top)) continue;
    RETURN_IF_ERROR(
        WalkTree(mount.tree.get(), [&](const std::string& path, const struct stat& info) {
          return visit(absl::StrCat(mount.path, "/", path), info);
        }));
  }
  return found;
}

}  // namespace picket
