#include "sandbox-launcher/git/git_links.h"

#include <absl/strings/str_split.h>
#include <sys/stat.h>

#include <set>

#include "base/files.h"
#include "sandbox-launcher/mounts/link_trust.h"

namespace picket {

namespace {

class GitLinkFollower {
 public:
  GitLinkFollower(const Caller& caller, bool writable, LinkedPaths& linked, MountPlan& mount_plan)
      : caller_(caller), writable_(writable), linked_(linked), mount_plan_(mount_plan) {}

  absl::Status AddGitFolder(const std::string& folder) {
    for (const std::string& link : LinksIn(caller_, folder)) {
      const std::optional<HostPath> target = FindHostPath(caller_, link);
      if (!target) continue;
      const std::string name = NameOf(link);
      const bool is_read = name == "hooks" || name == "info";
      // Settings and references that are another repository's would be out of the guard's sight.
      if (is_read || name == "lfs" || name == "rr-cache" || IsObjectStore(*target))
        RETURN_IF_ERROR(Show(link, *target, writable_ && !is_read));
      linked_.Want(link, *target, writable_ && !is_read);
    }
    if (const auto hooks = FindShown(folder + "/hooks"))
      RETURN_IF_ERROR(linked_.AddProgramsIn(hooks->real));
    const std::optional<HostPath> objects = FindShown(folder + "/objects");
    return objects ? AddAlternates(objects->real) : absl::OkStatus();
  }

  std::vector<std::string> mounted;

 private:
  std::optional<HostPath> FindShown(const std::string& path) const {
    std::optional<HostPath> found = FindHostPath(caller_, path);
    return found && mount_plan_.Shows(found->real) ? found : std::nullopt;
  }

  bool IsObjectStore(const HostPath& folder) const {
    return FindHostPath(caller_, folder.real + "/pack") &&
           FindHostPath(caller_, folder.real + "/info");
  }

  absl::Status Show(const std::string& source, const HostPath& target, bool writable) {
    if (!S_ISDIR(target.mode) || AddWayTo(target, mount_plan_) ||
        !IsUsersGitLink(caller_, source, target))
      return absl::OkStatus();
    ASSIGN_OR_RETURN(const bool shown, ShowHostPath(caller_, target, writable, mount_plan_));
    if (shown) mounted.push_back(target.real);
    return absl::OkStatus();
  }

  absl::Status AddAlternates(const std::string& objects) {
    const std::string file = objects + "/info/alternates";
    const std::string text = ReadGitFile(caller_, file).value_or("");
    for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
      if (line[0] == '#' || --alternates_left_ < 0) continue;
      const std::optional<HostPath> store = FindHostPath(caller_, AbsolutePath(line, objects));
      if (!store || !IsObjectStore(*store) || !stores_.insert(store->real).second) continue;
      RETURN_IF_ERROR(Show(file, *store, false));
      linked_.Want(file, *store);
      if (mount_plan_.Shows(store->real)) RETURN_IF_ERROR(AddAlternates(store->real));
    }
    return absl::OkStatus();
  }

  const Caller& caller_;
  const bool writable_;
  LinkedPaths& linked_;
  MountPlan& mount_plan_;
  std::set<std::string> stores_;
  int alternates_left_ = 64;
};

}  // namespace

absl::StatusOr<std::vector<std::string>> FollowGitLinks(const Caller& caller,
                                                        const Repository& repository, bool writable,
                                                        LinkedPaths& linked,
                                                        MountPlan& mount_plan) {
  GitLinkFollower follower(caller, writable, linked, mount_plan);
  RETURN_IF_ERROR(follower.AddGitFolder(repository.common));
  return std::move(follower.mounted);
}

void AddHiddenWorkTrees(const Caller& caller, const Repository& repository, MountPlan& mount_plan) {
  for (const std::string& name : ListFolder(repository.common + "/worktrees")) {
    const std::string own = absl::StrCat(repository.common, "/worktrees/", name);
    const std::optional<HostPath> entry = PathNamedIn(caller, own + "/gitdir");
    if (!entry || NameOf(entry->real) != ".git" || mount_plan.Shows(entry->real) ||
        FollowGitEntry(caller, ParentOf(entry->real)).value_or(HostPath()).real != own)
      continue;
    const PlannedMount* mount = mount_plan.MountOf(entry->real);
    if (mount != nullptr ? mount->type == PlannedMount::Type::kPrivate : mount_plan.image.empty())
      mount_plan.files.push_back(
          {entry->real,
           "This work tree is outside the sandbox. To bring it in: --mount FOLDER:rw\n"});
  }
}

}  // namespace picket
