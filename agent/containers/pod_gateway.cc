#include "agent/containers/pod_gateway.h"

#include <poll.h>
#include <spdlog/spdlog.h>

#include "base/text.h"
#include "control/cgroup_tree.h"
#include "gateway/gateway.h"
#include "gateway/host/namespace.h"
#include "gateway/host/sockets.h"
#include "gateway/plan.h"

namespace picket {

namespace {

std::vector<int> NumbersOf(const std::vector<Fd>& fds) {
  std::vector<int> numbers;
  std::ranges::transform(fds, std::back_inserter(numbers), &Fd::get);
  return numbers;
}

// A pod's gateway has no upload limit, peers or runtime, so it sends nothing but lines of text.
std::string LineToLog(const Json& json) {
  const absl::StatusOr<GatewayToSupervisor> message = Decode<GatewayToSupervisor>(json);
  if (!message.ok()) return std::string(message.status().message());
  if (const auto* told = std::get_if<from_gateway::Tell>(&*message)) return told->line;
  if (const auto* failed = std::get_if<from_gateway::Failed>(&*message)) return failed->line;
  return "it sent an unexpected message";
}

}  // namespace

absl::Status PodGateway::Serve(const Policy& policy) {
  ASSIGN_OR_RETURN(const GatewayRules compiled,
                   CompileForGateway(policy, sandbox_.binding().state().binding.generation));
  const Bytes rules = PackRules(compiled);
  if (control_ && helper_.Send(*control_, Encode(to_gateway::SetRules{rules})).ok())
    return absl::OkStatus();
  Disconnect();
  if (absl::StatusOr<Channel> earlier = helper_.Call();
      earlier.ok() && Reconnect(*std::move(earlier), rules).ok())
    return absl::OkStatus();
  return Start(rules);
}

absl::Status PodGateway::Reconnect(Channel control, const Bytes& rules) {
  sandbox_.DropGateway();
  ASSIGN_OR_RETURN(const std::vector<Fd> fds, sandbox_.ConnectGateway());
  // The gateway gets only the socket, and no BPF map, since by now it has read a workload's bytes.
  RETURN_IF_ERROR(
      helper_.Send(control, Encode(to_gateway::SetAgent{}), std::array{fds[kAgentFd].get()}));
  RETURN_IF_ERROR(helper_.Send(control, Encode(to_gateway::SetRules{rules})));
  return Listen(std::move(control));
}

absl::Status PodGateway::Start(const Bytes& rules) {
  // Each of a pod's containers needs a port of its own. These are above the kernel's default
  // ephemeral ports, and above NodePorts.
  constexpr uint32_t kFirstPort = 61000;
  constexpr uint32_t kPorts = 4000;
  const std::vector<pid_t> members = MembersOf(container_.cgroup);
  if (std::ranges::count(members, container_.pid) == 0) return Error("the container has ended");
  ASSIGN_OR_RETURN(const NetworkNamespace space, NetworkNamespace::Of(container_.pid));
  uint16_t port = 0;
  absl::StatusOr<std::vector<Fd>> sockets;
  for (int tries = 0; tries < 20 && !sockets.ok(); ++tries) {
    port = kFirstPort + arc4random_uniform(kPorts);
    sockets = MakeGatewaySockets(space, kOnlyLoopback, port);
  }
  RETURN_IF_ERROR(sockets.status());
  ASSIGN_OR_RETURN(HelperProcess::Started started,
                   helper_.Start(kGatewayCommand, [&space] { return space.Enter(); }));
  sandbox_.DropGateway();
  ASSIGN_OR_RETURN(std::vector<Fd> fds, sandbox_.ConnectGateway());
  std::ranges::move(*sockets, std::back_inserter(fds));
  fds.push_back(std::move(started.listener));
  // A pod's look-ups must never go to the agent's own resolver.
  const GatewayPlan plan{
      .slot = sandbox_.binding().slot(),
      .resolver = container_.resolver.empty() ? "127.0.0.1:53" : container_.resolver,
      .search = container_.search};
  RETURN_IF_ERROR(helper_.Send(started.control, Encode(to_gateway::Start{PackPlan(plan), rules}),
                               NumbersOf(fds)));
  sandbox_.binding().state().gateway_port = port;
  return Listen(std::move(started.control));
}

absl::Status PodGateway::Listen(Channel control) {
  return node_.loop.Watch(control_.emplace(std::move(control)).fd(), [this] {
    const absl::StatusOr<std::optional<Json>> message = control_->TryReceive();
    control_->TakeFds();
    if (message.ok() && message->has_value())
      spdlog::warn("the gateway of {}: {}", container_.SandboxId(),
                   Printable(LineToLog(**message)));
    if (message.ok()) return;
    Disconnect();
    on_death_();
  });
}

void PodGateway::Disconnect() {
  if (control_) node_.loop.Forget(control_->fd());
  control_.reset();
}

void PodGateway::Finish() {
  if (control_ && helper_.Send(*control_, Encode(to_gateway::Finish{.flush = true})).ok()) {
    // The gateway waits for the agent to acknowledge some records, so the agent keeps reading.
    const absl::Duration deadline = MonotonicNow() + absl::Seconds(3);
    for (pollfd done{control_->fd(), POLLIN, 0};
         poll(&done, 1, 1) == 0 && MonotonicNow() < deadline;) {
      sandbox_.HearGateway();
      node_.Drain();
    }
  }
  Disconnect();
  helper_.Stop();
}

}  // namespace picket
