// Judges a recorded run again.
#ifndef PICKET_AUDIT_ANALYSIS_REPLAY_H_
#define PICKET_AUDIT_ANALYSIS_REPLAY_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "audit/analysis/recorded_event.h"
#include "audit/trail/verify.h"

namespace picket {

struct Rejudged {
  const Record& record;
  const RecordedEvent& recorded;  // with the verdict and the rules of the run
  pk_action verdict = PK_RECORD;
  std::vector<std::string> rules;
};

struct ReplayResult {
  int64_t judged = 0;
  std::map<std::string, std::string> unknown;  // as FindBlindSpots gives it
};

// Replays under `policy`, or without one under the trail's own. Either way, the node's rules and
// the run's ports still apply. `visit` gets each record that matches a rule now, or did in the run.
// A `check` gets all.
absl::StatusOr<ReplayResult> Replay(const std::string& trail, const std::optional<Policy>& policy,
                                    const std::function<void(const Rejudged&)>& visit,
                                    TrailCheck* check = nullptr);

}  // namespace picket

#endif  // PICKET_AUDIT_ANALYSIS_REPLAY_H_
