#include "agent/service_listener.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <string>

#include "agent/api/control_socket.h"
#include "base/channel.h"
#include "base/child.h"
#include "base/files.h"

namespace picket {

namespace {

// Forked twice, so that it is no child of the agent's, which it may outlive.
absl::Status StartServing(const StateFolder& state, int socket) {
  ASSIGN_OR_RETURN(const Fd nothing, Open("/dev/null", O_RDWR));
  const pid_t child = fork();
  RETURN_IF_ERROR(Check(child, "cannot start a process"));
  if (child == 0) {
    if (setsid() >= 0 && fork() == 0 && chdir("/") == 0 &&
        PrepareForExec(std::array{nothing.get(), nothing.get(), nothing.get(), socket}).ok())
      Exec("/proc/self/exe", {"picket", kServeCommand}, {"PICKET_STATE_DIR=" + state.path()})
          .IgnoreError();
    _exit(0);
  }
  WaitFor(child);
  return absl::OkStatus();
}

}  // namespace

void ServiceListener::Close() {
  if (listener_.valid()) unlink(ServiceSocketOf(state_).c_str());
  listener_.Close();
}

absl::Status ServiceListener::Serve(const AdmitConfig& config, EventLoop& loop) {
  if (!config.admits_anyone()) {
    Close();
    return absl::OkStatus();
  }
  if (!listener_.valid()) {
    const std::string path = ServiceSocketOf(state_);
    ASSIGN_OR_RETURN(listener_, ListenForRoot(path, SOCK_STREAM | SOCK_NONBLOCK));
    RETURN_IF_ERROR(Check(chmod(path.c_str(), 0666), "cannot share ", path));
  }
  const Admission admission(config);
  // The others are still admitted, and the node's containers still guarded.
  if (!admission.status().ok()) spdlog::error("{}", std::string(admission.status().message()));
  return loop.Watch(listener_.get(), [this, admission] { Accept(admission); });
}

void ServiceListener::Accept(const Admission& admission) const {
  Channel client(Fd(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)));
  const absl::StatusOr<SocketPeer> peer = PeerOf(client.fd());
  if (!peer.ok()) return;
  const absl::Status started = admission.Admits(*peer)
                                   ? StartServing(state_, client.fd())
                                   : Error("the node's configuration does not admit you");
  if (!started.ok())
    client.Send(Encode(to_client::Answer{std::string(started.message())})).IgnoreError();
}

}  // namespace picket
