#include "sandbox-launcher/tiers/microvm/jail.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <array>
#include <csignal>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "base/child.h"
#include "base/files.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/mounts/root.h"
#include "sandbox-launcher/seccomp.h"
#include "sandbox-launcher/tiers/microvm/guest_config.h"
#include "sandbox-launcher/tiers/spawn.h"

namespace picket {

namespace {

// QEMU had a server of its own until version 8. Where the one in Rust is, both paths lead to it.
constexpr const char* kRustServer = "/usr/libexec/virtiofsd";
constexpr const char* kQemuServer = "/usr/lib/qemu/virtiofsd";

std::vector<std::string> ServerCommand(const std::string& server, const char* cache) {
  if (server == kQemuServer)
    return {"virtiofsd", "--fd=3", "-o",
            absl::StrCat("source=/tmp,sandbox=namespace,cache=", cache)};
  // The guest's overlay cannot have mounts of their own among its files.
  return {"virtiofsd", "--fd=3", "--shared-dir=/tmp",       "--sandbox=namespace",
          "--cache",   cache,    "--no-announce-submounts", "--log-level=error"};
}

// The server expects capabilities. In a namespace with one user they reach only that user's files.
absl::Status BecomeOnlyUser(const Fd& users, uid_t uid, gid_t gid,
                            const std::vector<gid_t>& groups) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets{};
  if (syscall(SYS_setgroups, groups.size(), groups.data()) != 0 ||
      setns(users.get(), CLONE_NEWUSER) != 0 || syscall(SYS_setresgid, gid, gid, gid) != 0 ||
      syscall(SYS_setresuid, uid, uid, uid) != 0 || syscall(SYS_capget, &header, sets.data()) != 0)
    return ErrnoError("cannot become the workload's user");
  for (__user_cap_data_struct& set : sets) set.inheritable = set.permitted;
  RETURN_IF_ERROR(Check(syscall(SYS_capset, &header, sets.data()), "cannot keep capabilities"));
  for (int capability = 0; prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0) == 0;)
    ++capability;
  return Check(prctl(PR_SET_PDEATHSIG, SIGKILL), "cannot follow the supervisor");
}

// The workload's group appears as `shown`, and its other groups as themselves.
// Linux limits a map's size, so the guest denies what only a later group would allow.
std::string GroupMapOf(const MountPlan& mount_plan, gid_t shown) {
  constexpr size_t kMostBytes = 2000;
  std::string map = absl::StrCat(shown, " ", mount_plan.gid, " 1\n");
  for (const gid_t gid : std::set(mount_plan.groups.begin(), mount_plan.groups.end())) {
    if (gid != shown && gid != mount_plan.gid && map.size() < kMostBytes)
      absl::StrAppend(&map, gid, " ", gid, " 1\n");
  }
  return map;
}

absl::StatusOr<Fd> ConnectTo(const Fd& listener) {
  sockaddr_un address{};
  socklen_t size = sizeof(address);
  ASSIGN_OR_RETURN(Fd client,
                   Own(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "cannot make a socket"));
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (getsockname(listener.get(), generic, &size) != 0 || connect(client.get(), generic, size) != 0)
    return ErrnoError("cannot reach a share's server");
  return client;
}

}  // namespace

MountPlan SystemOnly(const MountPlan& mount_plan) {
  return {.anchors = mount_plan.anchors,
          .uid = mount_plan.uid,
          .gid = mount_plan.gid,
          .groups = mount_plan.groups,
          .user = mount_plan.user,
          .hostname = mount_plan.hostname,
          .init = mount_plan.init};
}

std::optional<std::string> FindShareServer() {
  for (const char* path : {kRustServer, kQemuServer}) {
    if (access(path, X_OK) == 0) return path;
  }
  return std::nullopt;
}

absl::StatusOr<Fd> ListenIn(const std::string& folder, const std::string& name) {
  ASSIGN_OR_RETURN(const Fd place, Open(folder, O_PATH));
  return ListenAt(absl::StrCat(PathOfFd(place.get()), "/", name), SOCK_STREAM);
}

absl::StatusOr<std::pair<pid_t, Fd>> StartShare(const MountPlan& mount_plan, bool changes,
                                                const std::string& scratch,
                                                const TierRequest& request) {
  ASSIGN_OR_RETURN(const Fd place, Open(scratch, O_PATH));
  const std::string name = PathOfFd(place.get()) + "/share";
  ASSIGN_OR_RETURN(const Fd listener, ListenAt(name, SOCK_STREAM));
  ASSIGN_OR_RETURN(Fd client, ConnectTo(listener));
  unlink(name.c_str());
  const uid_t uid = request.mount_plan.inner_root ? kInnerRootId : mount_plan.uid;
  const gid_t gid = request.mount_plan.inner_root ? kInnerRootId : mount_plan.gid;
  ASSIGN_OR_RETURN(const Fd users, MakeUserNamespace(absl::StrCat(uid, " ", mount_plan.uid, " 1"),
                                                     GroupMapOf(mount_plan, gid)));
  ASSIGN_OR_RETURN(
      const pid_t server,
      SpawnInCgroup(
          CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC, request, [&]() -> absl::Status {
            ASSIGN_OR_RETURN(const std::string outer,
                             BuildJailedRoot(mount_plan, request.cgroup, request.stage));
            // The workload's user may be unable to reach the state folder.
            if (mount(outer.c_str(), "/tmp", nullptr, MS_BIND | MS_REC, nullptr) != 0 ||
                mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) != 0 ||
                chdir("/") != 0)
              return ErrnoError("cannot prepare a share");
            // It holds a descriptor for each file that the guest knows.
            rlimit files{};
            getrlimit(RLIMIT_NOFILE, &files);
            files.rlim_cur = files.rlim_max;
            setrlimit(RLIMIT_NOFILE, &files);
            RETURN_IF_ERROR(BecomeOnlyUser(users, uid, gid, mount_plan.groups));
            // The server would drop them, and with them the caller's rights to a team's files.
            if (!mount_plan.groups.empty()) RETURN_IF_ERROR(KeepGroups());
            if (request.mount_plan.maps_owner) RETURN_IF_ERROR(ForbidSetIdFiles());
            const std::string program = FindShareServer().value_or("");
            return ExecWith(request, {listener.get()}, program,
                            ServerCommand(program, changes ? "auto" : "always"));
          }));
  return std::pair(server, std::move(client));
}

}  // namespace picket
