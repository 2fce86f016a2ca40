#include "base/child.h"

#include <absl/strings/match.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "absl/strings/ascii.h"
#include "base/files.h"

namespace picket {

namespace {

std::vector<char*> Pointers(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

std::optional<std::string> FindSystemProgram(absl::string_view name) {
  for (const char* folder :
       {"/usr/local/sbin/", "/usr/local/bin/", "/usr/sbin/", "/usr/bin/", "/sbin/", "/bin/"}) {
    std::string path = absl::StrCat(folder, name);
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

absl::Status PrepareForExec(std::span<const int> fds) {
  const int count = static_cast<int>(fds.size());
  // Out of the way first: a source may be another's destination.
  std::vector<int> moved;
  for (const int fd : fds) moved.push_back(fcntl(fd, F_DUPFD_CLOEXEC, count));
  for (int i = 0; i < count; ++i)
    RETURN_IF_ERROR(Check(dup2(moved[i], i), "cannot pass a descriptor on"));
  RETURN_IF_ERROR(Check(close_range(count, ~0U, CLOSE_RANGE_CLOEXEC), "cannot close descriptors"));
  for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  return Check(sigprocmask(SIG_SETMASK, &none, nullptr), "cannot unblock signals");
}

absl::Status Exec(const std::string& program, const std::vector<std::string>& args,
                  const std::vector<std::string>& environment) {
  execve(program.c_str(), Pointers(args).data(), Pointers(environment).data());
  return ErrnoError("cannot run ", program);
}

std::vector<std::string> OwnEnvironment() {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

absl::Status RunInChild(const std::function<absl::Status()>& body) {
  ASSIGN_OR_RETURN(const Fd errors, MemoryFile("picket-errors", ""));
  const pid_t child = fork();
  RETURN_IF_ERROR(Check(child, "cannot start a process"));
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(errors.get(), STDERR_FILENO);
    const absl::Status status = body();
    WriteAll(STDERR_FILENO, status.message()).IgnoreError();
    _exit(status.ok() ? 0 : 1);
  }
  const int status = WaitFor(child);
  if (status == 0) return absl::OkStatus();
  constexpr off_t kMostShown = 2000;
  lseek(errors.get(), std::max<off_t>(0, lseek(errors.get(), 0, SEEK_END) - kMostShown), SEEK_SET);
  std::string text = ReadAll(errors.get(), "its errors", kMostShown).value_or("");
  absl::RemoveExtraAsciiWhitespace(&text);
  return text.empty() ? Error("it ended with status ", status) : Error(text);
}

absl::StatusOr<std::string> RunProgram(const std::vector<std::string>& command,
                                       const std::function<absl::Status()>& before,
                                       std::vector<std::string> environment) {
  ASSIGN_OR_RETURN(const Fd nothing, Open("/dev/null", O_RDONLY));
  ASSIGN_OR_RETURN(const Fd output, RunProgramOn(command, std::array{nothing.get()}, before,
                                                 std::move(environment)));
  return ReadAll(output.get(), command[0], 4 << 20);
}

absl::StatusOr<Fd> RunProgramOn(const std::vector<std::string>& command, std::span<const int> input,
                                const std::function<absl::Status()>& before,
                                std::vector<std::string> environment) {
  const std::optional<std::string> program = FindSystemProgram(command[0]);
  if (!program) return Error(command[0], " is not installed");
  ASSIGN_OR_RETURN(Fd output, MemoryFile("picket-output", ""));
  environment.emplace_back("PATH=/usr/sbin:/usr/bin:/sbin:/bin");
  std::vector<int> fds(input.begin(), input.end());
  fds.insert(fds.begin() + 1, {output.get(), STDERR_FILENO});
  const absl::Status ran = RunInChild([&] {
    RETURN_IF_ERROR(before());
    RETURN_IF_ERROR(PrepareForExec(fds));
    return Exec(*program, command, environment);
  });
  if (!ran.ok()) return Error(command[0], ": ", ran.message());
  lseek(output.get(), 0, SEEK_SET);
  return output;
}

bool IsStopped(int stat_file) {
  std::array<char, 128> text{};
  const absl::string_view stat(text.data(),
                               std::max<ssize_t>(0, pread(stat_file, text.data(), text.size(), 0)));
  return absl::StartsWith(stat.substr(stat.rfind(')') + 1), " T");
}

absl::StatusOr<Fd> OpenPidFd(pid_t pid) {
  return Own(syscall(SYS_pidfd_open, pid, 0), "cannot open process ", pid);
}

void SendSignal(const Fd& pid_fd, int signal) {
  syscall(SYS_pidfd_send_signal, pid_fd.get(), signal, nullptr, 0);
}

int ShellStatus(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

int WaitFor(pid_t pid) {
  int status = 0;
  return TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 ? 255 : ShellStatus(status);
}

}  // namespace picket
