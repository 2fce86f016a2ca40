#include "sandbox-launcher/init/init_link.h"

#include <sys/socket.h>

#include <csignal>

#include "absl/strings/ascii.h"
#include "base/channel.h"
#include "base/descriptors.h"
#include "base/files.h"
#include "sandbox-launcher/tiers/tier.h"

namespace picket {

absl::StatusOr<InitLink> InitLink::Spawn(Tier& tier, const MountPlan& mount_plan,
                                         const Cgroup& cgroup, const std::string& stage) {
  InitLink link;
  ASSIGN_OR_RETURN(auto control, SocketPair(SOCK_SEQPACKET));
  ASSIGN_OR_RETURN(link.errors_, MemoryFile("picket-errors", ""));
  link.control_ = std::move(control.first);
  const int on = 1;
  RETURN_IF_ERROR(Check(setsockopt(link.fd(), SOL_SOCKET, SO_PASSCRED, &on, sizeof(on)),
                        "cannot identify init"));
  const absl::Status started =
      tier.StartInit({mount_plan, cgroup, stage, control.second.get(), link.errors_.get()});
  if (!started.ok()) return link.ExplainFailure(started.message());
  return link;
}

absl::Status InitLink::ExplainFailure(absl::string_view otherwise) const {
  lseek(errors_.get(), 0, SEEK_SET);
  std::string text = ReadAll(errors_.get(), "the runtime's errors", 1 << 16).value_or("");
  absl::RemoveExtraAsciiWhitespace(&text);
  return Error("cannot build the sandbox: ",
               text.empty() ? otherwise : text.substr(std::max<size_t>(text.size(), 2000) - 2000));
}

std::optional<InitLink::Report> InitLink::Receive() {
  Report report;
  const Received received = ReceiveWithFds(fd(), &report.message, sizeof(report.message));
  for (const int passed : received.fds) report.fd = Fd(passed);
  report.sender = received.sender;
  if (received.size != sizeof(report.message)) return std::nullopt;
  return report;
}

absl::StatusOr<pid_t> InitLink::AwaitReady() {
  const std::optional<Report> report = Receive();
  if (!report || report->message.type != InitMessage::kReady)
    return ExplainFailure("its init ended early");
  return pid_ = report->sender;
}

absl::Status InitLink::Start(int32_t command, const WorkloadSpec& workload,
                             std::vector<int> passed) {
  InitSpec spec = workload.settings;
  spec.filter_length = workload.filter.size();
  spec.argument_count = workload.arguments.size();
  spec.variable_count = workload.environment.size();
  std::string bytes(reinterpret_cast<const char*>(&spec), sizeof(spec));
  bytes.append(reinterpret_cast<const char*>(workload.filter.data()),
               workload.filter.size() * sizeof(sock_filter));
  for (const auto& strings :
       {std::vector{workload.folder}, workload.arguments, workload.environment}) {
    for (const std::string& text : strings) bytes.append(text).push_back('\0');
  }
  return Start(command, bytes, std::move(passed));
}

absl::Status InitLink::Start(int32_t command, absl::string_view spec, std::vector<int> passed) {
  InitSpec head;
  spec.copy(reinterpret_cast<char*>(&head), sizeof(head));
  // sudo or a guest may have lower hard limits than the caller's, and init may not raise its own.
  for (int resource = 0; command == kMainCommand && resource < RLIM_NLIMITS; ++resource) {
    const auto which = static_cast<__rlimit_resource>(resource);
    rlimit limit{};
    const rlim_t wanted = head.inherited.limits.at(resource).rlim_max;
    if (prlimit(pid_, which, nullptr, &limit) == 0 &&
        std::exchange(limit.rlim_max, wanted) < wanted)
      prlimit(pid_, which, &limit, nullptr);
  }
  ASSIGN_OR_RETURN(const Fd file, MemoryFile("picket-workload", spec));
  passed.insert(passed.begin(), file.get());
  if (passed.at(kExtraFd) < 0) passed[kExtraFd] = file.get();
  const InitMessage start{.type = InitMessage::kStart, .command = command};
  return Check(SendWithFds(fd(), &start, sizeof(start), passed), "cannot start the workload");
}

bool InitLink::HasCleanExit() const {
  // Each peek goes on where the last one stopped.
  int offset = 0;
  setsockopt(fd(), SOL_SOCKET, SO_PEEK_OFF, &offset, sizeof(offset));
  bool found = false;
  for (InitMessage next;
       !found && recv(fd(), &next, sizeof(next), MSG_PEEK | MSG_DONTWAIT) == sizeof(next);)
    found =
        next.type == InitMessage::kExited && next.command == kMainCommand && next.value != SIGKILL;
  return found;
}

void InitLink::Send(InitMessage message) {
  send(fd(), &message, sizeof(message), MSG_NOSIGNAL | MSG_DONTWAIT);
}

}  // namespace picket
