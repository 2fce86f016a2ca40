// Chooses records.
#ifndef PICKET_AUDIT_ANALYSIS_FILTER_H_
#define PICKET_AUDIT_ANALYSIS_FILTER_H_

#include <absl/time/time.h>

#include <string>
#include <vector>

#include "audit/trail/trail_reader.h"

namespace picket {

// A record must meet each list that is not empty, by any one of its entries.
struct RecordFilter {
  bool Matches(const Record& record) const;

  std::vector<std::string> types;
  std::vector<std::string> verdicts;
  // The rest are globs.
  std::vector<std::string> rules;
  std::vector<std::string> processes;  // an ID, a PID, or a program's path or name
  std::vector<std::string> hosts;      // or addresses
  // A folder stands for all below it, and a name for the last component.
  std::vector<std::string> paths;
  bool only_violations = false;  // and gaps
  absl::Time since = absl::InfinitePast();
  absl::Time until = absl::InfiniteFuture();
};

}  // namespace picket

#endif  // PICKET_AUDIT_ANALYSIS_FILTER_H_
