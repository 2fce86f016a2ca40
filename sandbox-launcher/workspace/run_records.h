// Reads all the pieces of a run's trail.
#ifndef PICKET_SANDBOX_LAUNCHER_WORKSPACE_RUN_RECORDS_H_
#define PICKET_SANDBOX_LAUNCHER_WORKSPACE_RUN_RECORDS_H_

#include <functional>
#include <string>

#include "audit/trail/record.h"

namespace picket {

// Returns whether all that is stored could be read, from the run's start on.
bool ForEachRecordOfRun(const std::string& trail, const std::function<void(const Record&)>& visit);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_WORKSPACE_RUN_RECORDS_H_
