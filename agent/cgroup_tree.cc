#include "agent/cgroup_tree.h"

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

absl::Status KillCgroup(const std::string& path) {
  return WriteExisting(path + "/cgroup.kill", "1");
}

bool IsPopulated(const std::string& path) {
  return ReadCounter(path + "/cgroup.events", "populated") == 1;
}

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
  const std::string text = ReadFile(file).value_or("");
  const std::string prefix = key.empty() ? "" : absl::StrCat(key, " ");
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    if (int64_t number = 0; absl::ConsumePrefix(&line, prefix) && absl::SimpleAtoi(line, &number))
      return number;
  }
  return std::nullopt;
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

void SignalMember(const std::string& path, uint32_t inner_pid, int signal) {
  for (const pid_t pid : MembersOf(path)) {
    if (StatusNumber(absl::StrCat("/proc/", pid), "NSpid:") == inner_pid) kill(pid, signal);
  }
}

absl::Status AwaitCgroupEvent(const std::string& path, absl::string_view key, int64_t value,
                              absl::Duration patience) {
  // Polled, because the kernel sends this file's notifications at most every 10 ms.
  const absl::Duration deadline = MonotonicNow() + patience;
  for (int microseconds = 100; ReadCounter(path + "/cgroup.events", key).value_or(value) != value;
       microseconds = std::min(microseconds * 5 / 4, 20'000)) {
    if (MonotonicNow() > deadline) return Error("processes in ", path, " are stuck in the kernel");
    usleep(microseconds);
  }
  return absl::OkStatus();
}

absl::Status FreezeCgroup(const std::string& path, bool frozen, absl::Duration patience) {
  RETURN_IF_ERROR(WriteExisting(path + "/cgroup.freeze", frozen ? "1" : "0"));
  return frozen ? AwaitCgroupEvent(path, "frozen", 1, patience) : absl::OkStatus();
}

}  // namespace picket
