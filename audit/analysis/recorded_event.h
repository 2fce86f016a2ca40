// A record of what a process did, as the event that was judged.
#ifndef PICKET_AUDIT_ANALYSIS_RECORDED_EVENT_H_
#define PICKET_AUDIT_ANALYSIS_RECORDED_EVENT_H_

#include <string>
#include <vector>

#include "audit/trail/record.h"
#include "policy/evaluate/evaluator.h"

namespace picket {

struct RecordedEvent {
  // Fills this from a record, reusing its memory. False for a record that is not of an event.
  bool Read(const Record& record);

  // Whether rules decided the event: it is not a fork, an exit, a probe, a runtime's own action or
  // the result of one of the gateway's checks.
  bool IsJudged() const {
    return (event.kind < PK_FORK || event.kind == PK_TOOL || event.kind == PK_LISTEN) && !probe &&
           !of_runtime && !of_gateway_check;
  }

  Event event;  // without a lineage or ancestors
  std::vector<std::string> marks;
  std::vector<std::string> rules;
  pk_action verdict = PK_RECORD;

  bool probe = false;
  bool inbound = false;
  bool of_runtime = false;
  bool of_gateway_check = false;
  bool input_cut = false;  // rules saw more of this tool call than its record has
};

}  // namespace picket

#endif  // PICKET_AUDIT_ANALYSIS_RECORDED_EVENT_H_
