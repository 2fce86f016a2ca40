#include "audit/analysis/folded_reads.h"

#include <absl/strings/match.h>

#include <algorithm>

#include "policy/compile/compile.h"

namespace picket {

namespace {

bool IsOnTheFile(const Condition& condition) {
  return condition.field == Field::kPath || condition.field == Field::kAccess ||
         condition.field == Field::kExists || condition.field == Field::kOrigin;
}

bool NamesForebears(const Clause& clause) {
  return clause.Find(Field::kParent) != nullptr || clause.Find(Field::kAncestor) != nullptr;
}

// A pattern that matches every name in each folder where this one matches some.
std::string WithAnyName(const std::string& pattern) {
  const size_t slash = pattern.rfind('/');
  if (slash == std::string::npos) return "*";
  const std::string name = pattern.substr(slash + 1);
  // The slash may be inside braces or brackets.
  if (name.find_first_of("}]") != std::string::npos) return "*";
  return pattern.substr(0, slash) + (name.empty() || absl::StrContains(name, "**") ? "/**" : "/*");
}

}  // namespace

absl::StatusOr<FoldedReads> FoldedReads::Create(std::vector<Rule> rules, const Anchors& anchors) {
  FoldedReads reads;
  std::erase_if(rules, [](const Rule& rule) { return rule.kind != PK_FILE; });
  if (rules.empty()) return reads;
  for (Rule& rule : rules) {
    reads.ids_.push_back(rule.id);
    if (rule.when || NamesForebears(rule.match) || std::ranges::any_of(rule.except, NamesForebears))
      reads.on_processes_.insert(rule.id);
    rule = {.kind = PK_FILE,
            .match = rule.match,
            .except = rule.except,
            .ignore_case = rule.ignore_case,
            .action = PK_RECORD};
    std::erase_if(rule.match.conditions, std::not_fn(IsOnTheFile));
    std::erase_if(rule.except, [](const Clause& clause) {
      return !std::ranges::all_of(clause.conditions, IsOnTheFile);
    });
  }
  ASSIGN_OR_RETURN(Tables by_path, Compile(rules));
  ASSIGN_OR_RETURN(reads.by_path_, Evaluator::Create(std::move(by_path), anchors));
  for (Rule& rule : rules) {
    rule.except.clear();
    for (Condition& condition : rule.match.conditions) {
      if (condition.field != Field::kPath) continue;
      for (AnyOf& values : condition.all) {
        // `dir/**` also matches `dir` itself, which is a name in the folder above.
        for (Value& value : AnyOf(values)) {
          const std::string top(absl::StripSuffix(absl::StripSuffix(value.text, "**"), "/"));
          values.push_back({WithAnyName(value.text), value.where});
          if (top != value.text && top.find('/') != std::string::npos)
            values.push_back({WithAnyName(top), value.where});
        }
      }
    }
  }
  ASSIGN_OR_RETURN(Tables by_folder, Compile(rules));
  ASSIGN_OR_RETURN(reads.by_folder_, Evaluator::Create(std::move(by_folder), anchors));
  return reads;
}

void FoldedReads::Judge(Evaluator& copies, std::string path, uint8_t facts,
                        std::set<std::string>& ids) const {
  const pk_lineage none{};
  const Decision decision = copies.Judge({.kind = PK_FILE,
                                          .lineage = &none,
                                          .path = std::move(path),
                                          .access = PK_READ,
                                          .facts = facts});
  for (const size_t rule : decision.rules) ids.insert(ids_[rule]);
  if ((decision.unknown & PK_UNKNOWN_RULES) != 0) ids.insert(ids_.begin(), ids_.end());
}

void FoldedReads::Add(const Event& read) {
  if (on_processes_.empty() || read.kind != PK_FILE || read.access != PK_READ) return;
  std::set<std::string> matched;
  Judge(*by_path_, read.path, read.facts, matched);
  std::ranges::set_intersection(matched, on_processes_,
                                std::inserter(of_repeats_, of_repeats_.end()));
}

void FoldedReads::Add(const MissingRecord& missing) {
  if (ids_.empty()) return;
  for (const absl::string_view path : missing.paths)
    Judge(*by_path_, std::string(path), 0, of_missing_);
  for (const absl::string_view folder : missing.folders)
    Judge(*by_folder_, absl::StrCat(absl::StripSuffix(folder, "/"), "/name"), 0, of_missing_);
}

}  // namespace picket
