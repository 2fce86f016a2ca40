// Process 1 of every sandbox: starts the workload when told, reaps orphans, and reports the exit.
// It is linked statically, so that it needs nothing of the sandbox's files.
#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "base/descriptors.h"
#include "sandbox-launcher/init/protocol.h"
#include "sandbox-launcher/init/terminal_relay.h"

namespace picket {
namespace {

struct Workload {
  const InitSpec* spec = nullptr;
  sock_fprog filter{};
  const char* folder = nullptr;
  std::vector<char*> arguments;
  std::vector<char*> environment;
  std::array<int, 3> stdio{};
  int terminal = -1;
  int master = -1;  // kept only to be relayed
  int relay = -1;
  int users = -1;
};

void Tell(InitMessage message, std::span<const int> fds = {}) {
  if (SendWithFds(kInitControlFd, &message, sizeof(message), fds) < 0) _exit(1);
}

void Require(bool condition) {
  if (condition) return;
  Tell({InitMessage::kCannotPrepare, errno});
  _exit(1);
}

Workload ReadSpec(int file) {
  void* memory =
      mmap(nullptr, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
  Require(memory != MAP_FAILED);
  Workload workload;
  auto* spec = static_cast<InitSpec*>(memory);
  workload.spec = spec;
  workload.filter = {static_cast<uint16_t>(spec->filter_length),
                     reinterpret_cast<sock_filter*>(spec + 1)};
  char* text = reinterpret_cast<char*>(workload.filter.filter + spec->filter_length);
  const auto take = [&text](uint32_t count) {
    std::vector<char*> strings;
    for (; strings.size() < count; text += std::strlen(text) + 1) strings.push_back(text);
    strings.push_back(nullptr);
    return strings;
  };
  workload.folder = take(1)[0];
  workload.arguments = take(spec->argument_count);
  workload.environment = take(spec->variable_count);
  return workload;
}

void OpenTerminal(Workload& workload) {
  // The terminal belongs to whoever opens it.
  const uid_t own = getuid();
  Require(own != 0 || seteuid(workload.spec->uid) == 0);
  const int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  Require(master >= 0 && unlockpt(master) == 0);
  workload.terminal = open(ptsname(master), O_RDWR | O_NOCTTY | O_CLOEXEC);
  Require(workload.terminal >= 0 && ioctl(master, TIOCSWINSZ, &workload.spec->size) == 0 &&
          ioctl(workload.terminal, TCSETS, &workload.spec->settings) == 0 && seteuid(own) == 0);
  if (workload.spec->relays_terminal) {
    workload.master = master;
    // gVisor's own /dev/tty cannot be opened.
    Require(unlink("/dev/tty") == 0 && symlink(ptsname(master), "/dev/tty") == 0);
    for (const int fd : {master, workload.relay}) Require(fcntl(fd, F_SETFL, O_NONBLOCK) == 0);
  } else {
    Tell({InitMessage::kTerminal, 0}, {&master, 1});
  }
  for (int fd = 0; fd < 3; ++fd) {
    if ((workload.spec->terminal_fds >> fd & 1) != 0) workload.stdio[fd] = workload.terminal;
  }
}

// Init stays root, and so out of the workload's reach.
bool LeaveRoot(const Workload& workload) {
  const InitSpec& spec = *workload.spec;
  if (setgroups(0, nullptr) != 0) return false;
  // A mount namespace that belongs to the new user namespace locks every mount in place.
  if (spec.joins_users)
    return setns(workload.users, CLONE_NEWUSER) == 0 && unshare(CLONE_NEWNS) == 0 &&
           setgid(0) == 0 && setuid(0) == 0;
  for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;) ++capability;
  return spec.uid != 0 && setgid(spec.gid) == 0 && setuid(spec.uid) == 0;
}

// Returns only on failure, with what failed.
InitMessage::Type Become(Workload& workload) {
  sigset_t none;
  sigemptyset(&none);
  if (sigprocmask(SIG_SETMASK, &none, nullptr) != 0 || setsid() < 0)
    return InitMessage::kCannotPrepare;
  if (workload.terminal >= 0 && ioctl(workload.terminal, TIOCSCTTY, 0) != 0)
    return InitMessage::kCannotPrepare;
  for (int fd = 0; fd < 3; ++fd) {
    if (dup2(workload.stdio[fd], fd) < 0) return InitMessage::kCannotPrepare;
  }
  const rlimit size{workload.spec->largest_file, workload.spec->largest_file};
  if (size.rlim_max != 0 && setrlimit(RLIMIT_FSIZE, &size) != 0) return InitMessage::kCannotPrepare;
  const rlimit count{workload.spec->most_processes, workload.spec->most_processes};
  if ((count.rlim_max != 0 && setrlimit(RLIMIT_NPROC, &count) != 0) ||
      (getuid() == 0 && !LeaveRoot(workload)))
    return InitMessage::kCannotPrepare;
  if (chdir(workload.folder) != 0) return InitMessage::kCannotEnter;
  if (close_range(3, INT_MAX, 0) != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &workload.filter) != 0) {
    return InitMessage::kCannotPrepare;
  }
  environ = workload.environment.data();
  execvp(workload.arguments[0], workload.arguments.data());
  return InitMessage::kCannotExec;
}

void Obey(pid_t workload, int master) {
  InitMessage message;
  if (read(kInitControlFd, &message, sizeof(message)) <= 0) _exit(0);
  if (message.type == InitMessage::kSignal && kill(-workload, message.value) != 0)
    kill(workload, message.value);
  if (message.type == InitMessage::kKill && message.value > 1) kill(message.value, SIGKILL);
  const winsize size{static_cast<uint16_t>(message.value >> 16),
                     static_cast<uint16_t>(message.value)};
  // gVisor signals nobody, and does not tell which job is in the foreground.
  if (message.type == InitMessage::kResize && ioctl(master, TIOCSWINSZ, &size) == 0)
    kill(-1, SIGWINCH);
}

[[noreturn]] void Serve(pid_t workload, const InitMessage& failure, const sigset_t& child_signal,
                        int master, int relay) {
  const int exits = signalfd(-1, &child_signal, SFD_NONBLOCK);
  Require(exits >= 0);
  TerminalFlow keys(master >= 0 ? relay : -1, master);
  TerminalFlow screen(master, relay);
  while (true) {
    std::array<pollfd, 4> sources = {
        {{kInitControlFd, POLLIN, 0}, {exits, POLLIN, 0}, keys.Wanted(), screen.Wanted()}};
    poll(sources.data(), sources.size(), -1);
    if (sources[0].revents != 0) Obey(workload, master);
    if (sources[2].revents != 0) keys.Step();
    if (sources[3].revents != 0) screen.Step();
    signalfd_siginfo info{};
    if (read(sources[1].fd, &info, sizeof(info)) <= 0) continue;
    int status = 0;
    for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
      // Init lives on, so that the supervisor can still freeze the sandbox or read its counters.
      if (child != workload || WIFSTOPPED(status)) continue;
      screen.Flush();
      Tell(failure.value != 0 ? failure : InitMessage{InitMessage::kExited, status});
    }
  }
}

[[noreturn]] void Main() {
  if (getpid() != 1) _exit(1);
  // The workload has the same user ID, and must not read or steer this process.
  Require(prctl(PR_SET_DUMPABLE, 0) == 0);
  // Under gVisor, the supervisor starts no workload unless the trace stream shows this call.
  close(open("/", O_PATH));
  Tell({InitMessage::kReady, 0});
  InitMessage start;
  const Received received = ReceiveWithFds(kInitControlFd, &start, sizeof(start));
  if (received.size <= 0 || received.fds.size() != kStartFds) _exit(1);
  // By now the supervisor is the parent. If it has died already, its socket shows it.
  Require(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
  pollfd supervisor{kInitControlFd, 0, 0};
  if (poll(&supervisor, 1, 0) != 0) _exit(1);

  Workload workload = ReadSpec(received.fds[kSpecFd]);
  workload.stdio = {received.fds[kStdinFd], received.fds[kStdoutFd], received.fds[kStderrFd]};
  workload.relay = workload.users = received.fds[kExtraFd];
  // gVisor makes no user namespace for a process in a chroot, and reports that it refused.
  if (workload.spec->enters_jail) Require(chroot(kJail) == 0 && chdir("/") == 0);
  if (workload.spec->terminal_fds != 0) OpenTerminal(workload);
  // Shared memory, since the policy may refuse the child every syscall.
  void* shared =
      mmap(nullptr, sizeof(InitMessage), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  Require(shared != MAP_FAILED);
  auto& failure = *static_cast<InitMessage*>(shared);
  sigset_t child_signal;
  sigemptyset(&child_signal);
  sigaddset(&child_signal, SIGCHLD);
  sigprocmask(SIG_BLOCK, &child_signal, nullptr);
  const pid_t child = fork();
  Require(child >= 0);
  if (child == 0) {
    failure.type = Become(workload);
    failure.value = errno;
    _exit(127);
  }
  close_range(0, kInitControlFd - 1, 0);
  const int master = dup2(workload.master, 0);
  const int relay = master >= 0 ? dup2(workload.relay, 1) : -1;
  close_range(kInitControlFd + 1, INT_MAX, 0);
  Serve(child, failure, child_signal, master, relay);
}

}  // namespace
}  // namespace picket

int main() { picket::Main(); }
