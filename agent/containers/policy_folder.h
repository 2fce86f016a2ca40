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
#include "agent/containers/named_policy.h"
#include "agent/node.h"

namespace picket {

// Fails if an agent would find the folder invalid. Unless the configuration names a set of hooks,
// it assumes the strongest.
absl::Status CheckPolicyFolder(const AgentConfig& config);

class PolicyFolder {
 public:
  // Fails if the folder is invalid, and no earlier agent has kept a valid one.
  static absl::StatusOr<std::unique_ptr<PolicyFolder>> Open(const Node& node,
                                                            const AgentConfig& config,
                                                            std::function<void()> on_change);

  const std::vector<NamedPolicy>& entries() const { return entries_; }
  // Whether the folder was valid when it was last read.
  bool is_valid() const { return is_valid_; }
  // Keeps the last valid ones if it fails.
  absl::Status Reload();

 private:
  using Files = std::map<std::string, std::string>;
  PolicyFolder(const Node& node, const AgentConfig& config, std::function<void()> on_change)
      : node_(node), config_(config), on_change_(std::move(on_change)) {}
  absl::Status Adopt(const Files& files);
  void OnFolderEvent();

  Node node_;
  const AgentConfig& config_;
  std::function<void()> on_change_;
  Fd notifications_;
  bool reload_due_ = false;
  bool is_valid_ = false;

  std::vector<NamedPolicy> entries_;
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_POLICY_FOLDER_H_
