// One search of a Sigma rule's `detection`: its fields, modifiers and values.
#ifndef PICKET_POLICY_SIGMA_SEARCH_H_
#define PICKET_POLICY_SIGMA_SEARCH_H_

#include "base/json.h"
#include "policy/model.h"

namespace picket {

struct LogSource {
  pk_kind kind = PK_EXEC;
  bool is_auditd = false;
};

// Translates a search to a condition of `when`, for a rule that ignores case.
absl::StatusOr<Json> TranslateSearch(const Yaml& search, const LogSource& source);

}  // namespace picket

#endif  // PICKET_POLICY_SIGMA_SEARCH_H_
