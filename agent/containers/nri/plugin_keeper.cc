#include "agent/containers/nri/plugin_keeper.h"

#include <spdlog/spdlog.h>

#include "agent/while_draining.h"

namespace picket {

absl::Status NriPluginKeeper::Start() {
  ASSIGN_OR_RETURN(plugin_, WhileDraining(node_, [this] { return process_.Start(socket_); }));
  if (!process_.IsRegistered()) spdlog::info("no runtime answers at {} yet", socket_);
  return node_.loop.Watch(plugin_.get(), [this] {
    node_.loop.Forget(plugin_.get());
    spdlog::error("the NRI plugin has ended");
    Restart();
  });
}

void NriPluginKeeper::Restart() {
  node_.loop.After(absl::Milliseconds(50), [this, alive = std::weak_ptr(alive_)] {
    if (alive.expired()) return;
    const absl::Status started = Start();
    if (started.ok()) return;
    spdlog::error("{}", std::string(started.message()));
    node_.loop.After(absl::Seconds(5), [this, alive] {
      if (!alive.expired()) Restart();
    });
  });
}

}  // namespace picket
