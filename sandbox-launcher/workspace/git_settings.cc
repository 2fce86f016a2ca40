#include "sandbox-launcher/workspace/git_settings.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/child.h"
#include "base/files.h"
#include "sandbox-launcher/tiers/spawn.h"

namespace picket {

namespace {

// As the caller, and outside any repository.
absl::StatusOr<std::string> GitConfig(const Caller& caller, std::vector<std::string> arguments,
                                      std::vector<std::string> environment = {}) {
  arguments.insert(arguments.begin(), {"git", "config"});
  return RunProgram(
      arguments,
      [&caller] {
        RETURN_IF_ERROR(Check(chdir("/"), "cannot enter /"));
        return geteuid() == 0 && caller.uid != 0 ? DropPrivileges(caller.uid, caller.gid)
                                                 : absl::OkStatus();
      },
      std::move(environment));
}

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

bool MatchesAny(const std::string& text, std::initializer_list<const char*> patterns) {
  return std::ranges::any_of(
      patterns, [&text](const char* pattern) { return fnmatch(pattern, text.c_str(), 0) == 0; });
}

}  // namespace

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
                          "commit.gpgsign",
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
         (local_remotes && key == "core.worktree");
}

std::string GitIdentity(const Caller& caller, const std::string& git_folder) {
  const std::string settings =
      caller.Variable("XDG_CONFIG_HOME").value_or(caller.home + "/.config");
  std::vector<std::string> environment = {"HOME=" + caller.home, "XDG_CONFIG_HOME=" + settings};
  const std::optional<std::string> named = caller.Variable("GIT_CONFIG_GLOBAL");
  if (named) environment.push_back("GIT_CONFIG_GLOBAL=" + *named);
  // Spares most starts a process.
  if (!named && access((caller.home + "/.gitconfig").c_str(), F_OK) != 0 &&
      access((settings + "/git/config").c_str(), F_OK) != 0)
    return "";
  // Conditional includes go by the repository's path.
  if (!git_folder.empty()) environment.push_back("GIT_DIR=" + git_folder);
  const std::string listed =
      GitConfig(caller,
                {"--global", "--includes", "--null", "--get-regexp", "^user\\.(name|email)$"},
                environment)
          .value_or("");
  std::string text;
  for (const auto& [key, values] : SplitSettings(listed))
    absl::StrAppend(
        &text, "[user]\n\t", key.substr(5), " = \"",
        absl::StrReplaceAll(values.back(), {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}),
        "\"\n");
  return text;
}

}  // namespace picket
