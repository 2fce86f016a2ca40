// Records in words. All that is returned is safe to print.
#ifndef PICKET_AUDIT_ANALYSIS_NARRATE_H_
#define PICKET_AUDIT_ANALYSIS_NARRATE_H_

#include <string>
#include <vector>

#include "audit/trail/record.h"

namespace picket {

// What a process did, such as "read /etc/hosts by cat".
std::string NarrateAction(const Record& record);

// One line of `picket log`.
std::string NarrateRecord(const Record& record);

// What happened, without who did it, and not shortened.
std::string NarrateSubject(const Record& record);

// A call's name and the gist of its input, such as "Bash: make test".
std::string NarrateCall(const ToolRecord& call);

// The lines that `picket log` prints below a snapshot's own.
std::vector<std::string> NarrateSnapshot(const SnapshotRecord& snapshot);

// The arguments as one line, each quoted if a shell would need it.
std::string CommandLineOf(const TextList& args);

}  // namespace picket

#endif  // PICKET_AUDIT_ANALYSIS_NARRATE_H_
