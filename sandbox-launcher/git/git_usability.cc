#include "sandbox-launcher/git/git_usability.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/git/git_credentials.h"
#include "sandbox-launcher/mounts/host_path.h"

namespace picket {

namespace {

bool IsGitFalse(const std::string& value) {
  return MatchesAny(absl::AsciiStrToLower(value), {"", "false", "no", "off", "0"});
}

bool IsGitBoolean(const std::string& value) {
  return IsGitFalse(value) || MatchesAny(absl::AsciiStrToLower(value), {"true", "yes", "on", "1"});
}

// `key` is url.BASE.insteadof, or pushinsteadof.
bool TurnsWebIntoSsh(const std::string& key, const std::string& replaced) {
  const bool to_ssh = MatchesAny(key, {"url.*ssh://*"}) ||
                      (!MatchesAny(key, {"url.*://*", "url./*"}) && MatchesAny(key, {"url.*:*"}));
  return to_ssh && MatchesAny(replaced, {"http://*", "https://*", "git://*"});
}

}  // namespace

bool TurnsSigningOn(const GitEntry& entry) {
  return MatchesAny(entry.key,
                    {"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "push.gpgsign"}) &&
         !IsGitFalse(entry.value);
}

GitUsability::GitUsability(const Caller& caller, const MountPlan& mount_plan,
                           const UserGitSettings& settings, bool ssh_agent)
    : caller_(caller), mount_plan_(mount_plan), ssh_agent_(ssh_agent) {
  const auto look_in = [this](const GitEntries& entries) {
    for (const GitEntry& entry : entries)
      signs_ |= ssh_agent_ && entry.key == "gpg.format" && entry.value == "ssh";
  };
  for (const GitEntries* scope : {&settings.system, &settings.global, &settings.command})
    look_in(*scope);
  for (const auto& [file, entries] : settings.conditional) look_in(entries);
}

bool GitUsability::CanWork(const GitEntry& entry) const {
  const std::string name = ShortGitKey(entry.key);
  const std::string& value = entry.value;
  if (TurnsSigningOn(entry)) return signs_;
  // Such a signer asks an application on the host, where ssh-keygen asks the lent agent.
  if (entry.key == "gpg.ssh.program") return !signs_ || NameOf("/" + value) == "ssh-keygen";
  if (MatchesAny(name, {"url.*insteadof"})) return ssh_agent_ || !TurnsWebIntoSsh(entry.key, value);
  // The gateway chooses the route, and no monitor of the host's is in reach.
  if (MatchesAny(name,
                 {"http.proxy", "https.proxy", "remote.proxy", "core.gitproxy", "core.fsmonitor"}))
    return IsGitFalse(value);
  // The files that these options name are keys, or lead to them.
  if (name == "core.sshcommand")
    return !MatchesAny(value, {"* -i*", "* -F*", "*Identit*"}) && !LacksProgram(value);
  if (MatchesAny(name, {"core.pager", "pager.*", "core.editor", "sequence.editor", "diff.external",
                        "diff.command", "diff.textconv", "interactive.difffilter"}))
    return IsGitBoolean(value) || !LacksProgram(value);
  return true;
}

bool GitUsability::LacksProgram(const std::string& command) const {
  const bool is_quoted = command.starts_with('"') || command.starts_with('\'');
  std::string program = is_quoted ? command.substr(1, command.find(command[0], 1) - 1)
                                  : command.substr(0, command.find_first_of(" \t"));
  // Only a shell can tell what these run.
  if (program.find_first_of("$=(){};|&`\\") != std::string::npos ||
      MatchesAny(program, {"", ":", ".", "cd", "command", "exec", "if", "case", "[!/~]*/*"}))
    return false;
  if (program.starts_with("~/")) program.replace(0, 1, mount_plan_.anchors.home);
  if (program.starts_with('/')) return !HasFile(program);
  const std::vector<std::string> folders =
      absl::StrSplit("/usr/bin:/bin:/usr/local/bin:" + caller_.Variable("PATH").value_or(""), ':');
  return std::ranges::none_of(folders, [&](const std::string& folder) {
    return HasFile(AbsolutePath(program, AbsolutePath(folder, mount_plan_.anchors.workspace)));
  });
}

bool GitUsability::HasFile(const std::string& path) const {
  if (mount_plan_.Shows(path)) {
    const std::optional<HostPath> found = FindHostPath(caller_, path);
    return found && mount_plan_.Shows(found->real);
  }
  const absl::StatusOr<Fd> image = Open(mount_plan_.image, O_PATH);
  return image.ok() && FindInRoot(*image, path).valid();
}

}  // namespace picket
