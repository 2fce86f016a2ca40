#include "agent/containers/existing_processes.h"

#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "agent/containers/container.h"
#include "base/files.h"
#include "control/cgroup_tree.h"

namespace picket {

namespace {

// Whether two processes have the same root folder. The sensor tells a runtime's processes from the
// container's in the same way.
bool HasRootOf(pid_t pid, pid_t other) {
  struct stat own{};
  struct stat its{};
  return stat(absl::StrCat("/proc/", pid, "/root").c_str(), &own) == 0 &&
         stat(absl::StrCat("/proc/", other, "/root").c_str(), &its) == 0 &&
         own.st_dev == its.st_dev && own.st_ino == its.st_ino;
}

Program ProgramOfProcess(pid_t pid) {
  std::error_code gone;
  const std::string path = std::filesystem::read_symlink(absl::StrCat("/proc/", pid, "/exe"), gone);
  // The name can only add to the rules that match.
  return {std::string(absl::StripSuffix(path, " (deleted)")),
          AbsolutePath(ReadProcessList(pid, "cmdline").at(0).substr(0, PK_MAX_LITERAL), "/")};
}

std::shared_ptr<const ProcessTable::Command> CommandOfProcess(pid_t pid) {
  constexpr size_t kLongestArgs = 32 << 10;
  std::error_code gone;
  return std::make_shared<ProcessTable::Command>(
      absl::StrJoin(ReadProcessList(pid, "cmdline"), absl::string_view("\0", 1))
          .substr(0, kLongestArgs),
      std::filesystem::read_symlink(absl::StrCat("/proc/", pid, "/cwd"), gone));
}

}  // namespace

std::vector<ExistingProcess> FindExistingProcesses(const std::string& cgroup) {
  std::map<pid_t, pid_t> parents;
  for (const pid_t pid : MembersOf(cgroup))
    parents[pid] = static_cast<pid_t>(StatusNumber(absl::StrCat("/proc/", pid), "PPid:"));
  std::vector<ExistingProcess> found;
  const auto add = [&found](pid_t pid, pid_t parent) {
    found.push_back({pid, parent,
                     static_cast<uint32_t>(StatusNumber(absl::StrCat("/proc/", pid), "NSpid:")),
                     ProgramOfProcess(pid)});
  };
  std::multimap<pid_t, pid_t> children;
  for (const auto& [pid, parent] : parents) {
    if (parents.contains(parent)) {
      children.emplace(parent, pid);
    } else if (!HasRootOf(pid, parent)) {
      add(pid, parent);
    }
  }
  for (size_t next = 0; next < found.size(); ++next) {
    for (auto [child, end] = children.equal_range(found[next].host_pid); child != end; ++child)
      add(child->second, child->first);
  }
  return found;
}

absl::Status AdoptExistingProcesses(WatchedSandbox& sandbox, Evaluator& evaluator) {
  Sensor::Binding& binding = sandbox.binding();
  ProcessTable& table = sandbox.recorder().processes();
  std::set<pid_t> adopted;
  // A process that was stuck in the kernel, and so not frozen, may fork meanwhile.
  for (size_t before = SIZE_MAX; std::exchange(before, adopted.size()) != adopted.size();) {
    for (const ExistingProcess& existing : FindExistingProcesses(sandbox.entry().cgroups[0])) {
      if (!adopted.insert(existing.host_pid).second) continue;
      std::optional<pk_process> process = binding.FindProcess(existing.host_pid);
      if (!process)
        process = {.cgroup = binding.state().cgroup,
                   .id = std::atomic_ref(binding.state().processes).fetch_add(1) + 1,
                   .parent_id = binding.FindProcess(existing.host_parent).value_or(pk_process()).id,
                   .pid = existing.pid};
      const ProcessTable::Process* known = table.Find(process->id);
      if (known == nullptr || known->program().path.empty()) {
        known = &table.AddRunning({process->id, process->parent_id, process->pid,
                                   static_cast<uint32_t>(existing.host_pid)},
                                  existing.program, CommandOfProcess(existing.host_pid));
        sandbox.recorder().NoteRunning(*known, sandbox.Mono());
      }
      process->lineage = evaluator.LineageOf(table.ProgramsOf(*known));
      if (known->ancestors_cut) process->lineage.unknown |= PK_UNKNOWN_ANCESTOR;
      RETURN_IF_ERROR(binding.SetProcess(existing.host_pid, *process));
    }
  }
  return absl::OkStatus();
}

}  // namespace picket
