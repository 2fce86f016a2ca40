// For a wait that the agent's main loop cannot put off.
#ifndef PICKET_AGENT_WHILE_DRAINING_H_
#define PICKET_AGENT_WHILE_DRAINING_H_

#include <chrono>
#include <future>

#include "agent/node.h"

namespace picket {

// Runs `wait` on another thread, and records every sandbox's events meanwhile. `wait` must touch
// nothing that recording does.
template <typename Wait>
auto WhileDraining(const Node& node, Wait wait) {
  auto result = std::async(std::launch::async, std::move(wait));
  while (result.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready) node.Drain();
  return result.get();
}

}  // namespace picket

#endif  // PICKET_AGENT_WHILE_DRAINING_H_
