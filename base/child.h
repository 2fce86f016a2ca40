// Child processes.
#ifndef PICKET_BASE_CHILD_H_
#define PICKET_BASE_CHILD_H_

#include <sys/types.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/status.h"

namespace picket {

// Looks only in the system's own folders. PATH may name one that a workload can write to.
std::optional<std::string> FindSystemProgram(absl::string_view name);

// Makes `fds[i]` descriptor i, closes all others, and unblocks and resets every signal. For use
// between fork and exec.
absl::Status PrepareForExec(std::span<const int> fds);

// Returns only if it fails.
absl::Status Exec(const std::string& program, const std::vector<std::string>& args,
                  const std::vector<std::string>& environment);

std::vector<std::string> OwnEnvironment();

// Runs `body` in a copy of this process, which dies with it, and waits. If `body` executes a
// program, that must exit with 0, or else what it printed on stderr is the error.
absl::Status RunInChild(const std::function<absl::Status()>& body);
// The same for a program of the system's. Returns its stdout. `before` runs in the child.
absl::StatusOr<std::string> RunProgram(const std::vector<std::string>& command,
                                       const std::function<absl::Status()>& before = absl::OkStatus,
                                       std::vector<std::string> environment = {});

// The same, with `input` as its descriptors 0, 3, 4 and so on. Returns a file with its stdout.
absl::StatusOr<Fd> RunProgramOn(const std::vector<std::string>& command, std::span<const int> input,
                                const std::function<absl::Status()>& before,
                                std::vector<std::string> environment);

absl::StatusOr<Fd> OpenPidFd(pid_t pid);

// Whether a signal has stopped the process whose /proc/PID/stat this is.
bool IsStopped(int stat_file);
void SendSignal(const Fd& pid_fd, int signal);

// Reaps the child, and returns its status as a shell would give it.
int WaitFor(pid_t pid);
int ShellStatus(int wait_status);

}  // namespace picket

#endif  // PICKET_BASE_CHILD_H_
