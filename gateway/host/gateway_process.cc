#include "gateway/host/gateway_process.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <utility>

#include "base/child.h"
#include "base/files.h"
#include "gateway/gateway.h"

namespace picket {
namespace {

constexpr size_t kMaxMessageBytes = 4096;

}  // namespace

GatewayProcess::GatewayProcess(pid_t pid, Fd socket)
    : pid_(pid), channel_(std::move(socket), kMaxMessageBytes) {
  SetSocketTimeout(fd(), absl::Seconds(15));
}

GatewayProcess::~GatewayProcess() {
  kill(pid_, SIGKILL);
  WaitFor(pid_);
}

absl::StatusOr<std::unique_ptr<GatewayProcess>> GatewayProcess::Start(const GatewayPlan& plan,
                                                                      const GatewayRules& rules,
                                                                      const std::vector<Fd>& fds) {
  ASSIGN_OR_RETURN(const Fd nothing, Open("/dev/null", O_RDWR));
  ASSIGN_OR_RETURN(auto control, SocketPair(SOCK_STREAM));
  const pid_t child = fork();
  RETURN_IF_ERROR(Check(child, "cannot start the gateway"));
  if (child == 0) {
    // Executed afresh, so that it holds nothing of the caller's but what it is sent.
    if (setsid() >= 0 && chdir("/") == 0 &&
        PrepareForExec(
            std::array{nothing.get(), nothing.get(), nothing.get(), control.second.get()})
            .ok())
      Exec("/proc/self/exe", {"picket", kGatewayCommand}, {}).IgnoreError();
    _exit(1);
  }
  control.second.Close();
  std::unique_ptr<GatewayProcess> gateway(new GatewayProcess(child, std::move(control.first)));
  RETURN_IF_ERROR(gateway->Send(to_gateway::Start{PackPlan(plan), PackRules(rules)}, fds));
  return gateway;
}

absl::Status GatewayProcess::Send(const SupervisorToGateway& message, const std::vector<Fd>& fds) {
  std::vector<int> numbers;
  numbers.reserve(fds.size());
  for (const Fd& fd : fds) numbers.push_back(fd.get());
  // The supervisor waits here and for the answer, and meanwhile enforces no limit.
  kill(pid_, SIGCONT);
  return channel_.Send(Encode(message), numbers);
}

absl::StatusOr<GatewayToSupervisor> GatewayProcess::Receive() {
  ASSIGN_OR_RETURN(const Json message, channel_.Receive());
  return Decode<GatewayToSupervisor>(message);
}

absl::StatusOr<std::optional<GatewayToSupervisor>> GatewayProcess::TryReceive() {
  ASSIGN_OR_RETURN(const std::optional<Json> message, channel_.TryReceive());
  if (!message) return std::nullopt;
  ASSIGN_OR_RETURN(GatewayToSupervisor decoded, Decode<GatewayToSupervisor>(*message));
  return std::optional(std::move(decoded));
}

}  // namespace picket
