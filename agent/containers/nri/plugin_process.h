// Starts and ends the NRI plugin's process, in a cgroup of its own, outside the agent's container.
#ifndef PICKET_AGENT_CONTAINERS_NRI_PLUGIN_PROCESS_H_
#define PICKET_AGENT_CONTAINERS_NRI_PLUGIN_PROCESS_H_

#include <string>

#include "audit/trail/state_folder.h"
#include "base/fd.h"

namespace picket {

// For a node's installer, which must know that NRI works before it removes the hook.
inline constexpr const char* kStartNriCommand = "--start-nri";

class NriPluginProcess {
 public:
  // Its cgroup goes below `cgroups` or, without that, at the top.
  NriPluginProcess(StateFolder state, const std::string& cgroups);

  // Ends any earlier plugin once this one has had its first try to register. Returns a pidfd.
  absl::StatusOr<Fd> Start(const std::string& socket) const;
  bool IsRegistered() const;
  // Ends the one that any agent of this state folder has started.
  void Stop() const;

 private:
  std::string NotePath() const { return state_.path() + "/nri.cgroup"; }

  StateFolder state_;
  std::string cgroup_;
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_NRI_PLUGIN_PROCESS_H_
