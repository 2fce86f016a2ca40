#include "sensor/proof.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

#include "base/child.h"
#include "base/event_loop.h"
#include "base/files.h"

namespace picket {

namespace {

constexpr const char* kProofFile = "/proc/sys/kernel/ostype";
enum ProofExit { kBothRefused, kConnectPassed, kOpenPassed };

Rule DenyRule(pk_kind kind, Field field, const std::string& value) {
  return {
      .id = "picket:proof", .kind = kind, .match = {{{field, {{{value, {}}}}}}}, .action = PK_DENY};
}

// Nothing can listen on port 0, so a connection that is let through reaches nobody. Without LSM
// hooks, the open is answered with SIGKILL.
ProofExit AttemptBoth() {
  const sockaddr_in nobody{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const int end = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
  if (connect(end, reinterpret_cast<const sockaddr*>(&nobody), sizeof(nobody)) == 0 ||
      errno != EPERM)
    return kConnectPassed;
  return open(kProofFile, O_RDONLY) < 0 && errno == EPERM ? kBothRefused : kOpenPassed;
}

}  // namespace

const absl::StatusOr<Tables>& ProofTables() {
  static const absl::StatusOr<Tables> kTables =
      Compile({DenyRule(PK_CONNECT, Field::kProtocol, "tcp"),
               DenyRule(PK_FILE, Field::kPath, absl::StrCat("/**", kProofFile))});
  return kTables;
}

absl::Status ProvokeDenials(const std::string& cgroup, const std::function<void()>& while_waiting) {
  constexpr absl::Duration kTimeout = absl::Seconds(10);
  ASSIGN_OR_RETURN(const Fd folder, Open(cgroup, O_RDONLY | O_DIRECTORY));
  int pid_fd = -1;
  clone_args arguments{.flags = CLONE_INTO_CGROUP | CLONE_PIDFD,
                       .pidfd = reinterpret_cast<uintptr_t>(&pid_fd),
                       .cgroup = static_cast<uint64_t>(folder.get())};
  const long child = syscall(SYS_clone3, &arguments, sizeof(arguments));
  if (child == 0) syscall(SYS_exit, AttemptBoth());
  RETURN_IF_ERROR(Check(child, "cannot start a test process in ", cgroup));
  const Fd process(pid_fd);

  const absl::Duration deadline = MonotonicNow() + kTimeout;
  bool in_time = true;
  for (pollfd ended{pid_fd, POLLIN, 0}; in_time && poll(&ended, 1, 1) != 1; while_waiting())
    in_time = MonotonicNow() < deadline;
  if (!in_time) SendSignal(process, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(static_cast<pid_t>(child), &status, __WALL));
  if (!in_time) return Error("a test process did not get to run");
  if (ShellStatus(status) == kBothRefused || ShellStatus(status) == 128 + SIGKILL)
    return absl::OkStatus();
  return Error("it let a test process ",
               ShellStatus(status) == kConnectPassed ? "connect" : "open a denied file");
}

}  // namespace picket
