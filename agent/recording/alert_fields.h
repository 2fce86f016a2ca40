// What a violation's record has so that it stands alone: what its rules mean, and whose run it is.
#ifndef PICKET_AGENT_RECORDING_ALERT_FIELDS_H_
#define PICKET_AGENT_RECORDING_ALERT_FIELDS_H_

#include <map>
#include <string>
#include <vector>

#include "audit/trail/fields.h"
#include "audit/trail/sandbox_records.h"
#include "policy/model.h"

namespace picket {

class AlertFields {
 public:
  explicit AlertFields(const StartRecord& start);

  // For an event that these rules match. The result is valid until the next call.
  const Fields& Of(const std::vector<std::string>& rules);

 private:
  struct Meaning {
    size_t action = PK_ALERT;
    size_t severity = 1;
    std::string reason;
    std::vector<std::string> tags;
  };

  // Several policies of one container may use an ID.
  std::multimap<std::string, Meaning> meanings_;
  Json context_;
  std::vector<std::string> last_rules_;
  Fields fields_;
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_ALERT_FIELDS_H_
