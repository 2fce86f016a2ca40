#include "sandbox-launcher/git/repository.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "sandbox-launcher/git/git_settings.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/mounts/link_trust.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

namespace {

mode_t TypeAt(const std::string& path) {
  struct stat info{};
  return lstat(path.c_str(), &info) == 0 ? info.st_mode & S_IFMT : 0;
}

// The path that a file of git's names.
std::optional<HostPath> PathIn(const Caller& caller, const std::string& file,
                               absl::string_view prefix = "") {
  const absl::StatusOr<std::string> text = ReadGitFile(caller, file);
  if (!text.ok() || !text->starts_with(std::string(prefix))) return std::nullopt;
  return FindHostPath(caller, AbsolutePath(absl::StripAsciiWhitespace(text->substr(prefix.size())),
                                           ParentOf(file)));
}

// The `repo` tool keeps the git folder of ROOT/PATH in ROOT/.repo/projects/PATH.git. The project's
// .git is a link to it or, from older versions, a folder of links into it.
std::optional<Repository> RepoToolProject(const std::string& top, const std::string& own) {
  const std::string store = ParentOf(RealPath(own + "/config").value_or("/"));
  const std::string root = store.substr(0, store.find("/.repo/projects/"));
  if (!IsWithin(top, root) ||
      store != absl::StrCat(root, "/.repo/projects", top.substr(root.size()), ".git") ||
      (own != store && own != top + "/.git"))
    return std::nullopt;
  Repository repository{top, own, own, {}, root + "/.repo/repo/hooks"};
  if (own != store) repository.stores.push_back(store);
  // Checkouts of one project share its objects and hooks. The guard keeps this link as it is.
  const std::string shared = ParentOf(RealPath(store + "/objects").value_or("/"));
  if (shared.starts_with(root + "/.repo/project-objects/")) repository.stores.push_back(shared);
  return repository;
}

// Such as `git init --separate-git-dir` makes: one that has no work tree around it, but needs one.
bool IsSeparateGitFolder(const Caller& caller, const std::string& folder) {
  return NameOf(folder) != ".git" && TypeAt(folder + "/HEAD") != 0 &&
         TypeAt(folder + "/objects") != 0 &&
         absl::StrContains(ReadGitFile(caller, folder + "/config").value_or(""), "bare = false");
}

std::optional<Repository> RepositoryAt(const Caller& caller, const std::string& top) {
  const std::string entry = top + "/.git";
  if (TypeAt(entry) == S_IFDIR) {
    const bool has_links = TypeAt(entry + "/config") == S_IFLNK;
    return (has_links ? RepoToolProject(top, entry) : std::nullopt)
        .value_or(Repository{top, entry, entry});
  }
  const std::optional<HostPath> target = FollowGitEntry(caller, top);
  if (!target || !S_ISDIR(target->mode) || IsWithin(top, target->real)) return std::nullopt;
  const std::string& own = target->real;
  if (NameOf(ParentOf(own)) == "worktrees" &&
      PathIn(caller, own + "/gitdir").value_or(HostPath()).real == entry)
    return Repository{top, own, ParentOf(ParentOf(own))};
  const size_t modules = own.find("/.git/modules/");
  if (modules != std::string::npos && IsWithin(top, own.substr(0, modules)))
    return Repository{top, own, own};
  if (std::optional<Repository> project = RepoToolProject(top, own)) return project;
  if (IsSeparateGitFolder(caller, own) &&
      (IsWithin(own, top) || IsUsersGitLink(caller, entry, *target)))
    return Repository{top, own, own};
  return std::nullopt;
}

class PlaceFinder {
 public:
  PlaceFinder(const Caller& caller, std::string top) : caller_(caller), top_(std::move(top)) {}

  // A submodule's name may have slashes, so its folder may be further down.
  absl::Status AddGitFolder(const std::string& folder, int depth = 0) {
    constexpr size_t kMostGitFolders = 128;
    if (TypeAt(folder) != S_IFDIR || depth > 8) return absl::OkStatus();
    const bool is_git = TypeAt(folder + "/HEAD") != 0;
    if (is_git) {
      if (places.git_folders.size() >= kMostGitFolders)
        return Error("the repository has more than ", kMostGitFolders,
                     " submodules and work trees to protect; set sandbox.protect_git to false, or "
                     "use review");
      places.git_folders.push_back(folder);
      if (TypeAt(folder + "/config") == S_IFREG) places.settings.push_back(folder + "/config");
      AddHooks(folder + "/hooks");
      for (const char* name : {"/config", "/objects"}) {
        if (TypeAt(folder + name) == S_IFLNK) places.programs.push_back(folder + name);
      }
      for (const char* name : {"/commondir", "/gitdir", "/config.worktree"})
        AddProgram(folder + name);
      for (const char* name : {"/config", "/config.worktree"}) AddNamedPlaces(folder + name, 0);
    }
    for (const std::string& inner :
         is_git ? std::vector{folder + "/modules", folder + "/worktrees"} : std::vector{folder}) {
      for (const std::string& name : ListFolder(inner))
        RETURN_IF_ERROR(AddGitFolder(absl::StrCat(inner, "/", name), depth + 1));
    }
    return absl::OkStatus();
  }

  void AddProgram(const std::string& path) {
    if (TypeAt(path) != 0)
      places.programs.push_back(AbsolutePath(NameOf(path), RealPath(ParentOf(path)).value_or("/")));
    if (TypeAt(path) == S_IFLNK && RealPath(path)) places.programs.push_back(*RealPath(path));
  }

  GitPlaces places;

 private:
  void AddHooks(const std::string& folder) {
    AddProgram(folder);
    for (const std::string& name : ListFolder(folder)) {
      if (const std::string hook = absl::StrCat(folder, "/", name);
          !absl::EndsWith(name, ".sample") && TypeAt(hook) == S_IFLNK)
        AddProgram(hook);
    }
  }

  void AddNamedPlaces(const std::string& file, int depth) {
    const std::string text = ReadGitFile(file).value_or("");
    const std::string lower = absl::AsciiStrToLower(text);
    const auto has = [&lower](const char* word) { return absl::StrContains(lower, word); };
    // Spares most starts a process.
    if (depth > 4 || !(has("hookspath") || has("[include") || has("fsmonitor"))) return;
    for (const auto& [key, values] : ParseGitSettings(caller_, text).value_or(GitSettings())) {
      for (const std::string& value : values) {
        const bool includes = absl::StartsWith(key, "include") && absl::EndsWith(key, ".path");
        const std::string path = AbsolutePath(value, includes ? ParentOf(file) : top_);
        if (key == "core.hookspath") AddHooks(path);
        // Husky's own folder only passes each hook on to the one above.
        if (key == "core.hookspath" && NameOf(path) == "_") AddHooks(ParentOf(path));
        if (key == "core.fsmonitor" || includes) AddProgram(path);
        if (includes) AddNamedPlaces(path, depth + 1);
      }
    }
  }

  const Caller& caller_;
  const std::string top_;
};

}  // namespace

absl::StatusOr<std::string> ReadGitFile(const std::string& path) {
  ASSIGN_OR_RETURN(const Fd file, OpenWithoutLinks(AT_FDCWD, path, O_RDONLY | O_NONBLOCK));
  if (struct stat info{}; fstat(file.get(), &info) != 0 || !S_ISREG(info.st_mode))
    return Error(path, " is not a file");
  return ReadAll(file.get(), path, 1 << 20);
}

absl::StatusOr<std::string> ReadGitFile(const Caller& caller, const std::string& path) {
  const UserRights rights(caller);
  return ReadGitFile(path);
}

std::optional<HostPath> FollowGitEntry(const Caller& caller, const std::string& top) {
  const std::string entry = top + "/.git";
  return TypeAt(entry) == S_IFLNK ? FindHostPath(caller, entry) : PathIn(caller, entry, "gitdir:");
}

std::optional<Repository> FindRepository(const Caller& caller, const std::string& workspace) {
  struct stat own{};
  stat(workspace.c_str(), &own);
  for (std::string top = workspace; top == workspace || !IsWithin(caller.home, top);
       top = ParentOf(top)) {
    if (struct stat entry{}; lstat((top + "/.git").c_str(), &entry) == 0)
      return entry.st_uid == own.st_uid || top == workspace ? RepositoryAt(caller, top)
                                                            : std::nullopt;
  }
  return std::nullopt;
}

absl::StatusOr<GitPlaces> FindGitPlaces(const Caller& caller, const Repository& repository) {
  PlaceFinder finder(caller, repository.top);
  RETURN_IF_ERROR(finder.AddGitFolder(repository.common));
  for (const std::string& store : repository.stores) RETURN_IF_ERROR(finder.AddGitFolder(store));
  if (repository.own != repository.top + "/.git" && repository.own != repository.top)
    finder.places.programs.push_back(repository.top + "/.git");
  return std::move(finder.places);
}

}  // namespace picket
