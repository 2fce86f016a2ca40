#include "sandbox-launcher/git/user_git_settings.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/child.h"
#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/git/git_settings.h"

namespace picket {

namespace {

// By scope.
absl::StatusOr<std::map<std::string, GitEntries>> ListGitEntries(
    const Caller& caller, std::vector<std::string> environment) {
  environment.push_back("HOME=" + caller.home);
  ASSIGN_OR_RETURN(const std::string listed,
                   GitConfig(caller, {"--list", "--null", "--show-scope", "--show-origin"},
                             std::move(environment)));
  const std::vector<std::string> fields = absl::StrSplit(listed, '\0');
  std::map<std::string, GitEntries> scopes;
  for (size_t i = 0; i + 2 < fields.size(); i += 3) {
    const std::pair<std::string, std::string> origin =
        absl::StrSplit(fields[i + 1], absl::MaxSplits(':', 1));
    const std::pair<std::string, std::string> setting =
        absl::StrSplit(fields[i + 2], absl::MaxSplits('\n', 1));
    scopes[fields[i]].push_back({setting.first,
                                 absl::StrContains(fields[i + 2], '\n') ? setting.second : "true",
                                 origin.second});
  }
  return scopes;
}

// In one process, unless git cannot read one of them.
void ReadConditionalFiles(const Caller& caller, const std::vector<std::string>& files,
                          UserGitSettings& settings) {
  std::vector<std::string> environment = {"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null",
                                          absl::StrCat("GIT_CONFIG_COUNT=", files.size())};
  for (size_t i = 0; i < files.size(); ++i) {
    environment.push_back(absl::StrCat("GIT_CONFIG_KEY_", i, "=include.path"));
    environment.push_back(absl::StrCat("GIT_CONFIG_VALUE_", i, "=", files[i]));
  }
  auto scopes = ListGitEntries(caller, std::move(environment));
  if (!scopes.ok()) {
    if (files.size() == 1) return;
    for (const std::string& file : files) ReadConditionalFiles(caller, {file}, settings);
    return;
  }
  std::string current;
  for (GitEntry& entry : (*scopes)["command"]) {
    if (entry.file.empty())
      settings.conditional[current = entry.value];
    else
      settings.conditional[current].push_back(std::move(entry));
  }
}

// Conditions are left to the git in the sandbox, which knows each repository and branch.
void AddConditionalFiles(const Caller& caller, UserGitSettings& settings) {
  constexpr int kDeepestInclude = 10;
  std::set<std::string> seen;
  for (int depth = 0; depth < kDeepestInclude; ++depth) {
    std::vector<std::string> files;
    const auto collect = [&](const GitEntries& entries) {
      for (const GitEntry& entry : entries) {
        if (MatchesAny(entry.key, {"includeif.*.path"}) &&
            seen.insert(IncludedFile(caller, entry)).second)
          files.push_back(IncludedFile(caller, entry));
      }
    };
    for (const GitEntries* scope : {&settings.system, &settings.global, &settings.command})
      collect(*scope);
    for (const auto& [file, entries] : settings.conditional) collect(entries);
    if (files.empty()) return;
    ReadConditionalFiles(caller, files, settings);
  }
}

}  // namespace

std::string GitSettingsFolder(const Caller& caller) {
  const std::string named = caller.Variable("XDG_CONFIG_HOME").value_or("");
  return (named.empty() ? caller.home + "/.config" : AbsolutePath(named, CurrentFolder())) + "/git";
}

std::string IncludedFile(const Caller& caller, const GitEntry& entry) {
  if (entry.value.starts_with("~/")) return caller.home + entry.value.substr(1);
  if (MatchesAny(entry.value, {"/*", "~*", "%(prefix)/*"})) return entry.value;
  return absl::StrCat(ParentOf(entry.file), "/", entry.value);
}

absl::StatusOr<UserGitSettings> ReadUserGitSettings(const Caller& caller) {
  std::vector<std::string> environment;
  for (const auto& [name, value] : caller.environment) {
    if (!name.starts_with("GIT_CONFIG_")) continue;
    const bool is_path =
        (name == "GIT_CONFIG_GLOBAL" || name == "GIT_CONFIG_SYSTEM") && !value.empty();
    environment.push_back(
        absl::StrCat(name, "=", is_path ? AbsolutePath(value, CurrentFolder()) : value));
  }
  const std::string folder = GitSettingsFolder(caller);
  const auto exists = [](const std::string& file) { return access(file.c_str(), F_OK) == 0; };
  const bool has_own =
      !environment.empty() || exists(caller.home + "/.gitconfig") || exists(folder + "/config");
  if (!has_own && !(exists("/etc/gitconfig") && FindSystemProgram("git"))) return UserGitSettings();

  environment.push_back("XDG_CONFIG_HOME=" + ParentOf(folder));
  ASSIGN_OR_RETURN(auto scopes, ListGitEntries(caller, std::move(environment)));
  UserGitSettings settings{std::move(scopes["system"]), std::move(scopes["global"]),
                           std::move(scopes["command"])};
  AddConditionalFiles(caller, settings);
  return settings;
}

}  // namespace picket
