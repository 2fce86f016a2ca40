// Takes a sandbox's denials from the node agent, and writes them to its $PICKET_DENIALS.
#ifndef PICKET_SANDBOX_LAUNCHER_SUPERVISOR_DENIAL_FEED_H_
#define PICKET_SANDBOX_LAUNCHER_SUPERVISOR_DENIAL_FEED_H_

#include <cstdint>
#include <string>
#include <utility>

#include "agent/api/client.h"
#include "control/event_source.h"
#include "sandbox-launcher/supervisor/denial_file.h"
#include "sandbox-launcher/supervisor/reporter.h"

namespace picket {

class DenialFeed {
 public:
  struct Parts {
    DenialFile& file;
    const Policy& policy;
    AgentClient& agent;
    EventSource* event_source;  // may be null
    EventLoop& loop;
    Reporter& reporter;
    std::function<void(const ViolationNotice&, const Json& line)> on_denial;
  };

  explicit DenialFeed(Parts parts) : parts_(std::move(parts)) {}

  // Call it before the workload starts.
  void Watch();
  // These two only schedule the work, so they may be called during a call to the agent.
  void OnNotice();
  void Ask(uint64_t question);

  // Takes the new denials at once: those that the agent has announced, or with `all` any.
  void Take(bool all) {
    if (all || is_announced_) Update();
  }

 private:
  void Update();
  std::string LineOf(const ViolationNotice& denial);

  Parts parts_;
  absl::Status fault_;  // is told with the first denial that it affects
  bool told_fault_ = false;
  bool is_announced_ = false;
  uint64_t denials_ = 0;
  uint64_t asked_ = 0;
  bool answer_is_due_ = false;
  absl::Duration next_unasked_update_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SUPERVISOR_DENIAL_FEED_H_
