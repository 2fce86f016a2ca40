// Explains a trail's denials.
#ifndef PICKET_AUDIT_ANALYSIS_WHY_H_
#define PICKET_AUDIT_ANALYSIS_WHY_H_

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "audit/analysis/process_table.h"
#include "audit/trail/verify.h"
#include "base/json.h"
#include "base/status.h"
#include "policy/evaluate/egress_advice.h"

namespace picket {

struct Denial {
  int64_t seq = 0;  // of the first
  int64_t count = 0;
  std::string action;  // these are safe to print
  std::string verdict;
  std::vector<std::string> chain;  // the commands that led to it, the oldest first
  std::string tool_call;           // the ID of the call that led to it
  std::string asked;               // that call in words, or that there was none
  std::vector<std::string> reasons;
  Json change = Json::object();  // a policy that, added to the run's, would allow just this
};

// The commands that led to this one, the oldest first and its own last.
std::vector<std::string> CommandChain(const ProcessTable::Image& process);

// Equal denials are counted together. Stops at 1,000 different ones.
absl::StatusOr<std::vector<Denial>> ExplainDenials(const std::string& trail, TrailCheck& check);

// Why egress denied the event, and what would allow it.
EgressAdvice AdviseOnDenial(const Policy& policy, const Event& event);

}  // namespace picket

#endif  // PICKET_AUDIT_ANALYSIS_WHY_H_
