// Which changes would later run on the host, or lead it astray.
#ifndef PICKET_SANDBOX_LAUNCHER_REVIEW_HAZARDS_H_
#define PICKET_SANDBOX_LAUNCHER_REVIEW_HAZARDS_H_

#include <memory>
#include <string>
#include <vector>

#include "policy/evaluate/evaluator.h"
#include "sandbox-launcher/review/changes.h"

namespace picket {

class Hazards {
 public:
  static absl::StatusOr<Hazards> Create(const Caller& caller, const std::string& workspace);

  // Why the change is held back; empty for most.
  std::string Of(const Review& review, const Change& change);

 private:
  std::string OfPath(const std::string& path);

  std::string workspace_;
  std::vector<Rule> rules_;
  std::unique_ptr<Evaluator> evaluator_;
  std::vector<std::string> git_places_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_REVIEW_HAZARDS_H_
