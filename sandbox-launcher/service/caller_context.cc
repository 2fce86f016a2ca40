#include "sandbox-launcher/service/caller_context.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <string>
#include <utility>

#include "base/child.h"
#include "base/files.h"
#include "control/cgroup_layout.h"
#include "control/cgroup_tree.h"

namespace picket {

namespace {

bool IsSharedWith(const std::string& process, const std::string& entry) {
  const auto identify = [&entry](const std::string& owner) {
    struct stat info{};
    stat(absl::StrCat(owner, "/", entry).c_str(), &info);
    return std::pair(info.st_dev, info.st_ino);
  };
  return identify(process) == identify("/proc/self");
}

absl::Status JoinCgroups(const CgroupLayout& callers) {
  ASSIGN_OR_RETURN(const CgroupLayout own, FindCgroupLayout());
  for (const auto& [controller, folder] : callers.legacy) {
    if (folder != own.legacy.at(controller)) RETURN_IF_ERROR(WriteExisting(folder + "/tasks", "0"));
  }
  if (callers.own == own.own) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Fd folder, Open(callers.own, O_RDONLY | O_DIRECTORY));
  clone_args arguments{.flags = CLONE_INTO_CGROUP,
                       .exit_signal = SIGCHLD,
                       .cgroup = static_cast<uint64_t>(folder.get())};
  const long child = syscall(SYS_clone3, &arguments, sizeof(arguments));
  if (child > 0) _exit(0);
  return Check(child, "cannot start a process in ", callers.own);
}

}  // namespace

absl::StatusOr<Caller> JoinCaller(int socket) {
  ASSIGN_OR_RETURN(SocketPeer peer, PeerOf(socket));
  if (peer.uid == 0) return Error("root has no need of it");
  absl::Status confined = Error(
      "you are in a container, or have other mounts than the node, and it would show you the "
      "node's files");
  if (peer.pid == 0) return confined;
  Caller caller{.uid = peer.uid,
                .gid = peer.gid,
                .groups = std::move(peer.groups),
                .process = peer.pid,
                .served = true};
  ASSIGN_OR_RETURN(caller.elevated_from, OpenPidFd(peer.pid));
  const std::string process = absl::StrCat("/proc/", peer.pid);
  for (const char* entry : {"ns/mnt", "ns/user", "ns/pid", "root"}) {
    if (!IsSharedWith(process, entry)) return confined;
  }
  ASSIGN_OR_RETURN(const Fd network, Open(process + "/ns/net", O_RDONLY));
  ASSIGN_OR_RETURN(const CgroupLayout cgroups, FindCgroupLayout(absl::StrCat(peer.pid)));
  ASSIGN_OR_RETURN(const std::string oom_score, ReadFile(process + "/oom_score_adj"));
  const int nice = getpriority(PRIO_PROCESS, peer.pid);
  // The ID may have passed to someone else's process since the socket was connected.
  if (pollfd ended{caller.elevated_from.get(), POLLIN, 0};
      StatusNumber(process, "Uid:") != peer.uid || poll(&ended, 1, 0) != 0)
    return Error("the process that connected has gone");

  RETURN_IF_ERROR(Check(setns(network.get(), CLONE_NEWNET), "cannot enter your network"));
  RETURN_IF_ERROR(Check(setpriority(PRIO_PROCESS, 0, nice), "cannot take on your priority"));
  RETURN_IF_ERROR(WriteExisting("/proc/self/oom_score_adj", oom_score));
  RETURN_IF_ERROR(JoinCgroups(cgroups));
  caller.cgroup = cgroups.own;
  return caller;
}

}  // namespace picket
