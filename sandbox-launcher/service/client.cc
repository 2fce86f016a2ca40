#include "sandbox-launcher/service/client.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "agent/api/control_socket.h"
#include "agent/api/service.h"
#include "base/child.h"
#include "base/event_loop.h"
#include "base/files.h"
#include "sandbox-launcher/inherited.h"
#include "sandbox-launcher/supervisor/job_control.h"

namespace picket {

namespace {

Bytes JoinWords(const std::vector<std::string>& words) {
  Bytes bytes;
  for (const std::string& word : words)
    bytes.insert(bytes.end(), word.c_str(), word.c_str() + word.size() + 1);
  return bytes;
}

absl::Status SendCommand(Channel& service, const std::vector<std::string>& arguments) {
  std::vector<int> fds = InheritableFds(getpid());
  fds.insert(fds.end(), {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO});
  for (const int fd : fds)
    RETURN_IF_ERROR(service.Send(Encode(to_service::Descriptor{fd}), std::array{fd}));
  ASSIGN_OR_RETURN(const Fd folder, Open(".", O_PATH));
  return service.Send(Encode(to_service::Start{JoinWords(arguments), JoinWords(OwnEnvironment())}),
                      std::array{folder.get()});
}

// Stands in for the command in the caller's job, until that has ended.
absl::StatusOr<int> RunThroughService(Channel& service, const std::vector<std::string>& arguments) {
  ASSIGN_OR_RETURN(const auto loop, EventLoop::Create());
  const auto pass_on = [&service](int signal) {
    service.Send(Encode(to_service::Signal{signal})).IgnoreError();
  };
  bool job_is_stopping = false;
  RETURN_IF_ERROR(loop->OnSignals(kServiceSignals, [&](int signal) {
    job_is_stopping |= signal == SIGTSTP;
    pass_on(signal);
  }));
  RETURN_IF_ERROR(SendCommand(service, arguments));

  absl::StatusOr<int> status = Error("the service's process for this command died");
  RETURN_IF_ERROR(loop->Watch(service.fd(), [&] {
    const absl::StatusOr<Json> received = service.Receive();
    const absl::StatusOr<ServiceToClient> message =
        received.ok() ? Decode<ServiceToClient>(*received) : received.status();
    if (message.ok() && std::holds_alternative<to_client::Stopped>(*message)) {
      // A Ctrl-Z in the sandbox's terminal has yet to reach the rest of the job.
      StopAsJob(std::exchange(job_is_stopping, false) ? getpid() : 0);
      return pass_on(SIGCONT);
    }
    if (const auto* exited = message.ok() ? std::get_if<to_client::Exited>(&*message) : nullptr)
      status = exited->status;
    loop->Stop();
  }));
  loop->Run();
  return status;
}

}  // namespace

absl::StatusOr<Channel> ConnectToService(const StateFolder& state) {
  absl::StatusOr<Fd> socket = ConnectTo(ServiceSocketOf(state));
  if (!socket.ok())
    return Error("it is not running, or admits nobody; see admit in /etc/picket/agent.yaml");
  // It is about to get the caller's variables and descriptors.
  ASSIGN_OR_RETURN(const SocketPeer peer, PeerOf(socket->get()));
  if (peer.uid != 0) return Error("its socket is not root's");
  Channel service(*std::move(socket));
  ASSIGN_OR_RETURN(const Json received, service.Receive());
  ASSIGN_OR_RETURN(const auto answer, FromJson<to_client::Answer>(received));
  if (answer.refusal) return Error(*answer.refusal);
  return service;
}

absl::StatusOr<int> RunElevated(const Caller& caller, const std::vector<std::string>& arguments) {
  absl::StatusOr<Channel> service = ConnectToService(caller.state);
  if (service.ok()) return RunThroughService(*service, arguments);
  absl::StatusOr<int> status = RunThroughSudo(arguments);
  if (status.ok()) return status;
  return Error(status.status().message(), ". The service needs no sudo, but ",
               service.status().message());
}

}  // namespace picket
