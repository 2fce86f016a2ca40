#include "sandbox-launcher/git/git_setup.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "base/child.h"
#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/git/git_credentials.h"
#include "sandbox-launcher/git/git_settings.h"
#include "sandbox-launcher/git/git_usability.h"
#include "sandbox-launcher/git/repository.h"
#include "sandbox-launcher/git/user_git_settings.h"
#include "sandbox-launcher/mounts/link_trust.h"

namespace picket {

namespace {

// Stands for a file that git cannot read, so that git fails inside as it does outside.
constexpr const char* kUnreadableSettings = "[git on the host cannot read its settings\n";

// Quotes only what needs it, since tools that merely search the file take no quotes off.
std::string GitSettingText(const std::string& key, const std::string& value) {
  const size_t first = key.find('.');
  const size_t last = key.rfind('.');
  const auto quoted = [](const std::string& text) {
    return absl::StrCat(
        "\"", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}), "\"");
  };
  return absl::StrCat(
      "[", key.substr(0, first),
      first == last ? "" : " " + quoted(key.substr(first + 1, last - first - 1)), "]\n\t",
      key.substr(last + 1), " = ",
      value.find_first_of(" \t\r\n\"\\#;") == std::string::npos ? value : quoted(value), "\n");
}

// Turns the user's settings into files for the sandbox.
class GitSettingsWriter {
 public:
  GitSettingsWriter(const Caller& caller, const UserGitSettings& settings, bool ssh_agent,
                    const Policy& policy, LinkedPaths& linked, MountPlan& mount_plan)
      : caller_(caller),
        settings_(settings),
        usability_(caller, mount_plan, settings, ssh_agent),
        linked_(linked),
        mount_plan_(mount_plan) {
    for (const SecretRequest& secret : policy.secrets) {
      if (const auto value = caller.Variable(secret.variable); value && !value->empty())
        secrets_.push_back(*value);
    }
  }

  absl::StatusOr<std::string> TextOf(const GitEntries& entries) {
    std::string text;
    std::set<std::string> lacking_filters;
    for (const GitEntry& entry : entries) {
      if (withheld_.contains(entry.file) && entry.key != "include.path") continue;
      const bool is_credential =
          IsGitCredential(entry.key, entry.value) || HoldsSecret(entry.key + entry.value);
      if (entry.key == "include.path") {
        VetInclude(entry);
      } else if (MatchesAny(entry.key, {"includeif.*.path"})) {
        ASSIGN_OR_RETURN(const std::string include, ConditionalInclude(entry));
        text += include;
      } else if (is_credential) {
        (&entries == &settings_.system ? omissions.for_remotes : omissions.settings)
            .insert(ShortGitKey(entry.key));
      } else {
        ASSIGN_OR_RETURN(const std::optional<std::string> value, ValueInside(entry));
        if (value) text += GitSettingText(entry.key, *value);
        if (!value) omissions.settings.insert(ShortGitKey(entry.key));
        omissions.signing |= !value && TurnsSigningOn(entry);
      }
      if (MatchesAny(entry.key, {"filter.*.clean", "filter.*.process"}) &&
          (is_credential || usability_.LacksProgram(entry.value)))
        lacking_filters.insert(entry.key.substr(0, entry.key.rfind('.')));
    }
    // Git would go on without a filter that is not required, and commit what it should have
    // cleaned.
    for (const std::string& filter : lacking_filters) {
      text += GitSettingText(filter + ".required", "true");
      if (std::ranges::count(entries, filter + ".smudge", &GitEntry::key) == 0)
        text += GitSettingText(filter + ".smudge", "cat");
    }
    return text;
  }

  // Returns its path in the sandbox.
  std::string AddFile(std::string content) {
    const std::string name = absl::StrCat("picket-git/", ++files_);
    mount_plan_.etc[name] = std::move(content);
    return "/etc/" + name;
  }

  GitOmissions omissions;

 private:
  bool HoldsSecret(const std::string& text) const {
    return std::ranges::any_of(
        secrets_, [&text](const std::string& secret) { return absl::StrContains(text, secret); });
  }

  // A dotfiles repository can be a workspace too, and then a workload can make it name any file.
  bool IsUsersChoice(const GitEntry& entry, HostPath target) const {
    if (mount_plan_.Shows(target.real)) return true;
    const std::optional<HostPath> source = FindHostPath(caller_, entry.file);
    if (source) target.links.insert(source->links.begin(), source->links.end());
    return source && IsUsersLink(caller_, source->real, target);
  }

  bool VetInclude(const GitEntry& entry) {
    const std::string file = IncludedFile(caller_, entry);
    const std::optional<HostPath> target = FindHostPath(caller_, file);
    if (!withheld_.contains(entry.file) && (!target || IsUsersChoice(entry, *target))) return true;
    if (target) linked_.Want(entry.file, *target);
    withheld_.insert(file);
    omissions.settings.insert(ShortGitKey(entry.key));
    return false;
  }

  absl::StatusOr<std::string> ConditionalInclude(const GitEntry& entry) {
    if (!VetInclude(entry)) return "";
    if (IsGitCredential(entry.key, "")) {
      omissions.settings.insert(ShortGitKey(entry.key));
      return "";
    }
    const std::string file = IncludedFile(caller_, entry);
    if (!conditional_.contains(file)) {
      const std::string copy = conditional_[file] = AddFile(kUnreadableSettings);
      if (const auto found = settings_.conditional.find(file);
          found != settings_.conditional.end()) {
        ASSIGN_OR_RETURN(const std::string text, TextOf(found->second));
        mount_plan_.etc["picket-git/" + NameOf(copy)] = text;
      }
    }
    // A pattern may start from the home or from its own file, and the copy has neither.
    std::string key = entry.key;
    const size_t pattern = key.find(':') + 1;
    if (MatchesAny(key.substr(0, pattern), {"includeif.gitdir:", "includeif.gitdir/i:"})) {
      if (key.compare(pattern, 2, "~/") == 0)
        key.replace(pattern, 1, RealPath(caller_.home).value_or(caller_.home));
      if (key.compare(pattern, 2, "./") == 0)
        key.replace(pattern, 1, ParentOf(RealPath(entry.file).value_or(entry.file)));
    }
    return GitSettingText(key, conditional_[file]);
  }

  // Empty where the setting cannot work.
  absl::StatusOr<std::optional<std::string>> ValueInside(const GitEntry& entry) {
    if (!usability_.CanWork(entry)) return std::nullopt;
    const std::string name = ShortGitKey(entry.key);
    const bool is_key = name == "user.signingkey" && usability_.signs();
    const bool is_file =
        is_key ||
        MatchesAny(name, {"core.excludesfile", "core.attributesfile", "commit.template",
                          "blame.ignorerevsfile", "mailmap.file", "diff.orderfile",
                          "format.signaturefile", "fsck.skiplist", "http.sslcainfo",
                          "http.pinnedpubkey", "gpg.allowedsignersfile", "gpg.revocationfile"});
    const bool is_folder =
        MatchesAny(name, {"core.hookspath", "init.templatedir", "http.sslcapath"});
    if (!(is_file || is_folder) || !MatchesAny(entry.value, {"/*", "~/*"})) return entry.value;
    std::string path = entry.value[0] == '~' ? caller_.home + entry.value.substr(1) : entry.value;
    // The agent has the private key, and finds it by the public one.
    if (is_key && FindHostPath(caller_, path + ".pub")) path += ".pub";
    const std::optional<HostPath> target = FindHostPath(caller_, path);
    if (!target || target->real == "/dev/null" || IsWithin(target->real, "/etc/ssl/certs"))
      return entry.value;
    if (IsUsersChoice(entry, *target)) {
      if (is_folder && S_ISDIR(target->mode)) RETURN_IF_ERROR(ShowFolder(*target));
      if (AddWayTo(*target, mount_plan_)) return target->real;
      absl::StatusOr<std::string> content = ReadGitFile(caller_, target->real);
      if (is_file && content.ok())
        return absl::StrContains(*content, "PRIVATE KEY-----") || HoldsSecret(*content)
                   ? std::nullopt
                   : std::optional(AddFile(*std::move(content)));
    }
    linked_.Want(entry.file.empty() ? name : entry.file, *target);
    return std::nullopt;
  }

  absl::Status ShowFolder(const HostPath& folder) {
    ASSIGN_OR_RETURN(const bool shown, ShowHostPath(caller_, folder, false, mount_plan_));
    // Git passes over a hook that is a link to nowhere.
    if (shown && !IsWithin(folder.real, mount_plan_.anchors.workspace))
      return linked_.AddProgramsIn(folder.real);
    return absl::OkStatus();
  }

  const Caller& caller_;
  const UserGitSettings& settings_;
  const GitUsability usability_;
  LinkedPaths& linked_;
  MountPlan& mount_plan_;
  std::vector<std::string> secrets_;
  std::set<std::string> withheld_;                  // included files that are not the user's choice
  std::map<std::string, std::string> conditional_;  // each file's copy
  int files_ = 0;
};

// Adds, as settings, the files that git reads unasked and the variables that stand for a setting.
void AddImpliedSettings(const Caller& caller, UserGitSettings& settings) {
  for (const auto& [key, name] :
       {std::pair("core.excludesfile", "/ignore"), {"core.attributesfile", "/attributes"}}) {
    const std::string file = GitSettingsFolder(caller) + name;
    if (std::ranges::count(settings.system, key, &GitEntry::key) == 0 &&
        std::ranges::count(settings.global, key, &GitEntry::key) == 0 && FindHostPath(caller, file))
      settings.global.insert(settings.global.begin(), {key, file});
  }
  for (const auto& [variable, key] : {std::pair("GIT_EDITOR", "core.editor"),
                                      {"GIT_SEQUENCE_EDITOR", "sequence.editor"},
                                      {"GIT_PAGER", "core.pager"},
                                      {"GIT_EXTERNAL_DIFF", "diff.external"},
                                      {"GIT_TEMPLATE_DIR", "init.templatedir"}}) {
    if (const std::optional<std::string> value = caller.Variable(variable))
      settings.command.push_back({key, *value});
  }
}

std::string ImageGitSettings(const std::string& image) {
  const absl::StatusOr<Fd> root = Open(image, O_PATH);
  const Fd file = root.ok() ? FindInRoot(*root, "/etc/gitconfig") : Fd();
  struct stat info{};
  return fstat(file.get(), &info) == 0 && S_ISREG(info.st_mode)
             ? ReadFile(PathOfFd(file.get())).value_or("") + "\n"
             : "";
}

}  // namespace

std::string GitOmissions::Describe(bool used_remote) const {
  if (!error.empty()) return "git in the sandbox lacks your settings: " + Printable(error);
  std::set<std::string> names = settings;
  if (used_remote) names.insert(for_remotes.begin(), for_remotes.end());
  if (names.empty()) return "";
  return absl::StrCat(
      "git in the sandbox lacks these settings, which are credentials or cannot work there: ",
      Printable(absl::StrJoin(names, ", ")),
      signing ? "; it signed nothing, which needs an SSH key and --ssh-agent" : "");
}

absl::StatusOr<GitOmissions> SetUpGit(const Caller& caller, const GitSetupOptions& options,
                                      LinkedPaths& linked, Policy& policy, MountPlan& mount_plan) {
  for (const char* name :
       {"EMAIL", "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE", "GIT_COMMITTER_NAME",
        "GIT_COMMITTER_EMAIL", "GIT_COMMITTER_DATE", "GIT_DEFAULT_HASH", "GIT_DEFAULT_REF_FORMAT",
        "GIT_ATTR_NOSYSTEM", "GIT_LFS_SKIP_SMUDGE"}) {
    if (caller.Variable(name)) policy.env.insert(policy.env.begin(), {name, std::nullopt});
  }
  if (const auto attributes = FindHostPath(caller, "/etc/gitattributes"))
    mount_plan.etc["gitattributes"] = ReadGitFile(caller, attributes->real).value_or("");

  absl::StatusOr<UserGitSettings> settings = options.settings;
  if (!settings.ok()) {
    if (FindSystemProgram("git")) mount_plan.etc["gitconfig"] = kUnreadableSettings;
    return GitOmissions{.error = std::string(settings.status().message())};
  }
  AddImpliedSettings(caller, *settings);
  GitSettingsWriter writer(caller, *settings, options.ssh_agent, policy, linked, mount_plan);
  ASSIGN_OR_RETURN(std::string system, writer.TextOf(settings->system));
  ASSIGN_OR_RETURN(std::string global, writer.TextOf(settings->global));
  ASSIGN_OR_RETURN(const std::string command, writer.TextOf(settings->command));

  const std::string own_file = mount_plan.anchors.home + "/.gitconfig";
  // A kept or mounted home has a file of its own, which may override the user's.
  if (options.keeps_home || mount_plan.MountOf(own_file)->type != PlannedMount::Type::kPrivate)
    system += global;
  else if (!global.empty())
    mount_plan.files.push_back({own_file, std::move(global)});
  if (!system.empty()) mount_plan.etc["gitconfig"] = ImageGitSettings(mount_plan.image) + system;
  // GIT_CONFIG_COUNT stays free for policies.
  if (!command.empty())
    policy.env.insert(
        policy.env.begin(),
        {"GIT_CONFIG_PARAMETERS", absl::StrCat("'include.path=", writer.AddFile(command), "'")});
  return std::move(writer.omissions);
}

}  // namespace picket
