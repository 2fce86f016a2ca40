#include "sandbox-launcher/review/merge.h"

#include <array>
#include <optional>
#include <string>
#include <utility>

#include "base/files.h"
#include "sandbox-launcher/git/git_command.h"
#include "sandbox-launcher/git/git_settings.h"
#include "sandbox-launcher/snapshots/scan.h"

namespace picket {

namespace {

absl::StatusOr<std::string> MergeSettings(const Caller& caller, const std::string& base,
                                          const std::string& host, const std::string& workload) {
  ASSIGN_OR_RETURN(SettingsChanges mine, CompareGitSettings(caller, base, workload));
  ASSIGN_OR_RETURN(SettingsChanges theirs, CompareGitSettings(caller, base, host));
  mine.inert.merge(mine.risky);
  theirs.inert.merge(theirs.risky);
  for (const auto& [key, values] : theirs.inert) {
    if (const auto both = mine.inert.extract(key); both && both.mapped() != values)
      return Error("both have changed ", key);
  }
  return ChangeGitSettings(caller, host, mine.inert);
}

absl::StatusOr<std::string> Merge(const Caller& caller, const std::string& path,
                                  const Fd& base_file, const Fd& host_file,
                                  const Fd& workload_file) {
  ASSIGN_OR_RETURN(const std::string base, ReadAll(base_file.get(), path, kLargestCopy));
  ASSIGN_OR_RETURN(std::string host, ReadAll(host_file.get(), path, kLargestCopy));
  ASSIGN_OR_RETURN(std::string workload, ReadAll(workload_file.get(), path, kLargestCopy));
  if (host == base) return workload;
  if (workload == base || workload == host) return host;
  if (IsRepositorySettings(path)) return MergeSettings(caller, base, host, workload);
  ASSIGN_OR_RETURN(const Fd first, MemoryFile("picket-merge", host));
  ASSIGN_OR_RETURN(const Fd second, MemoryFile("picket-merge", base));
  ASSIGN_OR_RETURN(const Fd third, MemoryFile("picket-merge", workload));
  ASSIGN_OR_RETURN(const Fd merged,
                   GitCommand(caller, "")
                       .RunOn({"merge-file", "--stdout", "/dev/fd/0", "/dev/fd/3", "/dev/fd/4"},
                              std::array{first.get(), second.get(), third.get()}));
  return ReadAll(merged.get(), path, 2 * kLargestCopy);
}

}  // namespace

std::optional<std::string> MergeContents(const Caller& caller, const std::string& path,
                                         const Fd& base, const Fd& host, const Fd& workload) {
  absl::StatusOr<std::string> merged = Merge(caller, path, base, host, workload);
  return merged.ok() ? std::optional(*std::move(merged)) : std::nullopt;
}

}  // namespace picket
