#include "sandbox-launcher/workspace/ssh_agent.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cstdint>
#include <cstring>
#include <optional>
#include <semaphore>
#include <string>
#include <thread>

#include "base/files.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/tiers/spawn.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

namespace {

absl::StatusOr<Fd> ReachSshAgent(const std::string& path) {
  ASSIGN_OR_RETURN(Fd agent,
                   Own(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "cannot make a socket"));
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  RETURN_IF_ERROR(
      Check(connect(agent.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)),
            "--ssh-agent: cannot reach ", path));
  return agent;
}

// With its length. Empty at the end.
std::string ReadSshMessage(const Fd& socket) {
  uint32_t size = 0;
  if (recv(socket.get(), &size, sizeof(size), MSG_WAITALL) != sizeof(size) || size == 0 ||
      ntohl(size) > (256 << 10))
    return "";
  std::string message(sizeof(size) + ntohl(size), '\0');
  std::memcpy(message.data(), &size, sizeof(size));
  return recv(socket.get(), &message[sizeof(size)], ntohl(size), MSG_WAITALL) == ntohl(size)
             ? message
             : "";
}

void RelaySshRequests(const Fd& client, const Fd& agent) {
  constexpr char kListKeys = 11;
  constexpr char kSign = 13;
  // Lets the agent hold a key to the hosts that it was added for.
  const std::string binding("\x1b\0\0\0\x18session-bind@openssh.com", 29);
  for (std::string request; !(request = ReadSshMessage(client)).empty();) {
    std::string reply("\0\0\0\1\5", 5);
    if (request[4] == kListKeys || request[4] == kSign ||
        request.compare(4, binding.size(), binding) == 0)
      reply = WriteAll(agent.get(), request).ok() ? ReadSshMessage(agent) : "";
    if (reply.empty() || !WriteAll(client.get(), reply).ok()) return;
  }
}

}  // namespace

absl::StatusOr<Fd> PlanSshAgent(const Caller& caller, MountPlan& mount_plan) {
  const std::optional<std::string> path = caller.Variable("SSH_AUTH_SOCK");
  if (!path)
    return Error(
        "--ssh-agent: SSH_AUTH_SOCK is not set; start an agent, and start picket without sudo, "
        "which drops it");
  {
    const UserRights rights(caller);
    RETURN_IF_ERROR(ReachSshAgent(*path).status());
  }
  ASSIGN_OR_RETURN(Fd tree, MakeMemoryTree(mount_plan.uid, mount_plan.gid));
  const std::string name = absl::StrCat(PathOfFd(tree.get()), "/", NameOf(kSshSocket));
  ASSIGN_OR_RETURN(Fd listener, ListenAt(name, SOCK_STREAM));
  RETURN_IF_ERROR(Check(chown(name.c_str(), mount_plan.uid, mount_plan.gid),
                        "cannot hand over the SSH agent's socket"));
  mount_plan.Add({PlannedMount::Type::kOwn, ParentOf(kSshSocket), false, std::move(tree)});
  return listener;
}

void ServeSshAgent(const Caller& caller, Fd listener) {
  // The threads keep these rights.
  const UserRights rights(caller);
  std::thread([path = caller.Variable("SSH_AUTH_SOCK").value_or(""),
               listener = std::move(listener)] {
    static std::counting_semaphore<> places(32);
    while (true) {
      places.acquire();
      std::thread([&path, client = Fd(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC))] {
        if (const absl::StatusOr<Fd> agent = ReachSshAgent(path); agent.ok())
          RelaySshRequests(client, *agent);
        places.release();
      }).detach();
    }
  }).detach();
}

}  // namespace picket
