// Process 1 of every sandbox: starts commands when told, reaps orphans, and reports each exit.
// It is linked statically, so that it needs nothing of the sandbox's files.
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <cstring>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "base/descriptors.h"
#include "sandbox-launcher/init/copy_helper.h"
#include "sandbox-launcher/init/denial_hook.h"
#include "sandbox-launcher/init/leftovers.h"
#include "sandbox-launcher/init/proc_files.h"
#include "sandbox-launcher/init/protocol.h"
#include "sandbox-launcher/init/terminal_relay.h"
#include "sandbox-launcher/init/workload.h"

namespace picket {
namespace {

void Tell(InitMessage message, std::span<const int> fds = {}) {
  if (SendWithFds(kInitControlFd, &message, sizeof(message), fds) < 0) _exit(1);
}

void Require(bool condition) {
  if (condition) return;
  Tell({InitMessage::kCannotPrepare, errno});
  _exit(1);
}

std::set<ino_t> PipesAmong(const std::vector<int>& fds) {
  std::set<ino_t> pipes;
  for (const int fd : fds) {
    if (struct stat info{}; fstat(fd, &info) == 0 && S_ISFIFO(info.st_mode))
      pipes.insert(info.st_ino);
  }
  return pipes;
}

// Looks again and again, since a process may fork just as it is found.
void KillSession(pid_t session) {
  kill(session, SIGKILL);
  kill(-session, SIGKILL);
  std::set<pid_t> killed;
  for (size_t before = 1; std::exchange(before, killed.size()) != killed.size();) {
    ForEachNumber("/proc", [&](const std::string& name) {
      const auto pid = static_cast<pid_t>(std::strtol(name.c_str(), nullptr, 10));
      if (getsid(pid) == session && killed.insert(pid).second) kill(pid, SIGKILL);
    });
  }
}

struct Command {
  Command() = default;
  Command(const Command&) = delete;
  ~Command() {
    if (failure != MAP_FAILED) munmap(failure, sizeof(InitMessage));
    if (executed >= 0) close(executed);
  }

  pid_t pid = 0;
  // Shared memory, since the policy may refuse the child every syscall.
  InitMessage* failure = static_cast<InitMessage*>(mmap(
      nullptr, sizeof(InitMessage), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  int executed = -1;  // a pipe that ends with the child's exec
  std::optional<TerminalRelay> terminal;
  std::optional<int> status;  // of the first process, once it has been reaped
  bool is_reported = false;
};

class Init {
 public:
  // Init lives on after the main command, so that the supervisor can still freeze the sandbox or
  // read its counters.
  [[noreturn]] void Serve() {
    constexpr int kLookMilliseconds = 10;
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, nullptr);
    const int children = signalfd(-1, &child_signal, SFD_NONBLOCK | SFD_CLOEXEC);
    Require(children >= 0);
    for (bool awaits_loggers = false;;) {
      std::vector<pollfd> sources = {{kInitControlFd, POLLIN, 0}, {children, POLLIN, 0}};
      for (const auto& [number, command] : commands_) {
        sources.push_back({command.executed, POLLIN, 0});
        if (command.terminal)
          sources.insert(sources.end(),
                         {command.terminal->keys.Wanted(), command.terminal->screen.Wanted()});
      }
      poll(sources.data(), sources.size(), awaits_loggers ? kLookMilliseconds : -1);
      ServeCommands(sources.data() + 2);
      if (sources[0].revents != 0) Obey();
      if (signalfd_siginfo info{}; read(children, &info, sizeof(info)) > 0) Reap();
      awaits_loggers = ReportExits();
      if (!has_children_ && !std::exchange(told_idle_, true)) Tell({InitMessage::kIdle});
    }
  }

 private:
  void ServeCommands(const pollfd* source) {
    for (auto& [number, command] : commands_) {
      if (source++->revents != 0) {
        close(std::exchange(command.executed, -1));
        if (command.failure->value == 0) Tell({.type = InitMessage::kExecuted, .command = number});
      }
      if (!command.terminal) continue;
      if (source++->revents != 0) command.terminal->keys.Step();
      if (source++->revents != 0) command.terminal->screen.Step();
    }
  }

  void Obey() {
    InitMessage message;
    const Received received = ReceiveWithFds(kInitControlFd, &message, sizeof(message));
    if (received.size <= 0) _exit(0);
    if (message.type == InitMessage::kStart) return Start(message.command, received.fds);
    if (message.type == InitMessage::kKill && message.value > 1) kill(message.value, SIGKILL);
    const auto found = commands_.find(message.command);
    if (found == commands_.end()) return;
    const Command& command = found->second;
    if (message.type == InitMessage::kSignal && kill(-command.pid, message.value) != 0 &&
        !command.status)
      kill(command.pid, message.value);
    if (message.type == InitMessage::kEnd && !command.status) KillSession(command.pid);
    const winsize size = UnpackWindowSize(message.value);
    // gVisor signals nobody, and does not tell which job is in the foreground.
    if (message.type == InitMessage::kResize && command.terminal &&
        ioctl(command.terminal->master, TIOCSWINSZ, &size) == 0)
      kill(-1, SIGWINCH);
  }

  static void BeginSandbox(const InitSpec& spec) {
    // By now the supervisor is the parent. If it has died already, its socket shows it.
    Require(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
    pollfd supervisor{kInitControlFd, 0, 0};
    if (poll(&supervisor, 1, 0) != 0) _exit(1);
    // gVisor makes no user namespace for a process in a chroot, and reports that it refused.
    if (spec.enters_jail) Require(chroot(kJail) == 0 && chdir("/") == 0);
    Require(getsid(0) == getpid() || setsid() >= 0);
    close_range(0, kInitControlFd - 1, 0);
  }

  void Start(int32_t number, const std::vector<int>& fds) {
    const size_t size = fds.size() > kFirstWorkloadFd ? lseek(fds[kSpecFd], 0, SEEK_END) : 0;
    void* memory = size > 0
                       ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fds[kSpecFd], 0)
                       : MAP_FAILED;
    bool has_started = false;
    Workload workload;
    if (memory != MAP_FAILED) {
      workload = ReadSpec(memory);
      workload.fds.assign(fds.begin() + kFirstWorkloadFd, fds.end());
      workload.users = fds[kExtraFd];
      workload.leads_session = number != kMainCommand;
      if (number == kMainCommand) BeginSandbox(*workload.spec);
      has_started = workload.spec->argument_count == 0 || Fork(number, workload, fds[kExtraFd]);
    }
    if (!has_started) {
      Tell({.type = InitMessage::kCannotPrepare, .value = errno, .command = number});
      commands_.erase(number);
    }
    told_idle_ = false;
    if (memory != MAP_FAILED) munmap(memory, size);
    if (workload.terminal >= 0) close(workload.terminal);
    for (const int fd : fds) close(fd);
  }

  bool Fork(int32_t number, Workload& workload, int relay) {
    Command& command = commands_[number];
    if (command.failure == MAP_FAILED ||
        (workload.spec->terminal_fds != 0 && !AddTerminal(number, workload, relay)))
      return false;
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return false;
    command.executed = ends[0];
    // Above the numbers that the workload's descriptors may take.
    const int executing =
        fcntl(ends[1], F_DUPFD_CLOEXEC, std::ranges::max(workload.spec->fd_numbers) + 1);
    close(ends[1]);
    command.pid = fork();
    if (command.pid == 0) {
      Tell({.type = InitMessage::kStarted, .value = getpid(), .command = number});
      const InitMessage::Type failed = Become(workload);
      *command.failure = {.type = failed, .value = errno, .command = number};
      _exit(127);
    }
    if (executing >= 0) close(executing);
    if (number == kMainCommand) leftovers_.emplace(PipesAmong(workload.fds));
    has_children_ |= command.pid > 0;
    return command.pid > 0;
  }

  bool AddTerminal(int32_t number, Workload& workload, int relay) {
    const int master = OpenTerminal(workload);
    if (master < 0) return false;
    if (workload.spec->relays_terminal) {
      commands_[number].terminal.emplace(master, fcntl(relay, F_DUPFD_CLOEXEC, 0));
      LinkNewestTerminal();
    } else {
      Tell({.type = InitMessage::kTerminal, .command = number}, {&master, 1});
      close(master);
    }
    // As a shell does, init leads the session and the main command is a job in it. Otherwise Ctrl-Z
    // would stop nothing, and the first process's exit would hang up on its loggers.
    return workload.leads_session || ioctl(workload.terminal, TIOCSCTTY, 0) == 0;
  }

  // gVisor's own /dev/tty cannot be opened.
  void LinkNewestTerminal() const {
    const auto newest = std::find_if(commands_.rbegin(), commands_.rend(), [](const auto& each) {
      return each.second.terminal.has_value();
    });
    unlink("/dev/tty");
    if (newest != commands_.rend())
      std::ignore = symlink(ptsname(newest->second.terminal->master), "/dev/tty");
  }

  void Reap() {
    int status = 0;
    pid_t child = 0;
    while ((child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED | __WALL)) > 0) {
      for (auto& [number, command] : commands_) {
        if (command.pid != child || command.status) continue;
        if (WIFEXITED(status) || WIFSIGNALED(status)) {
          command.status = status;
        } else if (number == kMainCommand) {
          Tell({WIFSTOPPED(status) ? InitMessage::kStopped : InitMessage::kContinued});
        }
      }
    }
    has_children_ = child == 0;
  }

  // Returns whether the main command's exit waits for its loggers.
  bool ReportExits() {
    bool awaits_loggers = false;
    for (auto entry = commands_.begin(); entry != commands_.end();) {
      auto& [number, command] = *entry++;
      if (!command.status || command.is_reported) continue;
      const bool is_main = number == kMainCommand;
      if (is_main && has_children_ && leftovers_->AreDraining()) {
        awaits_loggers = true;
        continue;
      }
      if (is_main && command.terminal) command.terminal->screen.Flush();
      if (!is_main && command.terminal && command.terminal->screen.Drain()) continue;
      const InitMessage exit{InitMessage::kExited, *command.status,
                             is_main && has_children_ ? leftovers_->count() : 0, number};
      Tell(command.failure->value != 0 ? *command.failure : exit);
      command.is_reported = true;
      if (is_main) continue;
      const bool had_terminal = command.terminal.has_value();
      commands_.erase(std::prev(entry));
      if (had_terminal) LinkNewestTerminal();
    }
    return awaits_loggers;
  }

  std::map<int32_t, Command> commands_;
  std::optional<Leftovers> leftovers_;  // of the main command
  bool has_children_ = false;
  bool told_idle_ = true;
};

[[noreturn]] void Main() {
  if (getpid() != 1) _exit(1);
  // The workload has the same user ID, and must not read or steer this process.
  Require(prctl(PR_SET_DUMPABLE, 0) == 0);
  std::signal(SIGPIPE, SIG_IGN);
  // Under gVisor, the supervisor starts no workload unless the trace stream shows this call.
  close(open("/", O_PATH));
  Tell({InitMessage::kReady, 0});
  Init().Serve();
}

}  // namespace
}  // namespace picket

int main(int count, char** arguments) {
  const std::string_view job = count > 2 ? arguments[1] : "";
  if (job == "denials" && count == 3) return picket::RunDenialHook(arguments[2]);
  if (job == picket::kCopyOutJob && count == 3) return picket::RunCopyOut(arguments[2]);
  if (job == picket::kCopyInJob && count == 3) return picket::RunCopyIn(arguments[2]);
  picket::Main();
}
