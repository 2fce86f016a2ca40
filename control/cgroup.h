// One sandbox's cgroups, in every hierarchy of the host.
#ifndef PICKET_CONTROL_CGROUP_H_
#define PICKET_CONTROL_CGROUP_H_

#include <absl/strings/strip.h>
#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "audit/trail/run_result.h"
#include "base/fd.h"
#include "base/status.h"
#include "control/cgroup_layout.h"
#include "policy/model.h"

namespace picket {

class Cgroup {
 public:
  // Makes nothing yet.
  Cgroup(CgroupLayout layout, std::string name)
      : layout_(std::move(layout)), name_(std::move(name)) {}
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  ~Cgroup() { Remove().IgnoreError(); }

  // Every group that the sandbox or its runtime may come to have, the v2 one first.
  std::vector<std::string> AllPaths() const;
  std::string path() const { return absl::StrCat(layout_.unified, "/", name_); }
  // As an OCI runtime's `cgroupsPath`.
  std::string OciPath() const {
    return layout_.hybrid() ? name_ : std::string(absl::StripPrefix(path(), "/sys/fs/cgroup"));
  }

  absl::Status Create(const Limits& limits);
  // The groups that hold its limits, each with the place where a language runtime looks for it.
  std::vector<std::pair<std::string, std::string>> LimitFolders() const;
  // For a single-threaded child that was born in the v2 group.
  absl::Status JoinLegacyGroups() const;
  // Fails unless the process is in the v2 group and in each group that limits it.
  absl::Status CheckMember(pid_t pid) const;
  absl::Status Limit(const Limits& limits, OomKill oom_kill);

  // The descriptor becomes readable, or signals EPOLLPRI, when OomKills may have changed.
  // WatchPids does the same for RefusedAFork.
  absl::StatusOr<Fd> WatchMemory() const;
  // How many processes the kernel has killed for want of memory.
  int64_t OomKills() const;
  absl::StatusOr<Fd> WatchPids() const;
  bool RefusedAFork() const;
  bool WasThrottled() const;
  absl::Duration CpuTime() const;
  ResourceUsage Usage() const;
  int64_t MemoryInUse() const;

  std::vector<pid_t> Members() const;

  // Ends every process in the cgroup and below it, including any that fork meanwhile.
  // Returns once the kernel reports the cgroup empty.
  absl::Status Kill() const;
  absl::Status Remove();

 private:
  bool IsLegacy(const std::string& controller) const { return layout_.legacy.contains(controller); }
  std::string FolderOf(const std::string& controller) const;
  std::string FileOf(const std::string& file) const;
  absl::Status Set(const std::string& file, const absl::AlphaNum& value) const;
  absl::Status LimitMemory(int64_t bytes, OomKill oom_kill) const;

  CgroupLayout layout_;
  std::string name_;
  std::vector<std::string> controllers_;
  bool created_ = false;
};

}  // namespace picket

#endif  // PICKET_CONTROL_CGROUP_H_
