// A started gateway, from its supervisor's side.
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
#include "gateway/plan.h"

namespace picket {

class GatewayProcess {
 public:
  // `fds` are those of GatewayFd.
  static absl::StatusOr<std::unique_ptr<GatewayProcess>> Start(const GatewayPlan& plan,
                                                               const GatewayRules& rules,
                                                               const std::vector<Fd>& fds);
  // Kills it.
  ~GatewayProcess();

  // Continues it if a signal has stopped it. Fails, after a while, if it still does not read.
  absl::Status Send(const Json& order, const std::vector<Fd>& fds = {});
  absl::StatusOr<std::optional<Json>> TryReceive() { return channel_.TryReceive(); }
  absl::StatusOr<Json> Receive() { return channel_.Receive(); }
  // Sets how long a send or a receive may wait.
  void SetPatience(absl::Duration patience) const;
  int fd() const { return channel_.fd(); }

 private:
  GatewayProcess(pid_t pid, Fd socket);

  pid_t pid_;
  Channel channel_;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_HOST_GATEWAY_PROCESS_H_
