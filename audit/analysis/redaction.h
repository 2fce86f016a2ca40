// Copies of records without the credentials that a workload's texts may hold.
#ifndef PICKET_AUDIT_ANALYSIS_REDACTION_H_
#define PICKET_AUDIT_ANALYSIS_REDACTION_H_

#include <string>

#include "audit/trail/record.h"

namespace picket {

// Returns the record's line, or else one that lists its `redacted` fields and ends with the
// `original_hash`, by which the chain can still be followed.
std::string Redact(const Record& record);

// Empty unless the line is of a redacted record.
absl::string_view OriginalHashOf(absl::string_view line);

}  // namespace picket

#endif  // PICKET_AUDIT_ANALYSIS_REDACTION_H_
