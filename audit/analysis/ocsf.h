// Records as events of the Open Cybersecurity Schema Framework.
#ifndef PICKET_AUDIT_ANALYSIS_OCSF_H_
#define PICKET_AUDIT_ANALYSIS_OCSF_H_

#include <map>
#include <string>

#include "audit/analysis/call_tracker.h"
#include "audit/trail/trail_reader.h"

namespace picket {

// Takes one trail's records in order, since its first says what the others need.
class OcsfConverter {
 public:
  Json Convert(const Record& record);

 private:
  void AddJudgement(const Judgement& judgement, Json& event) const;

  CallTracker calls_;
  std::string host_;
  std::string user_;
  std::map<std::string, int> severities_;  // by rule
};

}  // namespace picket

#endif  // PICKET_AUDIT_ANALYSIS_OCSF_H_
