// Drafts a policy from runs that were good.
#ifndef PICKET_AUDIT_ANALYSIS_LEARN_H_
#define PICKET_AUDIT_ANALYSIS_LEARN_H_

#include <map>
#include <set>
#include <string>

#include "audit/analysis/recorded_event.h"
#include "audit/trail/verify.h"

namespace picket {

class Learner {
 public:
  absl::Status AddTrail(const std::string& trail, TrailCheck& check);

  Json Draft() const;

  // What the runs did that was not learnt, each with the reason. Safe to print.
  struct Omissions {
    std::set<std::string> left_out;
    // The draft lets these pass all the same, as it does something like them.
    std::set<std::string> still_allowed;
  };
  // `draft` is the text of the policy.
  absl::StatusOr<Omissions> FindOmissions(const std::string& draft) const;

 private:
  // A path, by how it is spelt in a policy, and whether it was gone again by the end of its run.
  using Paths = std::map<std::string, bool>;

  void Add(const RecordedEvent& recorded, const Anchors& anchors);

  Paths reads_;
  Paths changes_;
  std::set<std::string> created_;
  std::set<std::string> programs_;
  std::set<std::string> workspaces_;
  std::map<std::string, std::set<int>> hosts_;
  std::set<std::string> looked_up_;
  std::set<std::string> left_out_;
  // By trail, then by record: what was alerted for or denied.
  std::map<std::string, std::map<std::string, std::string>> flagged_;
  Json mounts_ = Json::array();
  bool has_gvisor_ = false;
};

}  // namespace picket

#endif  // PICKET_AUDIT_ANALYSIS_LEARN_H_
