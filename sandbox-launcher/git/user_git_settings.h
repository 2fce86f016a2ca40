// Reads the settings that the caller's git has outside any repository.
#ifndef PICKET_SANDBOX_LAUNCHER_GIT_USER_GIT_SETTINGS_H_
#define PICKET_SANDBOX_LAUNCHER_GIT_USER_GIT_SETTINGS_H_

#include <map>
#include <string>
#include <vector>

#include "sandbox-launcher/caller.h"

namespace picket {

struct GitEntry {
  std::string key;
  std::string value;
  std::string file;  // empty where a variable gave it
};

// In git's order. What a file includes follows its `include.path`.
using GitEntries = std::vector<GitEntry>;

struct UserGitSettings {
  GitEntries system;
  GitEntries global;
  GitEntries command;  // from the environment, which overrides a repository's
  // What each `includeIf` would add, by its IncludedFile. One that git cannot read is absent.
  std::map<std::string, GitEntries> conditional;
};

// Starts no process where there is nothing to read. Fails where git outside would.
absl::StatusOr<UserGitSettings> ReadUserGitSettings(const Caller& caller);

// The path that an `include.path` or `includeIf.CONDITION.path` names.
std::string IncludedFile(const Caller& caller, const GitEntry& entry);

// The folder of git's global files, such as ~/.config/git.
std::string GitSettingsFolder(const Caller& caller);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_GIT_USER_GIT_SETTINGS_H_
