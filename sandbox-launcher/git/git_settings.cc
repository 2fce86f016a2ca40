#include "sandbox-launcher/git/git_settings.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "base/child.h"
#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/git/repository.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

namespace {

GitSettings SplitSettings(absl::string_view listed) {
  GitSettings settings;
  for (const absl::string_view entry : absl::StrSplit(listed, '\0', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(entry, absl::MaxSplits('\n', 1));
    settings[parts.first].push_back(absl::StrContains(entry, '\n') ? parts.second : "true");
  }
  return settings;
}

// Git replaces a file through a lock beside it, so the text gets a folder that no workload sees.
absl::StatusOr<std::string> WithCopy(
    const Caller& caller, absl::string_view text,
    const std::function<absl::StatusOr<std::string>(const std::string&)>& work) {
  std::string folder = "/dev/shm/picket-git-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return ErrnoError("cannot make a folder in /dev/shm");
  const absl::Cleanup tidy = [&folder] {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  };
  RETURN_IF_ERROR(ReplaceFile(folder + "/config", text, 0644));
  if (geteuid() == 0)
    RETURN_IF_ERROR(
        Check(chown(folder.c_str(), caller.uid, caller.gid), "cannot hand over ", folder));
  return work(folder + "/config");
}

}  // namespace

absl::StatusOr<std::string> GitConfig(const Caller& caller, std::vector<std::string> arguments,
                                      std::vector<std::string> environment) {
  arguments.insert(arguments.begin(), {"git", "config"});
  return RunProgram(
      arguments,
      [&caller] {
        RETURN_IF_ERROR(Check(chdir("/"), "cannot enter /"));
        // A file of settings can name a pipe, which would hold the start up for ever.
        alarm(30);
        return BecomeUser(caller.uid, caller.gid, caller.groups);
      },
      std::move(environment));
}

absl::StatusOr<GitSettings> ParseGitSettings(const Caller& caller, absl::string_view text) {
  ASSIGN_OR_RETURN(
      const std::string listed, WithCopy(caller, text, [&caller](const std::string& file) {
        return GitConfig(caller, {"--file", file, "--no-includes", "--null", "--list"});
      }));
  return SplitSettings(listed);
}

absl::StatusOr<std::string> ChangeGitSettings(const Caller& caller, absl::string_view text,
                                              const GitSettings& changes) {
  constexpr size_t kMostChanges = 1000;
  size_t count = 0;
  for (const auto& [key, values] : changes) count += 1 + values.size();
  if (count > kMostChanges) return Error("more than ", kMostChanges, " settings were changed");
  return WithCopy(caller, text, [&](const std::string& file) -> absl::StatusOr<std::string> {
    for (const auto& [key, values] : changes) {
      // It fails where there is nothing to remove.
      GitConfig(caller, {"--file", file, "--unset-all", "--", key}).IgnoreError();
      for (const std::string& value : values)
        RETURN_IF_ERROR(GitConfig(caller, {"--file", file, "--add", "--", key, value}).status());
    }
    return ReadFile(file);
  });
}

namespace {

// A remote on this machine has hooks of its own.
bool IsInertSetting(const std::string& key, const std::string& value, bool local_remotes) {
  if (MatchesAny(key, {"branch.*.remote", "branch.*.pushremote", "remote.pushdefault",
                       "remote.*.url", "remote.*.pushurl", "submodule.*.url"})) {
    // `NAME::` runs a helper.
    if (MatchesAny(value, {"*::*", "-*"})) return false;
    const bool names_remote =
        !absl::EndsWith(key, "url") && value.find_first_of("/:") == std::string::npos;
    return local_remotes || names_remote ||
           MatchesAny(value, {"https://*", "http://*", "ssh://*", "git://*", "git@*:*"});
  }
  return MatchesAny(key, {"branch.*.merge",
                          "branch.*.rebase",
                          "branch.*.description",
                          "remote.*.fetch",
                          "remote.*.push",
                          "remote.*.tagopt",
                          "remote.*.prune",
                          "remote.*.gh-resolved",
                          "remote.*.promisor",
                          "remote.*.partialclonefilter",
                          "submodule.*.active",
                          "submodule.active",
                          "user.name",
                          "user.email",
                          "pull.rebase",
                          "pull.ff",
                          "push.default",
                          "push.autosetupremote",
                          "init.defaultbranch",
                          "lfs.repositoryformatversion",
                          "lfs.*.access",
                          "lfs.*.locksverify",
                          "gc.auto",
                          "extensions.objectformat",
                          "extensions.refstorage",
                          "core.repositoryformatversion",
                          "core.filemode",
                          "core.bare",
                          "core.logallrefupdates",
                          "core.ignorecase",
                          "core.autocrlf",
                          "core.symlinks",
                          "core.sparsecheckout*"}) ||
         // Without its filter, git then refuses a file, and does not add it as it is.
         (MatchesAny(key, {"filter.*.required"}) && value == "true" && local_remotes) ||
         // A workload must not turn off the signing of the user's own commits.
         (local_remotes && MatchesAny(key, {"core.worktree", "commit.gpgsign"}));
}

bool AreInert(const std::string& key, const std::vector<std::string>& values, bool local_remotes) {
  return std::ranges::all_of(
      values, [&](const std::string& value) { return IsInertSetting(key, value, local_remotes); });
}

}  // namespace

absl::StatusOr<SettingsChanges> CompareGitSettings(const Caller& caller, absl::string_view before,
                                                   absl::string_view after) {
  ASSIGN_OR_RETURN(GitSettings old,
                   before.empty() ? GitSettings() : ParseGitSettings(caller, before));
  ASSIGN_OR_RETURN(GitSettings fresh, ParseGitSettings(caller, after));
  for (const auto& [key, values] : old) fresh[key];
  SettingsChanges changes;
  for (const auto& [key, values] : fresh) {
    if (values == old[key]) continue;
    const bool is_inert =
        AreInert(key, values, before.empty()) &&
        AreInert(key, old[key], MatchesAny(key, {"remote.*", "branch.*", "submodule.*"}));
    (is_inert ? changes.inert : changes.risky)[key] = values;
  }
  return changes;
}

bool IsRepositorySettings(const std::string& path) {
  return MatchesAny(path, {"*/.git/config", "*/.git/modules/*/config", "*/config.worktree"}) ||
         (NameOf(path) == "config" && IsGitFolder(ParentOf(path)));
}

}  // namespace picket
