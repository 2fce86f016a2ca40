// One record as the report's script reads it.
#ifndef PICKET_AUDIT_REPORT_REPORT_EVENT_H_
#define PICKET_AUDIT_REPORT_REPORT_EVENT_H_

#include <string>

#include "audit/analysis/call_tracker.h"
#include "policy/model.h"

namespace picket {

// The same bits as in script/data.js.
enum EventFlag : uint8_t {
  kEventChanged = 1,
  kEventFailed = 2,
  kEventUnexplained = 4,
  kEventTampered = 8,
  kEventAudited = 16,
  kEventContacted = 32,
};

struct ReportedAs {
  int process = -1;
  CallTracker::Attribution attribution;
  bool is_tampered = false;
};

// Returns a JSON array, since names would be most of a large page.
std::string ReportEvent(const Record& record, const ReportedAs& context, const Policy& policy);

}  // namespace picket

#endif  // PICKET_AUDIT_REPORT_REPORT_EVENT_H_
