// What this host can enforce.
#ifndef PICKET_SANDBOX_LAUNCHER_DOCTOR_H_
#define PICKET_SANDBOX_LAUNCHER_DOCTOR_H_

#include <string>
#include <vector>

#include "audit/state_folder.h"

namespace picket {

struct Finding {
  std::string name;
  bool ok = false;
  std::string detail;  // for a gap, with its fix
};

// Tries each feature for real where it can.
std::vector<Finding> ExamineHost(const StateFolder& state);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_DOCTOR_H_
