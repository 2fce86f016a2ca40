// Git's configuration files, read and written by `git config`, which runs nothing that they name.
#ifndef PICKET_SANDBOX_LAUNCHER_GIT_GIT_SETTINGS_H_
#define PICKET_SANDBOX_LAUNCHER_GIT_GIT_SETTINGS_H_

#include <map>
#include <string>
#include <vector>

#include "sandbox-launcher/caller.h"

namespace picket {

// The values of each key, in order.
using GitSettings = std::map<std::string, std::vector<std::string>>;

// Runs `git config` as the caller, outside any repository, and returns what it prints.
absl::StatusOr<std::string> GitConfig(const Caller& caller, std::vector<std::string> arguments,
                                      std::vector<std::string> environment = {});

// Follows no `include`.
absl::StatusOr<GitSettings> ParseGitSettings(const Caller& caller, absl::string_view text);
// Returns the text with those keys replaced. One without values is removed.
absl::StatusOr<std::string> ChangeGitSettings(const Caller& caller, absl::string_view text,
                                              const GitSettings& changes);

// The keys that differ, with their new values.
struct SettingsChanges {
  GitSettings inert;  // known to make git run nothing, before and after
  GitSettings risky;
};

// `before` is empty for a new repository, which may have a remote on this machine.
absl::StatusOr<SettingsChanges> CompareGitSettings(const Caller& caller, absl::string_view before,
                                                   absl::string_view after);

// Whether this is the path of a repository's own settings.
bool IsRepositorySettings(const std::string& path);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_GIT_GIT_SETTINGS_H_
