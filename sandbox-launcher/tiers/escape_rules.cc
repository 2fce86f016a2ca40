#include "sandbox-launcher/tiers/escape_rules.h"

namespace picket {

Clause ClauseOf(Field field, const std::vector<std::string>& patterns) {
  AnyOf values;
  for (const std::string& pattern : patterns) values.push_back({pattern, {}});
  return {{{field, {std::move(values)}}}};
}

void AddEscapeRules(const RuntimeHabits& habits, Policy& policy) {
  const auto add = [&](pk_kind kind, Clause match, Field field,
                       const std::vector<std::string>& usual) {
    policy.rules.push_back(
        {.id = kEscapeRule,
         .built_in = true,
         .of_runtime = !habits.is_workload,
         .kind = kind,
         .match = std::move(match),
         .action = PK_KILL,
         .severity = "critical",
         .reason = "The runtime never does this, so the workload has broken into it."});
    if (!usual.empty()) policy.rules.back().except = {ClauseOf(field, usual)};
  };
  add(PK_EXEC, {}, Field::kProgram, habits.programs);
  Clause files = ClauseOf(Field::kExists, {"true"});
  // All but the root itself, which a file server opens in order to sync.
  files.conditions.push_back(ClauseOf(Field::kPath, {"/*/**"}).conditions[0]);
  add(PK_FILE, std::move(files), Field::kPath, habits.files);
  add(PK_CONNECT, ClauseOf(Field::kProtocol, {"unix"}), Field::kPath, {});
}

}  // namespace picket
