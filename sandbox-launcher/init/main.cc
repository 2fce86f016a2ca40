// Process 1 of every sandbox: starts the workload when told, reaps orphans, and reports the exit.
// It is linked statically, so that it needs nothing of the sandbox's files.
#include <fcntl.h>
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

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <set>
#include <vector>

#include "base/descriptors.h"
#include "sandbox-launcher/init/denial_hook.h"
#include "sandbox-launcher/init/leftovers.h"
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
  std::vector<int> fds;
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
  // As a shell does, init leads the session and the workload is a job in it. Otherwise Ctrl-Z would
  // stop nothing, and the first process's exit would hang up on its loggers.
  Require(ioctl(workload.terminal, TIOCSCTTY, 0) == 0);
  for (size_t i = 0; i < workload.fds.size(); ++i) {
    if ((workload.spec->terminal_fds >> i & 1) != 0) workload.fds[i] = workload.terminal;
  }
}

bool BecomeJob(const Workload& workload) {
  sigset_t signals;
  sigfillset(&signals);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  if (setpgid(0, 0) != 0 || (workload.terminal >= 0 && tcsetpgrp(workload.terminal, getpid()) != 0))
    return false;
  for (int signal = 1; signal < NSIG; ++signal) {
    if (workload.spec->inherited.Ignores(signal)) std::signal(signal, SIG_IGN);
  }
  sigemptyset(&signals);
  return sigprocmask(SIG_SETMASK, &signals, nullptr) == 0;
}

bool Inherit(const InitSpec& spec) {
  umask(spec.inherited.umask);
  for (int resource = 0; resource < RLIM_NLIMITS; ++resource) {
    rlimit wanted = spec.inherited.limits.at(resource);
    rlimit now{};
    if (setrlimit(resource, &wanted) == 0 || getrlimit(resource, &now) != 0) continue;
    // Nothing could raise the hard limit, so as much as it allows.
    wanted = {std::min(wanted.rlim_cur, now.rlim_max), now.rlim_max};
    setrlimit(resource, &wanted);
  }
  for (const auto& [resource, most] :
       {std::pair(RLIMIT_FSIZE, spec.largest_file), {RLIMIT_NPROC, spec.most_processes}}) {
    rlimit limit{};
    getrlimit(resource, &limit);
    limit = {std::min(limit.rlim_cur, most), std::min(limit.rlim_max, most)};
    if (most != 0 && setrlimit(resource, &limit) != 0) return false;
  }
  const cpu_set_t& processors = spec.inherited.processors;
  return CPU_COUNT(&processors) == 0 || sched_setaffinity(0, sizeof(processors), &processors) == 0;
}

bool PlaceDescriptors(Workload& workload) {
  const auto& numbers = workload.spec->fd_numbers;
  // Out of the way first: a source may be another's destination.
  for (int& fd : workload.fds) {
    while (std::ranges::count(numbers, fd) > 0) fd = dup(fd);
  }
  if (close_range(0, INT_MAX, CLOSE_RANGE_CLOEXEC) != 0) return false;
  for (size_t i = 0; i < workload.fds.size(); ++i) {
    if (dup2(workload.fds[i], numbers.at(i)) < 0) return false;
  }
  return true;
}

// Init stays root, and so out of the workload's reach.
bool LeaveRoot(const Workload& workload) {
  const InitSpec& spec = *workload.spec;
  // A mount namespace that belongs to the new user namespace locks every mount in place.
  if (spec.joins_users)
    return setns(workload.users, CLONE_NEWUSER) == 0 && unshare(CLONE_NEWNS) == 0 &&
           setgid(0) == 0 && setuid(0) == 0;
  for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;) ++capability;
  return spec.uid != 0 && setgid(spec.gid) == 0 && setuid(spec.uid) == 0;
}

// Returns only on failure, with what failed.
InitMessage::Type Become(Workload& workload) {
  if (!BecomeJob(workload) || !Inherit(*workload.spec) || (getuid() == 0 && !LeaveRoot(workload)) ||
      !PlaceDescriptors(workload))
    return InitMessage::kCannotPrepare;
  if (chdir(workload.folder) != 0) return InitMessage::kCannotEnter;
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &workload.filter) != 0) {
    return InitMessage::kCannotPrepare;
  }
  environ = workload.environment.data();
  execvp(workload.arguments[0], workload.arguments.data());
  return InitMessage::kCannotExec;
}

// Serves a workload that has been started.
class Parent {
 public:
  Parent(pid_t workload, const InitMessage& failure, std::set<ino_t> given_pipes, int master,
         int relay)
      : workload_(workload),
        failure_(failure),
        leftovers_(std::move(given_pipes)),
        master_(master),
        keys_(master >= 0 ? relay : -1, master),
        screen_(master, relay) {}

  // Init lives on after the workload, so that the supervisor can still freeze the sandbox or read
  // its counters.
  [[noreturn]] void Serve(const sigset_t& child_signal) {
    constexpr int kLookMilliseconds = 10;
    const int children = signalfd(-1, &child_signal, SFD_NONBLOCK);
    Require(children >= 0);
    while (true) {
      std::array<pollfd, 4> sources = {
          {{kInitControlFd, POLLIN, 0}, {children, POLLIN, 0}, keys_.Wanted(), screen_.Wanted()}};
      poll(sources.data(), sources.size(), exit_ ? kLookMilliseconds : -1);
      if (sources[0].revents != 0) Obey();
      if (sources[2].revents != 0) keys_.Step();
      if (sources[3].revents != 0) screen_.Step();
      if (signalfd_siginfo info{}; read(children, &info, sizeof(info)) > 0) Reap();
      if (exit_ && (!has_children_ || !leftovers_.AreDraining())) ReportExit();
    }
  }

 private:
  void Obey() {
    InitMessage message;
    if (read(kInitControlFd, &message, sizeof(message)) <= 0) _exit(0);
    if (message.type == InitMessage::kSignal && kill(-workload_, message.value) != 0 && !reaped_)
      kill(workload_, message.value);
    if (message.type == InitMessage::kKill && message.value > 1) kill(message.value, SIGKILL);
    const winsize size{static_cast<uint16_t>(message.value >> 16),
                       static_cast<uint16_t>(message.value)};
    // gVisor signals nobody, and does not tell which job is in the foreground.
    if (message.type == InitMessage::kResize && ioctl(master_, TIOCSWINSZ, &size) == 0)
      kill(-1, SIGWINCH);
  }

  void Reap() {
    int status = 0;
    pid_t child = 0;
    while ((child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED | __WALL)) > 0) {
      if (child != workload_ || reaped_) continue;
      reaped_ = WIFEXITED(status) || WIFSIGNALED(status);
      if (reaped_) {
        exit_ = status;
      } else {
        Tell({WIFSTOPPED(status) ? InitMessage::kStopped : InitMessage::kContinued});
      }
    }
    has_children_ = child == 0;
  }

  void ReportExit() {
    screen_.Flush();
    const InitMessage exit{InitMessage::kExited, *exit_, has_children_ ? leftovers_.count() : 0};
    Tell(failure_.value != 0 ? failure_ : exit);
    exit_.reset();
  }

  const pid_t workload_;
  const InitMessage& failure_;
  Leftovers leftovers_;
  const int master_;
  TerminalFlow keys_;
  TerminalFlow screen_;
  std::optional<int> exit_;  // the first process's wait status, until it has been reported
  bool reaped_ = false;
  bool has_children_ = true;
};

std::set<ino_t> PipesAmong(const std::vector<int>& fds) {
  std::set<ino_t> pipes;
  for (const int fd : fds) {
    if (struct stat info{}; fstat(fd, &info) == 0 && S_ISFIFO(info.st_mode))
      pipes.insert(info.st_ino);
  }
  return pipes;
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
  if (received.size <= 0 || received.fds.size() <= kFirstWorkloadFd) _exit(1);
  // By now the supervisor is the parent. If it has died already, its socket shows it.
  Require(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
  pollfd supervisor{kInitControlFd, 0, 0};
  if (poll(&supervisor, 1, 0) != 0) _exit(1);

  Workload workload = ReadSpec(received.fds[kSpecFd]);
  workload.fds.assign(received.fds.begin() + kFirstWorkloadFd, received.fds.end());
  workload.relay = workload.users = received.fds[kExtraFd];
  // gVisor makes no user namespace for a process in a chroot, and reports that it refused.
  if (workload.spec->enters_jail) Require(chroot(kJail) == 0 && chdir("/") == 0);
  Require(getsid(0) == getpid() || setsid() >= 0);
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
  std::set<ino_t> given_pipes = PipesAmong(workload.fds);
  close_range(0, kInitControlFd - 1, 0);
  const int master = dup2(workload.master, 0);
  const int relay = master >= 0 ? dup2(workload.relay, 1) : -1;
  close_range(kInitControlFd + 1, INT_MAX, 0);
  Parent(child, failure, std::move(given_pipes), master, relay).Serve(child_signal);
}

}  // namespace
}  // namespace picket

int main(int count, char** arguments) {
  if (count == 3 && std::strcmp(arguments[1], "denials") == 0)
    return picket::RunDenialHook(arguments[2]);
  picket::Main();
}
