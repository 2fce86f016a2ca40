// Records in words. All that is returned is safe to print.
#ifndef PICKET_AUDIT_ANALYSIS_NARRATE_H_
#define PICKET_AUDIT_ANALYSIS_NARRATE_H_

#include <string>
#include <vector>

#include "audit/trail/trail_reader.h"

namespace picket {

// What a process did, such as "read /etc/hosts by cat".
std::string NarrateAction(const Record& record);

// One line of `picket log`.
std::string NarrateRecord(const Record& record);

// The same without who did it, and in full.
std::string NarrateSubject(const Record& record);

// The lines below that of a `snapshot`.
std::vector<std::string> NarrateSnapshot(const Record& record);

}  // namespace picket

#endif  // PICKET_AUDIT_ANALYSIS_NARRATE_H_
