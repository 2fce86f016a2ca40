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
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/mounts/link_trust.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

namespace {

mode_t TypeAt(const std::string& path) {
  struct stat info{};
  return lstat(path.c_str(), &info) == 0 ? info.st_mode & S_IFMT : 0;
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
      PathNamedIn(caller, own + "/gitdir").value_or(HostPath()).real == entry)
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
  return TypeAt(entry) == S_IFLNK ? FindHostPath(caller, entry)
                                  : PathNamedIn(caller, entry, "gitdir:");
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

bool IsGitFolder(const std::string& folder) {
  return TypeAt(folder + "/HEAD") != 0 &&
         (TypeAt(folder + "/objects") != 0 || TypeAt(folder + "/commondir") != 0);
}

std::optional<HostPath> PathNamedIn(const Caller& caller, const std::string& file,
                                    absl::string_view prefix) {
  const absl::StatusOr<std::string> text = ReadGitFile(caller, file);
  if (!text.ok() || !text->starts_with(std::string(prefix))) return std::nullopt;
  return FindHostPath(caller, AbsolutePath(absl::StripAsciiWhitespace(text->substr(prefix.size())),
                                           ParentOf(file)));
}

}  // namespace picket
