// A violation in words, the same for the user and for the workload.
#ifndef PICKET_SANDBOX_LAUNCHER_SUPERVISOR_VIOLATION_TEXT_H_
#define PICKET_SANDBOX_LAUNCHER_SUPERVISOR_VIOLATION_TEXT_H_

#include <string>

#include "agent/api/messages.h"
#include "policy/model.h"

namespace picket {

struct ViolationText {
  std::string line;  // all of it, as in "denied exec git push -f (rule ID): its reason"
  std::string reason;
  std::string remedy;  // a command that lifts the denial while the sandbox runs, if one does
};

ViolationText DescribeViolation(const Policy& policy, const ViolationNotice& notice,
                                const std::string& sandbox);

// Any line of Picket's, without a remedy that needs a running sandbox.
std::string ForAfterTheRun(std::string line);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SUPERVISOR_VIOLATION_TEXT_H_
