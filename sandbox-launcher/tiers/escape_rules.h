// What a runtime's own processes never do once the workload has started. If one does, the workload
// has taken it over.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_ESCAPE_RULES_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_ESCAPE_RULES_H_

#include <string>
#include <vector>

#include "policy/model.h"

namespace picket {

inline constexpr const char* kEscapeRule = "picket:runtime-escape";

// Each is a list of patterns. All else of the kind kills the sandbox.
struct RuntimeHabits {
  std::vector<std::string> programs;
  std::vector<std::string> files;  // of those that exist
  bool is_workload = false;        // the policy's other rules judge the same processes
};

void AddEscapeRules(const RuntimeHabits& habits, Policy& policy);

// Holds where the field is any of these.
Clause ClauseOf(Field field, const std::vector<std::string>& patterns);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_ESCAPE_RULES_H_
