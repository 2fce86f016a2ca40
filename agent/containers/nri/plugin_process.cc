#include "agent/containers/nri/plugin_process.h"

#include <absl/strings/numbers.h>
#include <sys/socket.h>

#include <csignal>

#include "agent/containers/container.h"
#include "agent/containers/helper_process.h"
#include "agent/containers/nri/plugin.h"
#include "audit/trail/node_key.h"
#include "base/channel.h"
#include "base/child.h"
#include "base/files.h"
#include "control/cgroup_tree.h"

namespace picket {

NriPluginProcess::NriPluginProcess(StateFolder state, const std::string& cgroups)
    : state_(std::move(state)),
      cgroup_(absl::StrCat(cgroups.empty() ? CgroupMount().value_or("") : cgroups, "/picket-nri-",
                           Sha256(state_.path()).substr(0, 8))) {}

absl::StatusOr<Fd> NriPluginProcess::Start(const std::string& socket) const {
  if (ReadFile(NotePath()).value_or(cgroup_) != cgroup_) Stop();
  RETURN_IF_ERROR(ReplaceFile(NotePath(), cgroup_, 0600));
  RETURN_IF_ERROR(MakeFolder(cgroup_, 0755));
  std::vector<Fd> earlier;
  for (const pid_t pid : MembersOf(cgroup_)) {
    Fd process = OpenPidFd(pid).value_or(Fd());
    if (ReadFile(absl::StrCat("/proc/", pid, "/comm")).value_or("") ==
        absl::StrCat(kNriPluginName, "\n"))
      earlier.push_back(std::move(process));
  }
  ASSIGN_OR_RETURN(auto report, SocketPair(SOCK_STREAM));
  RETURN_IF_ERROR(StartInCgroup(cgroup_, {"picket", kNriPluginCommand, state_.path(), socket},
                                std::move(report.second)));
  SetSocketTimeout(report.first.get(), absl::Seconds(30));
  pid_t pid = 0;
  if (!absl::SimpleAtoi(ReadAll(report.first.get(), "the plugin's report", 32).value_or(""), &pid))
    return Error("the NRI plugin did not start");
  // The runtime lists a plugin just after its answer.
  if (!earlier.empty()) absl::SleepFor(absl::Milliseconds(200));
  for (const Fd& process : earlier) SendSignal(process, SIGKILL);
  return OpenPidFd(pid);
}

bool NriPluginProcess::IsRegistered() const {
  struct flock lock{.l_type = F_WRLCK};
  return fcntl(Open(NriLockOf(state_), O_RDONLY).value_or(Fd()).get(), F_GETLK, &lock) == 0 &&
         lock.l_type != F_UNLCK;
}

void NriPluginProcess::Stop() const {
  const absl::StatusOr<std::string> cgroup = ReadFile(NotePath());
  if (!cgroup.ok()) return;
  if (KillCgroup(*cgroup).ok())
    AwaitCgroupEvent(*cgroup, "populated", 0, absl::Seconds(5)).IgnoreError();
  if (!RemoveCgroups({*cgroup}).ok()) return;
  unlink(NriLockOf(state_).c_str());
  unlink(NotePath().c_str());
}

}  // namespace picket
