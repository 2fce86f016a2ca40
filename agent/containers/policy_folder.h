// The policies for containers: a folder of files, such as a mounted ConfigMap, taken whole or not
// at all.
#ifndef PICKET_AGENT_CONTAINERS_POLICY_FOLDER_H_
#define PICKET_AGENT_CONTAINERS_POLICY_FOLDER_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "agent/api/config.h"
#include "agent/containers/container.h"
#include "agent/containers/selection.h"
#include "agent/node.h"

namespace picket {

// The policy of one container: all those that select it, merged with the node's.
struct EffectivePolicy {
  std::string hash;  // of the policies that make it up
  Policy policy;
};

// One file of the folder.
struct NamedPolicy {
  std::string name;
  std::string hash;
  Policy policy;
};

// Fails if an agent would find the folder invalid. Unless the configuration names a set of hooks,
// it assumes the strongest.
absl::Status CheckPolicyFolder(const AgentConfig& config);

class PolicyFolder {
 public:
  // Fails if the folder is invalid, and no earlier agent has kept a valid one.
  static absl::StatusOr<std::unique_ptr<PolicyFolder>> Open(const Node& node,
                                                            const AgentConfig& config,
                                                            std::function<void()> on_change);

  // Null where no policy selects it.
  std::shared_ptr<const EffectivePolicy> EffectivePolicyOf(const PodName& pod,
                                                           const Labels& labels);
  const Selection& selection() const { return selection_; }
  // Tells the hook which running pods are selected.
  void NoteSelectedPods(std::set<std::string> pods);

 private:
  using Files = std::map<std::string, std::string>;
  PolicyFolder(const Node& node, const AgentConfig& config, std::function<void()> on_change)
      : node_(node), config_(config), on_change_(std::move(on_change)) {}
  absl::Status Reload();
  absl::Status Adopt(const Files& files);
  void OnFolderEvent();

  Node node_;
  const AgentConfig& config_;
  std::function<void()> on_change_;
  Fd notifications_;
  bool reload_due_ = false;

  std::vector<NamedPolicy> entries_;
  std::map<std::string, std::shared_ptr<const EffectivePolicy>> effective_policies_;
  Selection selection_;
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_POLICY_FOLDER_H_
