#include "control/cgroup_tree.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/event_loop.h"
#include "base/files.h"

namespace picket {

namespace {

std::optional<int64_t> FindCounter(absl::string_view text, absl::string_view key) {
  const std::string prefix = key.empty() ? "" : absl::StrCat(key, " ");
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    if (int64_t number = 0; absl::ConsumePrefix(&line, prefix) && absl::SimpleAtoi(line, &number))
      return number;
  }
  return std::nullopt;
}

// Whether cgroup.events has that value, or is gone. Any other failure to read it proves neither.
bool HasReached(const std::string& path, absl::string_view key, int64_t value) {
  const Fd file(open((path + "/cgroup.events").c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 256> text{};
  if (!file.valid() || read(file.get(), text.data(), text.size() - 1) < 0)
    return errno == ENOENT || errno == ENODEV;
  return FindCounter(text.data(), key) == value;
}

}  // namespace

absl::Status KillCgroup(const std::string& path) {
  return WriteExisting(path + "/cgroup.kill", "1");
}

bool IsPopulated(const std::string& path) { return !HasReached(path, "populated", 0); }

absl::Status RemoveCgroups(const std::vector<std::string>& paths) {
  absl::Status status;
  for (const std::string& path : paths) {
    const auto removed = [&path] {
      return rmdir(path.c_str()) == 0 || errno == ENOENT || errno == ENOTDIR;
    };
    if (removed()) continue;
    for (const std::string& name : ListFolder(path))
      RemoveCgroups({absl::StrCat(path, "/", name)}).IgnoreError();
    if (!removed()) status.Update(ErrnoError("cannot remove the cgroup ", path));
  }
  return status;
}

std::optional<int64_t> ReadCounter(const std::string& file, absl::string_view key) {
  return FindCounter(ReadFile(file).value_or(""), key);
}

std::vector<pid_t> MembersOf(const std::string& folder) {
  std::vector<pid_t> members;
  const std::string text = ReadFile(folder + "/cgroup.procs", 16 << 20).value_or("");
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (pid_t pid = 0; absl::SimpleAtoi(line, &pid)) members.push_back(pid);
  }
  std::error_code gone;
  for (std::filesystem::directory_iterator entry(folder, gone), end; entry != end;
       entry.increment(gone)) {
    if (entry->is_directory(gone))
      std::ranges::copy(MembersOf(entry->path()), std::back_inserter(members));
  }
  return members;
}

int64_t StatusNumber(const std::string& process, absl::string_view key) {
  const std::string status = ReadFile(process + "/status").value_or("");
  int64_t number = 0;
  for (const absl::string_view line : absl::StrSplit(status, '\n')) {
    if (absl::StartsWith(line, key) && absl::SimpleAtoi(line.substr(line.rfind('\t')), &number))
      break;
  }
  return number;
}

void ReleaseHeldProcess(const std::string& path, const volatile pk_sandbox& state) {
  for (const pid_t pid : MembersOf(path)) {
    const std::string process = absl::StrCat("/proc/", pid);
    if (StatusNumber(process, "NSpid:") != state.held_pid) continue;
    // Each nested PID namespace can have a process of that number. An older sensor names none.
    struct stat space{};
    if (state.held_pid_namespace == 0 || (stat((process + "/ns/pid").c_str(), &space) == 0 &&
                                          space.st_ino == state.held_pid_namespace))
      kill(pid, state.held_dies != 0 ? SIGKILL : SIGCONT);
  }
}

absl::Status AwaitCgroupEvent(const std::string& path, absl::string_view key, int64_t value,
                              absl::Duration timeout) {
  // Polled, because the kernel sends this file's notifications at most every 10 ms.
  const absl::Duration deadline = MonotonicNow() + timeout;
  for (int microseconds = 100; !HasReached(path, key, value);
       microseconds = std::min(microseconds * 5 / 4, 20'000)) {
    if (MonotonicNow() > deadline) return Error("processes in ", path, " are stuck in the kernel");
    usleep(microseconds);
  }
  return absl::OkStatus();
}

}  // namespace picket
