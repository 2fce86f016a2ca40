#include "control/cgroup.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/event_loop.h"
#include "base/files.h"
#include "control/cgroup_tree.h"

namespace picket {

std::string Cgroup::FolderOf(const std::string& controller) const {
  return IsLegacy(controller) ? absl::StrCat(layout_.legacy.at(controller), "/", name_) : path();
}

std::string Cgroup::FileOf(const std::string& file) const {
  return absl::StrCat(FolderOf(file.substr(0, file.find('.'))), "/", file);
}

absl::Status Cgroup::Set(const std::string& file, const absl::AlphaNum& value) const {
  return WriteExisting(FileOf(file), value.Piece());
}

std::vector<std::string> Cgroup::AllPaths() const {
  std::set<std::string> legacy;
  for (const auto& [controller, parent] : layout_.legacy) legacy.insert(FolderOf(controller));
  std::vector<std::string> paths = {path()};
  paths.insert(paths.end(), legacy.begin(), legacy.end());
  return paths;
}

absl::Status Cgroup::Create(const Limits& limits) {
  controllers_ = {"memory", "pids"};
  if (limits.cpus || CheckController(layout_, "cpu").ok()) controllers_.emplace_back("cpu");
  // Java heeds no limit of cgroup v1 unless it finds these as well as cpu.
  for (const char* controller : {"cpuacct", "cpuset"}) {
    if (IsLegacy(controller)) controllers_.emplace_back(controller);
  }
  created_ = true;
  RETURN_IF_ERROR(MakeFolder(path(), 0755));
  for (const std::string& controller : controllers_) {
    RETURN_IF_ERROR(CheckController(layout_, controller));
    RETURN_IF_ERROR(IsLegacy(controller) ? MakeFolder(FolderOf(controller), 0755)
                                         : EnableController(layout_, controller));
  }
  // A new group has none of these, and so would admit no process.
  for (const char* file : {"cpuset.cpus", "cpuset.mems"}) {
    if (!IsLegacy("cpuset")) break;
    ASSIGN_OR_RETURN(const std::string of_parent,
                     ReadFile(absl::StrCat(layout_.legacy.at("cpuset"), "/", file)));
    RETURN_IF_ERROR(Set(file, of_parent));
  }
  if (access((path() + "/cgroup.kill").c_str(), W_OK) != 0)
    return Error("this kernel has no cgroup.kill; Picket needs Linux 6.1 or later");
  return absl::OkStatus();
}

std::vector<std::pair<std::string, std::string>> Cgroup::LimitFolders() const {
  if (!layout_.hybrid()) return {{path(), "/sys/fs/cgroup"}};
  std::vector<std::pair<std::string, std::string>> folders;
  for (const std::string& controller : controllers_) {
    if (IsLegacy(controller))
      folders.emplace_back(FolderOf(controller), "/sys/fs/cgroup/" + controller);
  }
  return folders;
}

// A thread that moves itself skips the lock that makes moving a process take milliseconds.
absl::Status Cgroup::JoinLegacyGroups() const {
  for (const std::string& controller : controllers_) {
    if (IsLegacy(controller)) RETURN_IF_ERROR(WriteExisting(FolderOf(controller) + "/tasks", "0"));
  }
  return absl::OkStatus();
}

absl::Status Cgroup::CheckMember(pid_t pid) const {
  std::set<std::string> folders = {path()};
  for (const std::string& controller : controllers_) folders.insert(FolderOf(controller));
  for (const std::string& folder : folders) {
    const std::vector<pid_t> members = MembersOf(folder);
    if (std::find(members.begin(), members.end(), pid) == members.end())
      return Error("the runtime did not put the sandbox in ", folder);
  }
  return absl::OkStatus();
}

// Swap is shut off where the kernel accounts for it, so that the limit is one on all memory.
absl::Status Cgroup::LimitMemory(int64_t bytes, OomKill oom_kill) const {
  const bool legacy = IsLegacy("memory");
  RETURN_IF_ERROR(Set(legacy ? "memory.limit_in_bytes" : "memory.max", bytes));
  RETURN_IF_ERROR(legacy ? Set("memory.swappiness", 0)
                         : Set("memory.oom.group", oom_kill == OomKill::kSandbox ? 1 : 0));
  const absl::Status swap =
      legacy ? Set("memory.memsw.limit_in_bytes", bytes) : Set("memory.swap.max", 0);
  return absl::IsNotFound(swap) ? absl::OkStatus() : swap;
}

absl::Status Cgroup::Limit(const Limits& limits, OomKill oom_kill) {
  if (limits.memory) RETURN_IF_ERROR(LimitMemory(*limits.memory, oom_kill));
  // Init is not the workload's.
  if (limits.pids) RETURN_IF_ERROR(Set("pids.max", *limits.pids + 1));
  if (!limits.cpus) return absl::OkStatus();
  constexpr int64_t kPeriodMicroseconds = 100'000;
  const auto quota = static_cast<int64_t>(*limits.cpus * kPeriodMicroseconds);
  if (!IsLegacy("cpu")) return Set("cpu.max", absl::StrCat(quota, " ", kPeriodMicroseconds));
  RETURN_IF_ERROR(Set("cpu.cfs_period_us", kPeriodMicroseconds));
  return Set("cpu.cfs_quota_us", quota);
}

absl::StatusOr<Fd> Cgroup::WatchMemory() const {
  if (!IsLegacy("memory")) return Open(FileOf("memory.events"), O_RDONLY);
  ASSIGN_OR_RETURN(Fd signal,
                   Own(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot watch the memory limit"));
  ASSIGN_OR_RETURN(const Fd control, Open(FileOf("memory.oom_control"), O_RDONLY));
  RETURN_IF_ERROR(WriteExisting(FolderOf("memory") + "/cgroup.event_control",
                                absl::StrCat(signal.get(), " ", control.get())));
  return signal;
}

int64_t Cgroup::OomKills() const {
  return ReadCounter(FileOf(IsLegacy("memory") ? "memory.oom_control" : "memory.events"),
                     "oom_kill")
      .value_or(0);
}

absl::StatusOr<Fd> Cgroup::WatchPids() const { return Open(FileOf("pids.events"), O_RDONLY); }

bool Cgroup::RefusedAFork() const { return ReadCounter(FileOf("pids.events"), "max") > 0; }

bool Cgroup::WasThrottled() const { return ReadCounter(FileOf("cpu.stat"), "nr_throttled") > 0; }

absl::Duration Cgroup::CpuTime() const {
  return absl::Microseconds(ReadCounter(path() + "/cpu.stat", "usage_usec").value_or(0));
}

ResourceUsage Cgroup::Usage() const {
  return {.cpu_ns = absl::ToInt64Nanoseconds(CpuTime()),
          .memory_peak =
              ReadCounter(FileOf(IsLegacy("memory") ? "memory.max_usage_in_bytes" : "memory.peak")),
          .pids_peak = ReadCounter(FileOf("pids.peak"))};
}

int64_t Cgroup::MemoryInUse() const {
  return ReadCounter(FileOf(IsLegacy("memory") ? "memory.usage_in_bytes" : "memory.current"))
      .value_or(0);
}

std::vector<pid_t> Cgroup::Members() const { return MembersOf(path()); }

absl::Status Cgroup::Kill() const {
  if (!created_) return absl::OkStatus();
  if (const absl::Status killed = KillCgroup(path()); !absl::IsNotFound(killed))
    RETURN_IF_ERROR(killed);
  return AwaitCgroupEvent(path(), "populated", 0, absl::Seconds(30));
}

absl::Status Cgroup::Remove() {
  RETURN_IF_ERROR(Kill());
  return std::exchange(created_, false) ? RemoveCgroups(AllPaths()) : absl::OkStatus();
}

}  // namespace picket
