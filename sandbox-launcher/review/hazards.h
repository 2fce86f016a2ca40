// Which changes would later run on the host, or lead it astray.
#ifndef PICKET_SANDBOX_LAUNCHER_REVIEW_HAZARDS_H_
#define PICKET_SANDBOX_LAUNCHER_REVIEW_HAZARDS_H_

#include <memory>
#include <string>
#include <vector>

#include "policy/evaluate/evaluator.h"
#include "sandbox-launcher/review/pending_work.h"

namespace picket {

class Hazards {
 public:
  static absl::StatusOr<Hazards> Create(const Caller& caller, const std::string& workspace);

  // Why the change is held back; empty for most.
  std::string Of(const ChangeGroup& group);
  std::string Of(const FileDifference& file);
  // By the path alone.
  std::string OfPath(const std::string& path);

 private:
  explicit Hazards(const Caller& caller) : caller_(&caller) {}
  absl::Status FindLinks();
  std::string OfOwnName(const std::string& path);
  std::string OfLink(const FileDifference& file) const;
  bool ChangesOnlyInertSettings(const FileDifference& file) const;

  const Caller* caller_;
  std::string workspace_;
  std::vector<Rule> rules_;
  std::unique_ptr<Evaluator> evaluator_;
  std::vector<std::string> git_places_;
  // The host's links in the workspace, by each path that one leads to or through.
  std::multimap<std::string, std::string> links_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_REVIEW_HAZARDS_H_
