// Keeps an NRI plugin of this build running for as long as the agent does.
#ifndef PICKET_AGENT_CONTAINERS_NRI_PLUGIN_KEEPER_H_
#define PICKET_AGENT_CONTAINERS_NRI_PLUGIN_KEEPER_H_

#include <memory>
#include <string>

#include "agent/containers/nri/plugin_process.h"
#include "agent/node.h"

namespace picket {

class NriPluginKeeper {
 public:
  NriPluginKeeper(const Node& node, const ContainersConfig& config)
      : node_(node), socket_(config.nri), process_(node.state, config.cgroups) {}
  // Leaves the plugin running, for the next agent.
  ~NriPluginKeeper() { node_.loop.Forget(plugin_.get()); }

  absl::Status Start();
  // Updates its metric.
  void Measure() const { node_.metrics.SetNriConnected(process_.IsRegistered()); }

 private:
  void Restart();

  Node node_;
  std::string socket_;
  NriPluginProcess process_;
  Fd plugin_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();  // for timers that outlive it
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_NRI_PLUGIN_KEEPER_H_
