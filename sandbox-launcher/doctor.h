// What this host can enforce.
#ifndef PICKET_SANDBOX_LAUNCHER_DOCTOR_H_
#define PICKET_SANDBOX_LAUNCHER_DOCTOR_H_

#include <string>
#include <vector>

#include "audit/trail/state_folder.h"
#include "sandbox-launcher/caller.h"

namespace picket {

struct Finding {
  std::string name;
  bool ok = false;
  std::string detail;     // with the fix, where it is not ok
  bool optional = false;  // something that most hosts can do without
};

// Tries each feature for real where it can.
std::vector<Finding> ExamineHost(const Caller& caller);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_DOCTOR_H_
