// A record of what a process did, as the event that was judged.
#ifndef PICKET_AUDIT_ANALYSIS_RECORDED_EVENT_H_
#define PICKET_AUDIT_ANALYSIS_RECORDED_EVENT_H_

#include <string>
#include <vector>

#include "audit/trail/trail_reader.h"
#include "policy/evaluate/evaluator.h"

namespace picket {

struct RecordedEvent {
  // Reuses its own memory. Returns false, with only `type` set, for a record of any other kind.
  bool Read(const Record& record);

  // Whether rules decided it: not a fork, an exit, a probe, a runtime's own act or a gateway's
  // check.
  bool IsJudged() const { return event.kind < PK_FORK && !probe && !of_runtime && !of_guard; }

  // Those that are views last as long as the record.
  absl::string_view type;
  Event event;  // without a lineage or ancestors
  absl::string_view process;
  absl::string_view parent_process;
  std::string cwd;
  // Of a `process` record: the programs that it comes of, its parent's last, and that one's
  // arguments.
  std::vector<Program> forebears;
  std::vector<std::string> parent_args;
  std::vector<std::string> marks;
  std::vector<std::string> rules;
  pk_action verdict = PK_RECORD;
  int64_t folded = 0;
  bool refused = false;
  bool failed = false;
  bool probe = false;
  bool inbound = false;
  bool of_runtime = false;
  bool of_guard = false;
};

}  // namespace picket

#endif  // PICKET_AUDIT_ANALYSIS_RECORDED_EVENT_H_
