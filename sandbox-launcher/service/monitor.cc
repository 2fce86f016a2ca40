#include "sandbox-launcher/service/monitor.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "agent/api/service.h"
#include "base/channel.h"
#include "base/child.h"
#include "base/event_loop.h"
#include "base/text.h"
#include "sandbox-launcher/inherited.h"
#include "sandbox-launcher/service/caller_context.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

namespace {

struct ServedRequest {
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  Fd folder;
  std::map<int, Fd> descriptors;
};

std::vector<std::string> SplitWords(const Bytes& bytes) {
  std::vector<std::string> words = absl::StrSplit(std::string(bytes.begin(), bytes.end()), '\0');
  words.pop_back();
  return words;
}

absl::StatusOr<ServedRequest> ReceiveRequest(Channel& client) {
  for (ServedRequest request;;) {
    ASSIGN_OR_RETURN(const Json received, client.Receive());
    ASSIGN_OR_RETURN(const ClientToService message, Decode<ClientToService>(received));
    std::vector<Fd> fds = client.TakeFds();
    if (fds.size() != 1) return Error("a descriptor is missing");
    if (const auto* given = std::get_if<to_service::Descriptor>(&message)) {
      request.descriptors[given->number] = std::move(fds[0]);
    } else if (const auto* start = std::get_if<to_service::Start>(&message)) {
      request.arguments = SplitWords(start->arguments);
      request.environment = SplitWords(start->environment);
      request.folder = std::move(fds[0]);
      return request;
    }
  }
}

// Gives each of the caller's descriptors its own number. `kept` may be moved out of their way.
absl::Status PlaceDescriptors(std::map<int, Fd> descriptors, Fd& kept) {
  std::vector<Fd> in_the_way;
  const auto move_aside = [&](Fd& fd) {
    while (descriptors.contains(fd.get()) && fd.valid())
      in_the_way.push_back(std::exchange(fd, Fd(fcntl(fd.get(), F_DUPFD_CLOEXEC, 0))));
  };
  move_aside(kept);
  for (auto& [number, fd] : descriptors) move_aside(fd);
  in_the_way.clear();
  for (const auto& [number, fd] : descriptors)
    RETURN_IF_ERROR(Check(dup2(fd.get(), number), "cannot take over descriptor ", number));
  return absl::OkStatus();
}

absl::Status BecomeCallersCommand(ServedRequest& request, Caller& caller) {
  // Job control stops only a process group that has a parent elsewhere in its session.
  setpgid(0, 0);
  ServeOnly(caller);
  const int entered = fchdir(request.folder.get());
  const absl::Status in_folder = Check(entered, "cannot enter your current folder");
  request.folder.Close();
  RETURN_IF_ERROR(PlaceDescriptors(std::move(request.descriptors), caller.elevated_from));
  RETURN_IF_ERROR(in_folder);
  ASSIGN_OR_RETURN(const Inherited inherited, ReadInherited(caller.process));
  // Root's own files are never writable by others.
  umask(inherited.umask | 022);
  DescribeCaller(request.environment, caller);
  return absl::OkStatus();
}

// Returns once the command has ended.
absl::Status Monitor(Channel& client, pid_t command) {
  ASSIGN_OR_RETURN(const auto loop, EventLoop::Create());
  const auto on_child = [&] {
    int status = 0;
    if (waitpid(command, &status, WNOHANG | WUNTRACED) != command) return;
    if (!WIFSTOPPED(status)) {
      client.Send(Encode(to_client::Exited{ShellStatus(status)})).IgnoreError();
      loop->Stop();
    } else if (WSTOPSIG(status) == SIGTSTP) {
      client.Send(Encode(to_client::Stopped{})).IgnoreError();
    }
  };
  // Whoever ends the caller's cgroup also signals the client, which passes that on.
  RETURN_IF_ERROR(loop->OnSignals({SIGCHLD, SIGTERM, SIGHUP}, [&](int) { on_child(); }));
  on_child();
  RETURN_IF_ERROR(loop->Watch(client.fd(), [&] {
    const absl::StatusOr<std::optional<Json>> received = client.TryReceive();
    if (!received.ok()) {
      loop->Forget(client.fd());
      // It must run to find that its client has gone.
      kill(command, SIGCONT);
    } else if (received->has_value()) {
      const absl::StatusOr<to_service::Signal> signal = FromJson<to_service::Signal>(**received);
      if (signal.ok() && std::ranges::count(kServiceSignals, signal->number) > 0)
        kill(command, signal->number);
    }
  }));
  loop->Run();
  return absl::OkStatus();
}

}  // namespace

void RunMonitor(const ServedCommand& run) {
  // More than the kernel allows for a command's arguments and environment.
  constexpr size_t kLargestRequest = 8 << 20;
  std::optional<Channel> client(std::in_place, Fd(kServedSocketFd), kLargestRequest);
  absl::StatusOr<Caller> caller = JoinCaller(client->fd());
  to_client::Answer answer;
  if (!caller.ok()) answer.refusal = std::string(caller.status().message());
  if (!client->Send(Encode(answer)).ok() || !caller.ok()) _exit(1);
  absl::StatusOr<ServedRequest> request = ReceiveRequest(*client);
  if (!request.ok() || request->arguments.empty()) _exit(1);

  const pid_t command = fork();
  if (command == 0) {
    client.reset();
    const absl::Status became = BecomeCallersCommand(*request, *caller);
    if (!became.ok()) Say(became.message());
    _exit(became.ok() ? run(*caller, request->arguments) : 125);
  }
  // A pipe's reader must see its end as soon as the command has closed it.
  request = Error("it was handed over");
  _exit(command > 0 && Monitor(*client, command).ok() ? 0 : 1);
}

}  // namespace picket
