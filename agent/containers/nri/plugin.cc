#include "agent/containers/nri/plugin.h"

#include <absl/strings/match.h>
#include <poll.h>
#include <sys/prctl.h>

#include <csignal>

#include "agent/containers/ask_agent.h"
#include "agent/containers/container.h"
#include "agent/containers/nri/connection.h"
#include "agent/containers/nri/nri_container.h"
#include "agent/containers/selection.h"
#include "base/child.h"
#include "base/files.h"

namespace picket {

namespace {

// Returns how long its start may wait for an agent, or nothing if no policy selects it.
absl::StatusOr<std::optional<absl::Duration>> WaitOfSelected(const StateFolder& state,
                                                             const ContainerRequest& request) {
  ASSIGN_OR_RETURN(const std::optional<Selection> selection, Selection::Read(state));
  const PodName pod = PodName::FromAnnotations(request.annotations);
  if (selection && (selection->Selects(pod, request.labels.value_or(Labels())) ||
                    selection->selected_pods.contains(pod.ToString())))
    return selection->wait;
  return std::nullopt;
}

// Under gVisor or in a virtual machine, the process is the whole pod's. The agent deals with those
// in other ways.
bool RunsOnThisKernel(const ContainerRequest& request) {
  if (request.pid <= 0) return false;
  const absl::StatusOr<std::string> groups =
      ReadFile(absl::StrCat("/proc/", request.pid, "/cgroup"));
  return (!groups.ok() || absl::StrContains(*groups, request.id)) &&
         !ReadProcessList(request.pid, "cmdline").at(0).starts_with("runsc-");
}

absl::Status AwaitBinding(const StateFolder& state, const ContainerRequest& request,
                          absl::Duration wait) {
  const absl::Time deadline = absl::Now() + wait;
  do {
    ASSIGN_OR_RETURN(const bool settled, AskToSettle(state, request, deadline));
    if (settled) return absl::OkStatus();
    absl::SleepFor(absl::Milliseconds(100));
  } while (absl::Now() < deadline);
  return Error("a policy selects this container, and no agent has bound it in ",
               absl::FormatDuration(wait), ", so it is not started");
}

class NriPlugin {
 public:
  NriPlugin(const StateFolder& state, NriConnection connection,
            const std::function<void()>& on_registered)
      : state_(state), connection_(std::move(connection)), on_registered_(on_registered) {}

  // Until the connection ends.
  absl::Status Serve() {
    while (true) {
      ASSIGN_OR_RETURN(const NriConnection::Request request, connection_.Receive());
      const ProtoMessage message(request.payload);
      RETURN_IF_ERROR(connection_.Reply(request, Answer(request.method, message)));
      if (request.method == "Synchronize" && message.Number(3) == 0) on_registered_();
    }
  }

 private:
  absl::StatusOr<std::string> Answer(const std::string& method, const ProtoMessage& message) {
    constexpr int kCreateEvent = 4;
    constexpr int kStartEvent = 6;
    if (method == "Configure") {
      if (message.Number(5) > 0) patience_ = absl::Milliseconds(message.Number(5)) / 2;
      return ProtoWriter().Number(2, 1 << (kCreateEvent - 1) | 1 << (kStartEvent - 1)).bytes();
    }
    if (method == "Synchronize") return ProtoWriter().Number(2, message.Number(3)).bytes();
    if (method == "CreateContainer")
      return Create(NriContainer::Parse(message.Message(1), message.Message(2)));
    // Older runtimes have one method for all events.
    const int shift = method == "StateChange" ? 1 : 0;
    if (method == "StartContainer" || (shift == 1 && message.Number(1) == kStartEvent))
      RETURN_IF_ERROR(Start(
          NriContainer::Parse(message.Message(1 + shift), message.Message(2 + shift)).request));
    return "";
  }

  // The kubelet tries again after a refusal here, whatever the pod's restart policy.
  absl::StatusOr<std::string> Create(const NriContainer& container) const {
    const ContainerRequest& request = container.request;
    ASSIGN_OR_RETURN(const auto wait, WaitOfSelected(state_, request));
    if (!wait) return "";
    ASSIGN_OR_RETURN(const auto reply,
                     AskAgent(state_,
                              SeccompRequest{request.annotations, request.labels.value_or(Labels()),
                                             request.seccomp},
                              patience_));
    if (!reply)
      return Error("a policy selects this container, and no agent answers, so it is not made yet");
    return container.tells_seccomp && reply->profile ? SeccompAdjustment(*reply->profile) : "";
  }

  // If the agent takes longer than the runtime waits, the container's process is stopped before it
  // executes anything. A child then continues or kills it, even if this plugin is replaced.
  absl::Status Start(const ContainerRequest& request) {
    ASSIGN_OR_RETURN(const auto wait, WaitOfSelected(state_, request));
    if (!wait || !RunsOnThisKernel(request)) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Fd process, OpenPidFd(request.pid));
    ASSIGN_OR_RETURN(const Fd stat, Open(absl::StrCat("/proc/", request.pid, "/stat"), O_RDONLY));
    ASSIGN_OR_RETURN(auto ends, SocketPair(SOCK_SEQPACKET));
    const pid_t child = fork();
    RETURN_IF_ERROR(Check(child, "cannot start a process"));
    if (child == 0) {
      ends.first.Close();
      Settle(request, *wait, process, ends.second);
    }
    ends.second.Close();
    if (pollfd answered{ends.first.get(), POLLIN, 0};
        poll(&answered, 1, static_cast<int>(absl::ToInt64Milliseconds(patience_))) == 1) {
      std::array<char, 2048> answer{};
      if (read(ends.first.get(), answer.data(), answer.size() - 1) <= 0)
        return Error("the agent could not be asked");
      return answer[0] == '+' ? absl::OkStatus() : Error(&answer[1]);
    }
    SendSignal(process, SIGSTOP);
    for (const absl::Time deadline = absl::Now() + patience_ / 2; !IsStopped(stat.get());
         absl::SleepFor(absl::Milliseconds(1))) {
      if (absl::Now() < deadline) continue;
      SendSignal(process, SIGKILL);
      return Error("the container could not be held until an agent has bound it");
    }
    return WriteAll(ends.first.get(), "stopped");
  }

  [[noreturn]] void Settle(const ContainerRequest& request, absl::Duration wait, const Fd& process,
                           const Fd& parent) {
    prctl(PR_SET_NAME, "picket-nri-wait");
    connection_.Close();
    const absl::Status bound = AwaitBinding(state_, request, wait);
    WriteAll(parent.get(), absl::StrCat(bound.ok() ? "+" : "-", bound.message())).IgnoreError();
    if (char stopped = 0; read(parent.get(), &stopped, 1) == 1 ||
                          (errno == ECONNRESET && read(parent.get(), &stopped, 1) == 1))
      SendSignal(process, bound.ok() ? SIGCONT : SIGKILL);
    _exit(0);
  }

  const StateFolder& state_;
  NriConnection connection_;
  const std::function<void()>& on_registered_;
  absl::Duration patience_ = absl::Seconds(1);  // half of the time that the runtime allows
};

}  // namespace

void RunNriPlugin(const StateFolder& state, const std::string& socket) {
  prctl(PR_SET_NAME, kNriPluginName);
  std::signal(SIGCHLD, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  Fd report(kNriReportFd);
  const auto report_once = [&report] {
    WriteAll(report.get(), absl::StrCat(getpid())).IgnoreError();
    report.Close();
  };
  // A runtime that restarts starts containers soon afterwards.
  for (absl::Duration pause = absl::Milliseconds(20);;
       pause = std::min(pause + absl::Milliseconds(1), absl::Seconds(1))) {
    if (absl::StatusOr<NriConnection> connection = NriConnection::Open(socket); connection.ok()) {
      const Fd lock = Open(NriLockOf(state), O_RDONLY | O_CREAT, 0600).value_or(Fd());
      const std::function<void()> on_registered = [&] {
        const struct flock shared{.l_type = F_RDLCK};
        fcntl(lock.get(), F_SETLK, &shared);
        pause = absl::Milliseconds(20);
        report_once();
      };
      NriPlugin(state, *std::move(connection), on_registered).Serve().IgnoreError();
    }
    report_once();
    absl::SleepFor(pause);
  }
}

}  // namespace picket
