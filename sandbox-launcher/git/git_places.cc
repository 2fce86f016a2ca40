#include "sandbox-launcher/git/git_places.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/snapshots/live_files.h"

namespace picket {

namespace {

constexpr std::array kHookNames = {"applypatch-msg",     "commit-msg",
                                   "fsmonitor-watchman", "post-applypatch",
                                   "post-checkout",      "post-commit",
                                   "post-index-change",  "post-merge",
                                   "post-receive",       "post-rewrite",
                                   "post-update",        "pre-applypatch",
                                   "pre-auto-gc",        "pre-commit",
                                   "pre-merge-commit",   "pre-push",
                                   "pre-rebase",         "pre-receive",
                                   "prepare-commit-msg", "proc-receive",
                                   "push-to-checkout",   "reference-transaction",
                                   "sendemail-validate", "update"};

bool IncludesFile(const std::string& key) {
  return MatchesAny(key, {"include.path", "includeif.*.path"});
}

// Aliases and tools run only when the user asks for them.
bool NamesCommand(const std::string& key) {
  return MatchesAny(
      key, {"core.fsmonitor", "core.sshcommand", "core.editor", "core.pager", "core.askpass",
            "sequence.editor", "pager.*", "filter.*.clean", "filter.*.smudge", "filter.*.process",
            "diff.external", "diff.*.command", "diff.*.textconv", "merge.*.driver",
            "credential*.helper", "gpg*.program", "hook.*.command"});
}

// Spares most starts a process.
bool MayNamePlaces(const std::string& text) {
  const std::string lower = absl::AsciiStrToLower(text);
  return std::ranges::any_of(
      std::array{"hook", "[include", "fsmonitor", "command", "editor", "pager", "askpass",
                 "[filter", "[diff", "[merge", "helper", "program", "worktreeconfig"},
      [&lower](const char* word) { return absl::StrContains(lower, word); });
}

bool IsInWorkTree(const std::string& path) {
  for (std::string above = ParentOf(path); above != "/" && !IsGitFolder(above);
       above = ParentOf(above)) {
    if (Examine(above + "/.git").exists()) return true;
  }
  return false;
}

}  // namespace

ResolvedPath ResolveOnHost(const std::string& path) {
  const Fd root = Open("/", O_PATH).value_or(Fd());
  return FileTrees({{"/", root.get()}}).Resolve(path);
}

GitPlaceFinder::GitPlaceFinder(const Caller& caller, const UserGitSettings& user)
    : caller_(caller) {
  user_files_ = {"/etc/gitconfig", caller.home + "/.gitconfig",
                 GitSettingsFolder(caller) + "/config"};
  for (const char* name : {"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"}) {
    if (const std::string file = caller.Variable(name).value_or(""); !file.empty())
      user_files_.insert(AbsolutePath(file, CurrentFolder()));
  }
  const auto add = [this](const GitEntries& entries) {
    for (const GitEntry& entry : entries) {
      if (IncludesFile(entry.key))
        user_files_.insert(IncludedFile(caller_, entry));
      else if (NamesCommand(entry.key) ||
               MatchesAny(entry.key, {"core.hookspath", "init.templatedir"}))
        user_.push_back(entry);
    }
  };
  for (const GitEntries* scope : {&user.system, &user.global, &user.command}) add(*scope);
  for (const auto& [file, entries] : user.conditional) add(entries);
}

std::vector<GitPlace> GitPlaceFinder::OfUser() {
  repository_ = {};
  // Their settings have been read already.
  for (const std::string& file : user_files_) AddSettingsFile(file, INT_MAX);
  for (const GitEntry& entry : user_) AddNamedBy(entry, 0);
  for (const std::string& folder : TemplateHooks()) AddHooks(folder);
  return std::exchange(places_, {});
}

std::vector<std::string> GitPlaceFinder::TemplateHooks() const {
  std::vector<std::string> folders;
  for (const GitEntry& entry : user_) {
    if (const auto folder = PathOfValue(entry.value); folder && entry.key == "init.templatedir")
      folders.push_back(*folder + "/hooks");
  }
  return folders;
}

std::vector<GitPlace> GitPlaceFinder::Of(const Repository& repository) {
  repository_ = repository;
  uses_work_tree_settings_ = false;
  AddSettingsFile(repository.common + "/config", 0);
  AddSettingsFile(repository.own + "/config.worktree", 0);
  if (GitPlace& own = places_.back(); own.path == repository.own + "/config.worktree")
    own.is_unlikely = !uses_work_tree_settings_ && !Examine(own.path).exists();
  AddHooks(repository.common + "/hooks");
  // The `repo` tool links a project to its objects, and with them to its hooks.
  Resolve(repository.common + "/objects");
  for (const GitEntry& entry : user_) AddNamedBy(entry, 0);
  return std::exchange(places_, {});
}

std::string GitPlaceFinder::Resolve(const std::string& path) {
  ResolvedPath resolved = ResolveOnHost(path);
  for (std::string& link : resolved.links)
    places_.push_back({GitPlace::Kind::kLink, std::move(link)});
  // Links that lead nowhere are places themselves, and so stay that way.
  return resolved.path.value_or("/dev/null");
}

// Git runs hooks and filters at the top of the work tree.
std::optional<std::string> GitPlaceFinder::PathOfValue(const std::string& value) const {
  if (value.starts_with("~/")) return caller_.home + value.substr(1);
  if (value.starts_with('/')) return value;
  if (value.empty() || repository_.top.empty()) return std::nullopt;
  return absl::StrCat(repository_.top, "/", value);
}

void GitPlaceFinder::AddSettingsFile(const std::string& path, int depth) {
  constexpr int kDeepestInclude = 10;
  constexpr size_t kMostGitPlaces = 1000;
  if (!path.starts_with('/') || places_.size() > kMostGitPlaces) return;
  const std::string real = Resolve(path);
  if (std::ranges::count(places_, real, &GitPlace::path) > 0) return;
  const bool is_gits = !repository_.common.empty() && IsWithin(real, repository_.common);
  places_.push_back(
      {is_gits || !IsInWorkTree(real) ? GitPlace::Kind::kSettings : GitPlace::Kind::kFile, real});
  const std::string text = depth < kDeepestInclude ? ReadGitFile(caller_, real).value_or("") : "";
  if (!MayNamePlaces(text)) return;
  for (const auto& [key, values] : ParseGitSettings(caller_, text).value_or(GitSettings())) {
    for (const std::string& value : values) AddNamedBy({key, value, path}, depth);
  }
}

void GitPlaceFinder::AddNamedBy(const GitEntry& entry, int depth) {
  uses_work_tree_settings_ |= entry.key == "extensions.worktreeconfig";
  if (IncludesFile(entry.key)) return AddSettingsFile(IncludedFile(caller_, entry), depth + 1);
  if (const auto folder = PathOfValue(entry.value); folder && entry.key == "core.hookspath") {
    // Husky's own folder only passes each hook on to the one above.
    if (const std::string plain = AbsolutePath(*folder, "/"); NameOf(plain) == "_")
      AddHooks(ParentOf(plain));
    return AddHooks(*folder);
  }
  if (!NamesCommand(entry.key)) return;
  const std::vector<std::string> words =
      absl::StrSplit(entry.value, absl::ByAnyChar(" \t\n\"'!;|&<>()"), absl::SkipEmpty());
  for (const std::string& word : words) {
    const std::optional<std::string> path = PathOfValue(word);
    // A program without a slash is found by PATH.
    std::error_code ignored;
    if (path &&
        (&word == words.data() ? absl::StrContains(word, '/') && !absl::StrContains(word, '$')
                               : std::filesystem::is_regular_file(*path, ignored)))
      AddProgram(*path);
  }
}

void GitPlaceFinder::AddHooks(const std::string& folder) {
  const std::string real = Resolve(folder);
  if (!repository_.top.empty() &&
      (IsWithin(repository_.top, real) || IsWithin(repository_.common, real))) {
    for (const char* name : kHookNames) {
      const std::string hook = Resolve(AbsolutePath(name, real));
      if (const FileVersion version = Examine(hook); !version.is_folder())
        places_.push_back({GitPlace::Kind::kFile, hook, !version.exists()});
    }
    return;
  }
  if (std::ranges::count(places_, real, &GitPlace::path) > 0) return;
  places_.push_back({GitPlace::Kind::kFolder, real});
  std::error_code error;
  for (std::filesystem::directory_iterator entry(real, error), end; entry != end;
       entry.increment(error)) {
    if (std::error_code ignored;
        entry->is_symlink(ignored) && entry->path().extension() != ".sample")
      AddProgram(entry->path());
  }
}

// A folder takes the files that git replaces as it switches branches, which a single file cannot.
void GitPlaceFinder::AddProgram(const std::string& path) {
  const std::string real = Resolve(path);
  const bool is_folder = Examine(real).is_folder();
  const std::string folder = is_folder ? real : ParentOf(real);
  if (MatchesAny(NameOf(folder), {"*[Hh]ook*", "*.d"}) && !IsWithin(repository_.top, folder))
    AddHooks(folder);
  else if (!is_folder)
    places_.push_back({GitPlace::Kind::kFile, real});
}

}  // namespace picket
