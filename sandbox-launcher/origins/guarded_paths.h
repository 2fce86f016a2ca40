// The paths at which a file's origin can change a verdict.
#ifndef PICKET_SANDBOX_LAUNCHER_ORIGINS_GUARDED_PATHS_H_
#define PICKET_SANDBOX_LAUNCHER_ORIGINS_GUARDED_PATHS_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "policy/compile/pattern.h"
#include "policy/evaluate/evaluator.h"
#include "policy/model.h"

namespace picket {

class GuardedPaths {
 public:
  GuardedPaths(const Policy& policy, Anchors anchors);

  bool empty() const { return guards_.rules.empty(); }
  // A quick test: each guarded path has a component for which it holds.
  bool HasKeyName(absl::string_view path) const;

  bool IsGuardedFile(const std::string& path);
  // Whether moving the folder would count as reading what is in it.
  bool IsGuardedFolder(const std::string& path);

  // Whether some rule denies a read by the file alone, and this sandbox's hooks cannot fail a call.
  bool NeedsClosing() const { return !denials_.rules.empty(); }
  // Whether such a rule denies this file. `origin` is a pk_origin, or 0.
  bool Denies(const std::string& path, uint8_t origin);

 private:
  // Compiled on first use, which most starts never reach.
  struct RuleSet {
    std::vector<Rule> rules;
    std::unique_ptr<Evaluator> evaluator;
  };

  void AddGuard(const Rule& rule, const Clause& tests_origin);
  void AddKeyName(const Pattern& pattern);
  bool Matches(RuleSet& set, const Event& event) const;

  Anchors anchors_;
  RuleSet guards_;
  RuleSet denials_;
  absl::flat_hash_set<std::string> key_names_;
  std::vector<Segment> key_globs_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_ORIGINS_GUARDED_PATHS_H_
