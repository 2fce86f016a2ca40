// Records in words. All that is returned is safe to print.
#ifndef PICKET_AUDIT_NARRATE_H_
#define PICKET_AUDIT_NARRATE_H_

#include <string>

#include "audit/trail_reader.h"

namespace picket {

// What a process did, such as "read /etc/hosts by cat".
std::string NarrateAction(const Record& record);

// One line of `picket log`.
std::string NarrateRecord(const Record& record);

}  // namespace picket

#endif  // PICKET_AUDIT_NARRATE_H_
