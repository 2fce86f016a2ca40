// A supervisor's handle on its gateway process.
#ifndef PICKET_GATEWAY_HOST_GATEWAY_PROCESS_H_
#define PICKET_GATEWAY_HOST_GATEWAY_PROCESS_H_

#include <sys/types.h>

#include <memory>
#include <optional>
#include <vector>

#include "absl/time/time.h"
#include "base/channel.h"
#include "base/fd.h"
#include "base/json.h"
#include "base/status.h"
#include "gateway/control_messages.h"
#include "gateway/plan.h"

namespace picket {

class GatewayProcess {
 public:
  // Starts a gateway as a child of this process. `fds` are the descriptors that GatewayFd lists.
  static absl::StatusOr<std::unique_ptr<GatewayProcess>> Start(const GatewayPlan& plan,
                                                               const GatewayRules& rules,
                                                               const std::vector<Fd>& fds);
  // Kills the gateway, and reaps it.
  ~GatewayProcess();

  // Continues the gateway if a signal has stopped it. Fails if it does not read within the timeout.
  absl::Status Send(const SupervisorToGateway& message, const std::vector<Fd>& fds = {});
  // Both fail if the gateway has gone, or has sent something malformed. TryReceive returns
  // nothing until a whole message has arrived.
  absl::StatusOr<GatewayToSupervisor> Receive();
  absl::StatusOr<std::optional<GatewayToSupervisor>> TryReceive();

  int fd() const { return channel_.fd(); }

 private:
  GatewayProcess(pid_t pid, Fd socket);

  pid_t pid_;
  Channel channel_;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_HOST_GATEWAY_PROCESS_H_
