#include "sandbox-launcher/git/repository_search.h"

#include <absl/strings/match.h>
#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/walk.h"
#include "sandbox-launcher/mounts/host_mount.h"

namespace picket {

namespace {

// On these, a folder with two links has no folder in it, and need not be listed.
bool CountsFolders(int folder) {
  struct statfs system{};
  return fstatfs(folder, &system) == 0 &&
         (system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC ||
          system.f_type == TMPFS_MAGIC);
}

class RepositorySearch {
 public:
  RepositorySearch(const Caller& caller, std::string root, Fd top)
      : caller_(caller), root_(std::move(root)), top_(std::move(top)) {
    fstat(top_.get(), &top_info_);
  }

  FoundRepositories Run() && {
    if (std::optional<Repository> around = FindRepository(caller_, root_)) {
      for (const std::string& store : around->stores) found_.push_back({around->top, store, store});
      found_.insert(found_.begin(), *std::move(around));
    }
    const absl::Status walked = WalkNames(
        top_.get(),
        [this](const std::string& path, unsigned char type) { return Visit(path, type); });
    for (const std::string& folder : git_folders_) {
      if (std::ranges::count(found_, folder, &Repository::own) > 0) continue;
      const bool is_bare =
          absl::StrContains(ReadGitFile(caller_, folder + "/config").value_or(""), "bare = true");
      found_.push_back({is_bare ? folder : "", folder, CommonFolderOf(folder)});
    }
    return {std::move(found_), walked};
  }

 private:
  bool Has(const std::string& path, struct stat& info) const {
    return fstatat(top_.get(), path.c_str(), &info, AT_SYMLINK_NOFOLLOW) == 0;
  }

  bool Visit(const std::string& path, unsigned char type) {
    if (path == ".git" || path.ends_with("/.git")) AddWorkTree(ParentOf(AbsolutePath(path, root_)));
    if (path == "HEAD" || path.ends_with("/HEAD"))
      AddGitFolder(ParentOf(AbsolutePath(path, root_)));
    if (type != DT_DIR) return false;
    if ((path == "objects" || path.ends_with("/objects") || path.ends_with("/refs") ||
         path.ends_with("/lfs")) &&
        IsGitFolder(ParentOf(AbsolutePath(path, root_))))
      return false;
    struct stat info{};
    if (!counts_folders_ || !Has(path, info) || info.st_nlink != 2 ||
        info.st_dev != top_info_.st_dev)
      return true;
    for (const char* name : {"/.git", "/HEAD"}) {
      if (Has(path + name, info)) Visit(path + name, DT_REG);
    }
    return false;
  }

  std::string CommonFolderOf(const std::string& own) const {
    const std::optional<HostPath> named = PathNamedIn(caller_, own + "/commondir");
    return named ? named->real : own;
  }

  void AddWorkTree(const std::string& top) {
    if (std::ranges::count(found_, top, &Repository::top) > 0) return;
    const std::optional<HostPath> target = FollowGitEntry(caller_, top);
    const std::string own = target ? target->real : top + "/.git";
    if (IsGitFolder(own)) found_.push_back({top, own, CommonFolderOf(own)});
  }

  void AddGitFolder(const std::string& folder) {
    if (IsGitFolder(folder)) git_folders_.push_back(folder);
  }

  const Caller& caller_;
  const std::string root_;
  const Fd top_;
  const bool counts_folders_ = CountsFolders(top_.get());
  struct stat top_info_{};
  std::vector<Repository> found_;
  std::vector<std::string> git_folders_;
};

}  // namespace

FoundRepositories FindRepositories(const Caller& caller, const std::string& root) {
  absl::StatusOr<Fd> top = OpenWithoutLinks(AT_FDCWD, root, O_PATH | O_DIRECTORY);
  if (!top.ok()) return {};
  return RepositorySearch(caller, root, *std::move(top)).Run();
}

}  // namespace picket
