#include "agent/containers/gvisor_gate.h"

#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <array>
#include <csignal>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "agent/api/control_socket.h"
#include "agent/containers/bundle.h"
#include "base/descriptors.h"
#include "base/files.h"
#include "control/gvisor/trace.h"

namespace picket {

namespace {

// From the command line and the bundle of the `runsc create` that is calling.
absl::StatusOr<Container> IdentifyRunsc(pid_t runsc) {
  const std::vector<std::string> command = ReadProcessList(runsc, "cmdline");
  const std::string bundle = BundleOf(command);
  ASSIGN_OR_RETURN(const Json config,
                   ReadBundle(absl::StrCat("/proc/", runsc,
                                           bundle.starts_with("/") ? "/root" : "/cwd/", bundle)));
  const Json& annotations = FieldOf(config, "annotations");
  Container container{.id = command.back(),
                      .pod = PodName::FromAnnotations(annotations),
                      .name = "*",
                      .command = TextsOf(FieldOf(config, "process"), "args"),
                      .anchors = {"", "/root"},
                      .under_gvisor = true};
  // The last of a flag counts, and an annotation may overrule it.
  for (const std::string& word : command) {
    if (word.starts_with("--network") || word.starts_with("-network"))
      container.offline = word == "--network=none";
  }
  container.offline &= !annotations.contains("dev.gvisor.flag.network");
  container.has_pause = !container.pod.name.empty();
  if (!container.has_pause) container.labels = LabelsOf(annotations);
  // Only to tell its pod by, until the real one is known.
  container.cgroup = TextOf(FieldOf(config, "linux"), "cgroupsPath");
  return container;
}

// The sender of the next message, which stays in the stream.
pid_t PeekAtSender(int stream) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
  msghdr message{.msg_control = control.data(), .msg_controllen = control.size()};
  ucred sender{};
  if (recvmsg(stream, &message, MSG_PEEK | MSG_DONTWAIT | MSG_TRUNC) > 0 &&
      CMSG_FIRSTHDR(&message) != nullptr)
    std::memcpy(&sender, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(sender));
  return sender.pid;
}

}  // namespace

std::string GvisorSocketOf(const StateFolder& state) { return state.path() + "/gvisor.sock"; }

absl::StatusOr<std::unique_ptr<GvisorGate>> GvisorGate::Open(const Node& node,
                                                             absl::Duration timeout,
                                                             Handlers handlers) {
  std::unique_ptr<GvisorGate> gate(new GvisorGate(node, timeout, std::move(handlers)));
  ASSIGN_OR_RETURN(gate->listener_,
                   ListenForRoot(GvisorSocketOf(node.state), SOCK_SEQPACKET | SOCK_NONBLOCK));
  RETURN_IF_ERROR(node.loop.Watch(gate->listener_.get(), [self = gate.get()] { self->Accept(); }));
  return gate;
}

GvisorGate::~GvisorGate() { unlink(GvisorSocketOf(node_.state).c_str()); }

void GvisorGate::Accept() {
  Fd stream(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  ucred peer{};
  socklen_t size = sizeof(peer);
  const int yes = 1;
  if (getsockopt(stream.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      setsockopt(stream.get(), SOL_SOCKET, SO_PASSCRED, &yes, sizeof(yes)) != 0)
    return;
  absl::StatusOr<Container> container = IdentifyRunsc(peer.pid);
  if (!container.ok())
    return spdlog::error("refused a gVisor sandbox: {}", std::string(container.status().message()));
  const int number = stream.get();
  arrivals_[number] = {std::move(stream), *std::move(container), MonotonicNow() + timeout_};
  // Its greeting comes first.
  node_.loop.Rewatch(
      number,
      [this, number] {
        node_.loop.Forget(number);
        Decide(number);
      },
      EPOLLIN);
}

void GvisorGate::Decide(int stream) {
  Arrival& arrival = arrivals_.at(stream);
  absl::StatusOr<Answer> answer = handlers_.decide(arrival.container);
  if (answer.value_or(Answer::kPass) == Answer::kNotYet) {
    if (MonotonicNow() < arrival.deadline)
      return node_.loop.After(absl::Milliseconds(100), [this, stream] { Decide(stream); });
    answer = Error("Kubernetes has not said which labels its pod has");
  }
  std::array<char, 256> greeting{};
  if (!answer.ok()) {
    spdlog::error("refused the gVisor sandbox {}: {}", arrival.container.SandboxId(),
                  std::string(answer.status().message()));
  } else if (read(stream, greeting.data(), greeting.size()) > 0 &&
             WriteAll(stream, kTraceHandshake).ok() && *answer == Answer::kGuard) {
    return node_.loop.Rewatch(stream, [this, stream] { OnFirstMessage(stream); }, EPOLLIN);
  }
  arrivals_.erase(stream);
}

void GvisorGate::OnFirstMessage(int stream) {
  node_.loop.Forget(stream);
  Arrival arrival = std::move(arrivals_.extract(stream).mapped());
  arrival.container.pid = PeekAtSender(stream);
  if (arrival.container.pid > 0)
    handlers_.bind(std::move(arrival.container), std::move(arrival.stream));
}

}  // namespace picket
