#include "agent/containers/helper_process.h"

#include <sys/prctl.h>
#include <sys/socket.h>

#include <array>

#include "agent/api/control_socket.h"
#include "agent/api/sandbox_registry.h"
#include "agent/while_draining.h"
#include "base/child.h"
#include "base/files.h"
#include "control/cgroup_tree.h"
#include "gateway/gateway.h"

namespace picket {

namespace {

// Gives the channel a timeout, so that a helper that has stopped cannot stop the agent.
Channel ChannelWithTimeout(Fd socket) {
  SetSocketTimeout(socket.get(), absl::Seconds(5));
  return Channel(std::move(socket), 4096);
}

}  // namespace

void RunHolder() {
  prctl(PR_SET_NAME, "picket-holder");
  Channel control((Fd(kGatewayControlFd)));
  const std::vector<Fd> fds = control.Receive().ok() ? control.TakeFds() : std::vector<Fd>();
  while (fds.size() == 2) {
    Channel caller(Fd(accept4(fds[1].get(), nullptr, nullptr, SOCK_CLOEXEC)));
    if (caller.fd() < 0 && errno != EINTR) break;
    caller.Send(Json::object(), std::array{fds[0].get()}).IgnoreError();
  }
  _exit(1);
}

absl::Status StartInCgroup(const std::string& cgroup, const std::vector<std::string>& arguments,
                           Fd control, const std::function<absl::Status()>& enter) {
  ASSIGN_OR_RETURN(const Fd nothing, Open("/dev/null", O_RDWR));
  const pid_t child = fork();
  RETURN_IF_ERROR(Check(child, "cannot start a process"));
  if (child == 0) {
    // Forked twice, so that it is no agent's to reap.
    if (setsid() >= 0 && fork() == 0 && chdir("/") == 0 && enter().ok() &&
        PrepareForExec(std::array{nothing.get(), nothing.get(), nothing.get(), control.get()})
            .ok() &&
        WriteExisting(cgroup + "/cgroup.procs", "0").ok())
      Exec("/proc/self/exe", arguments, {}).IgnoreError();
    _exit(0);
  }
  WaitFor(child);
  return absl::OkStatus();
}

HelperProcess::HelperProcess(const Node& node, const Container& container)
    : node_(node),
      cgroup_(absl::StrCat(ParentOf(container.cgroup), "/picket-for-", container.SandboxId())),
      socket_(PeerSocketOf(node.state, container.SandboxId() + ".companion")) {}

absl::StatusOr<HelperProcess::Started> HelperProcess::Start(
    const char* command, const std::function<absl::Status()>& enter) const {
  Stop();
  RETURN_IF_ERROR(MakeFolder(cgroup_, 0755));
  ASSIGN_OR_RETURN(Fd listener, ListenForRoot(socket_, SOCK_STREAM));
  ASSIGN_OR_RETURN(auto control, SocketPair(SOCK_STREAM));
  RETURN_IF_ERROR(StartInCgroup(cgroup_, {"picket", command}, std::move(control.second), enter));
  return Started{ChannelWithTimeout(std::move(control.first)), std::move(listener)};
}

absl::StatusOr<Channel> HelperProcess::Call() const {
  ASSIGN_OR_RETURN(Fd socket, WhileDraining(node_, [this] { return ConnectTo(socket_); }));
  return ChannelWithTimeout(std::move(socket));
}

absl::Status HelperProcess::Send(Channel& channel, const Json& message,
                                 std::span<const int> fds) const {
  return WhileDraining(node_, [&] { return channel.Send(message, fds); });
}

absl::StatusOr<Json> HelperProcess::Receive(Channel& channel) const {
  return WhileDraining(node_, [&channel] { return channel.Receive(); });
}

void HelperProcess::Stop() const {
  unlink(socket_.c_str());
  // The kill is repeated, since the helper may be just joining its cgroup.
  for (int tries = 0; tries < 3 && KillCgroup(cgroup_).ok(); ++tries) {
    WhileDraining(node_, [this] {
      AwaitCgroupEvent(cgroup_, "populated", 0, absl::Seconds(1)).IgnoreError();
      RemoveCgroups({cgroup_}).IgnoreError();
    });
  }
}

}  // namespace picket
