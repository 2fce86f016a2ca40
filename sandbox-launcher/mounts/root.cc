#include "sandbox-launcher/mounts/root.h"

#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <climits>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "sandbox-launcher/acting_user.h"
#include "sandbox-launcher/init/protocol.h"
#include "sandbox-launcher/mounts/copied_files.h"
#include "sandbox-launcher/mounts/etc.h"
#include "sandbox-launcher/mounts/fences.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

namespace {

absl::Status MountMemory(const std::string& path, unsigned long flags, const std::string& options) {
  return Check(mount("tmpfs", path.c_str(), "tmpfs", MS_NOSUID | flags, options.c_str()),
               "cannot mount a memory file system");
}

absl::Status SetAttributes(const std::string& path, uint64_t set, uint64_t clear = 0,
                           unsigned flags = 0) {
  mount_attr attributes{};
  attributes.attr_set = set;
  attributes.attr_clr = clear;
  return Check(mount_setattr(AT_FDCWD, path.c_str(), flags, &attributes, sizeof(attributes)),
               "cannot restrict the mount of ", path);
}

absl::Status WriteNew(const std::string& path, absl::string_view content, mode_t mode) {
  ASSIGN_OR_RETURN(const Fd file, Open(path, O_WRONLY | O_CREAT | O_EXCL, mode));
  return WriteAll(file.get(), content);
}

// A mount would take a served caller past a folder that they may not enter.
std::vector<std::string> ReachableEtcPaths() {
  const ServedRights served;
  std::vector<std::string> paths = SharedEtcPaths();
  std::erase_if(paths, [](const std::string& path) {
    return access(path.c_str(), F_OK) != 0 && errno == EACCES;
  });
  return paths;
}

// The image's own text of a file in /etc, or none.
std::string ReadImageAccounts(const std::string& name) {
  const ServedRights served;
  const absl::StatusOr<Fd> file = OpenWithoutLinks(AT_FDCWD, "etc/" + name, O_PATH);
  struct stat info{};
  if (!file.ok() || fstat(file->get(), &info) != 0 || !S_ISREG(info.st_mode)) return "";
  return ReadFile(PathOfFd(file->get())).value_or("");
}

// Works in the current folder, the new root, which spares every call a walk down to it.
class RootBuilder {
 public:
  explicit RootBuilder(const MountPlan& mount_plan)
      : mount_plan_(mount_plan), own_mounts_{MountIdOf(root_)} {}

  absl::Status Build(const Cgroup& cgroup) {
    RETURN_IF_ERROR(mount_plan_.image.empty() ? MountHostSystem(cgroup) : PrepareImageRoot(cgroup));
    for (const auto& [name, text] : mount_plan_.etc) RETURN_IF_ERROR(Replace("/etc/" + name, text));
    RETURN_IF_ERROR(Bind(mount_plan_.init, kInitPath, false));
    RETURN_IF_ERROR(SetAttributes(root_ + kInitPath, 0, MOUNT_ATTR_NOEXEC));
    // One call for all that is shared. The root itself still has mount points to take.
    RETURN_IF_ERROR(SetAttributes(root_, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
                                  0, AT_RECURSIVE));
    RETURN_IF_ERROR(SetAttributes(root_, 0, MOUNT_ATTR_RDONLY));
    RETURN_IF_ERROR(MakeDevices());
    const ActingUser acting(mount_plan_);
    for (const PlannedMount& mount : mount_plan_.mounts) RETURN_IF_ERROR(Attach(mount));
    for (const auto& [path, target] : mount_plan_.links) {
      // Where it cannot be made, the link is visible already.
      if (const absl::StatusOr<Fd> folder = Reach(ParentOf(path), true);
          folder.ok() && IsOwn(*folder))
        std::ignore = symlinkat(target.c_str(), folder->get(), NameOf(path).c_str());
    }
    RETURN_IF_ERROR(CoverJavaStores());
    RETURN_IF_ERROR(WriteCopiedFiles(mount_plan_));
    // Fences follow no link, and those that are cut from the root would inherit the flag.
    RETURN_IF_ERROR(SetAttributes(root_, 0, MOUNT_ATTR_NOSYMFOLLOW));
    RETURN_IF_ERROR(BuildFences(mount_plan_));
    RETURN_IF_ERROR(SetAttributes(root_ + "/dev", MOUNT_ATTR_RDONLY));
    return mount_plan_.inner_root ? absl::OkStatus() : SetAttributes(root_, MOUNT_ATTR_RDONLY);
  }

 private:
  absl::Status MountHostSystem(const Cgroup& cgroup) {
    for (const char* folder : {"/proc", "/run", "/etc", "/dev"})
      RETURN_IF_ERROR(MakeOwnFolder(folder));
    for (const char* folder : kSystemFolders) RETURN_IF_ERROR(Share(folder));
    for (const std::string& path : ReachableEtcPaths()) RETURN_IF_ERROR(Share(path));
    for (const auto& [name, content] : OwnEtcFiles(mount_plan_))
      RETURN_IF_ERROR(WriteNew(absl::StrCat(root_, "/etc/", name), content, 0644));
    if (!mount_plan_.all_authorities.empty()) RETURN_IF_ERROR(CoverSystemBundles());
    for (const auto& [source, path] : cgroup.LimitFolders())
      RETURN_IF_ERROR(Bind(source, path, true));
    return Link("/proc/self/mounts", "/etc/mtab");
  }

  // An image may have a link anywhere, and none is followed.
  absl::Status PrepareImageRoot(const Cgroup& cgroup) {
    for (const char* folder : {"/proc", "/sys", "/run", "/etc", "/dev"})
      RETURN_IF_ERROR(Reach(folder, true).status());
    for (auto [name, content] : OwnEtcFiles(mount_plan_)) {
      if (name == "passwd" || name == "group")
        content = MergeAccounts(content, ReadImageAccounts(name));
      RETURN_IF_ERROR(Replace("/etc/" + name, content));
    }
    for (const char* bundle : kSystemBundles) {
      if (!mount_plan_.all_authorities.empty() && Reach(ParentOf(bundle), true).ok())
        RETURN_IF_ERROR(Replace(bundle, mount_plan_.all_authorities));
    }
    // A container can have a /sys only if its maker sees one whole.
    if (mount_plan_.inner_root)
      RETURN_IF_ERROR(Check(mount("sysfs", "sys", "sysfs", 0, nullptr), "cannot mount /sys"));
    for (const auto& [source, path] : cgroup.LimitFolders()) {
      ASSIGN_OR_RETURN(const Fd place, Reach(path, true));
      RETURN_IF_ERROR(
          Check(mount(source.c_str(), PathOfFd(place.get()).c_str(), nullptr, MS_BIND, nullptr),
                "cannot mount ", path));
    }
    unlink((root_ + kInitPath).c_str());
    return absl::OkStatus();
  }

  absl::Status Replace(const std::string& path, absl::string_view content) {
    ASSIGN_OR_RETURN(const Fd folder, Reach(ParentOf(path), true));
    if (!IsOwn(folder)) return Error("cannot add ", path, ", since its folder is the host's");
    const std::string name = absl::StrCat(PathOfFd(folder.get()), "/", NameOf(path));
    unlink(name.c_str());
    RETURN_IF_ERROR(WriteNew(name, content, 0644));
    return Check(
        mount_plan_.inner_root ? lchown(name.c_str(), mount_plan_.uid, mount_plan_.gid) : 0,
        "cannot hand over ", path);
  }

  static uint64_t MountIdOf(const std::string& path) {
    struct statx info{};
    statx(AT_FDCWD, path.c_str(), 0, STATX_MNT_ID, &info);
    return info.stx_mnt_id;
  }

  // By descriptor, since the caller can change what a path leads to in their own folders.
  bool IsOwn(const Fd& place) const {
    const uint64_t id = MountIdOf(PathOfFd(place.get()));
    return own_mounts_.contains(id) || private_mounts_.contains(id);
  }

  absl::Status Link(const std::string& target, const std::string& path) const {
    return Check(symlink(target.c_str(), (root_ + path).c_str()), "cannot make the link ", path);
  }

  // Opens a path of the sandbox, following no link, and making what is missing unless that would
  // be on the host.
  absl::StatusOr<Fd> Reach(const std::string& path, bool is_folder) {
    ASSIGN_OR_RETURN(Fd at, Open(root_, O_PATH));
    const std::vector<std::string> names = absl::StrSplit(path, '/', absl::SkipEmpty());
    for (const std::string& name : names) {
      const bool last = &name == &names.back();
      absl::StatusOr<Fd> next = OpenWithoutLinks(at.get(), name, O_PATH);
      if (absl::IsNotFound(next.status()) && IsOwn(at)) {
        RETURN_IF_ERROR(Make(at, name, !last || is_folder, !last));
        next = OpenWithoutLinks(at.get(), name, O_PATH);
      }
      if (!next.ok())
        return Error("cannot place ", path, " in the sandbox: ", next.status().message());
      at = *std::move(next);
    }
    return at;
  }

  absl::Status Make(const Fd& folder, const std::string& name, bool is_folder, bool leads_on) {
    const std::string path = absl::StrCat(PathOfFd(folder.get()), "/", name);
    RETURN_IF_ERROR(
        Check(is_folder ? mkdir(path.c_str(), 0755) : mknod(path.c_str(), S_IFREG | 0644, 0),
              "cannot make ", name));
    if (!leads_on || !private_mounts_.contains(MountIdOf(path))) return absl::OkStatus();
    // A mount point cannot be renamed. Otherwise the workload could move the workspace, and
    // everything in it, away from the paths that rules name.
    RETURN_IF_ERROR(
        Check(chown(path.c_str(), mount_plan_.uid, mount_plan_.gid), "cannot hand over ", name));
    RETURN_IF_ERROR(
        Check(mount(path.c_str(), path.c_str(), nullptr, MS_BIND, nullptr), "cannot pin ", name));
    private_mounts_.insert(MountIdOf(path));
    return absl::OkStatus();
  }

  // These three are for Picket's fixed paths, before anything of a workload's is mounted.
  absl::Status MakeOwnFolder(const std::string& path) {
    if (path == "/" || !own_folders_.insert(path).second) return absl::OkStatus();
    RETURN_IF_ERROR(MakeOwnFolder(ParentOf(path)));
    return Check(mkdir((root_ + path).c_str(), 0755), "cannot make ", path);
  }

  absl::Status Share(const std::string& path) {
    struct stat info{};
    if (lstat(path.c_str(), &info) != 0) return absl::OkStatus();
    if (!S_ISLNK(info.st_mode)) return Bind(path, path, S_ISDIR(info.st_mode));
    std::string target(PATH_MAX, '\0');
    target.resize(std::max<ssize_t>(0, readlink(path.c_str(), target.data(), target.size())));
    // A link in /etc to a place that the sandbox lacks gives way to what it leads to.
    if (IsWithin(path, "/etc") && !IsSharedWithHost(AbsolutePath(target, ParentOf(path))) &&
        stat(path.c_str(), &info) == 0)
      return Bind(path, path, S_ISDIR(info.st_mode));
    RETURN_IF_ERROR(MakeOwnFolder(ParentOf(path)));
    return Link(target, path);
  }

  absl::Status Bind(const std::string& source, const std::string& path, bool is_folder) {
    const std::string target = root_ + path;
    RETURN_IF_ERROR(MakeOwnFolder(is_folder ? path : ParentOf(path)));
    if (!is_folder)
      RETURN_IF_ERROR(Check(mknod(target.c_str(), S_IFREG | 0644, 0), "cannot make ", path));
    return Check(mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr),
                 "cannot mount ", path);
  }

  // For tools that read no variable.
  absl::Status CoverSystemBundles() const {
    for (const char* bundle : kSystemBundles) {
      const std::optional<std::string> real = RealPath(bundle);
      if (real &&
          mount((root_ + kAllAuthoritiesFile).c_str(), (root_ + *real).c_str(), nullptr, MS_BIND,
                nullptr) != 0 &&
          errno != ENOENT)
        return ErrnoError("cannot cover ", bundle);
    }
    return absl::OkStatus();
  }

  absl::Status CoverJavaStores() const {
    for (const std::string& path : mount_plan_.java_stores) {
      const absl::StatusOr<Fd> store = OpenWithoutLinks(AT_FDCWD, root_ + path, O_PATH);
      if (!store.ok()) continue;
      RETURN_IF_ERROR(Check(mount((root_ + kJavaAuthoritiesFile).c_str(),
                                  PathOfFd(store->get()).c_str(), nullptr, MS_BIND, nullptr),
                            "cannot cover ", path));
    }
    return absl::OkStatus();
  }

  absl::Status MakeDevices() {
    RETURN_IF_ERROR(MountMemory(root_ + "/dev", MS_NOEXEC, "mode=755"));
    own_mounts_.insert(MountIdOf(root_ + "/dev"));
    std::vector<Device> devices = {{"/dev/null", 1, 3},    {"/dev/zero", 1, 5},
                                   {"/dev/full", 1, 7},    {"/dev/random", 1, 8},
                                   {"/dev/urandom", 1, 9}, {"/dev/tty", 5, 0}};
    devices.insert(devices.end(), mount_plan_.devices.begin(), mount_plan_.devices.end());
    for (const Device& device : devices) {
      if (ParentOf(device.path) != "/dev")
        RETURN_IF_ERROR(MakeFolder(root_ + ParentOf(device.path), 0755));
      RETURN_IF_ERROR(Check(
          mknod((root_ + device.path).c_str(), S_IFCHR | 0666, makedev(device.major, device.minor)),
          "cannot make ", device.path));
    }
    for (const auto& [target, path] : {std::pair("/proc/self/fd", "/dev/fd"),
                                       {"/proc/self/fd/0", "/dev/stdin"},
                                       {"/proc/self/fd/1", "/dev/stdout"},
                                       {"/proc/self/fd/2", "/dev/stderr"},
                                       {"pts/ptmx", "/dev/ptmx"}}) {
      RETURN_IF_ERROR(Link(target, path));
    }
    const std::string terminals = root_ + "/dev/pts";
    RETURN_IF_ERROR(MakeFolder(terminals, 0755));
    return Check(mount("devpts", terminals.c_str(), "devpts", MS_NOSUID | MS_NOEXEC,
                       "newinstance,ptmxmode=0666,mode=0620,max=256"),
                 "cannot mount /dev/pts");
  }

  absl::Status Attach(const PlannedMount& mount) {
    struct stat info{};
    const bool is_folder = fstat(mount.tree.get(), &info) != 0 || S_ISDIR(info.st_mode);
    ASSIGN_OR_RETURN(const Fd target, Reach(mount.path, is_folder));
    if (mount.tree.valid()) return MoveTo(mount.tree, target, mount.path);
    if (mount.type == PlannedMount::Type::kHidden)
      return MountMemory(PathOfFd(target.get()), MS_RDONLY, "mode=0");
    if (mount.path == "/dev/shm") {
      RETURN_IF_ERROR(MountMemory(PathOfFd(target.get()), MS_NODEV, "mode=1777"));
      private_mounts_.insert(MountIdOf(root_ + mount.path));
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const Fd tree, MakePrivateFolder(mount));
    private_mounts_.insert(MountIdOf(PathOfFd(tree.get())));
    return MoveTo(tree, target, mount.path);
  }

  static absl::Status MoveTo(const Fd& tree, const Fd& target, const std::string& path) {
    return Check(move_mount(tree.get(), "", target.get(), "",
                            MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
                 "cannot mount ", path);
  }

  // Returns it as a detached mount.
  absl::StatusOr<Fd> MakePrivateFolder(const PlannedMount& planned) const {
    const std::string& path = planned.path;
    const bool is_home = path == mount_plan_.anchors.home;
    const std::string source = mount_plan_.PrivateFolderOf(planned);
    RETURN_IF_ERROR(MakeFolder(source, is_home ? 0700 : 01777));
    if (is_home)
      RETURN_IF_ERROR(Check(chown(source.c_str(), mount_plan_.uid, mount_plan_.gid),
                            "cannot hand over ", path));
    ASSIGN_OR_RETURN(Fd tree,
                     Own(open_tree(AT_FDCWD, source.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC),
                         "cannot mount ", path));
    // The state folder's disk may forbid programs, which builds run from /tmp.
    RETURN_IF_ERROR(SetAttributes(PathOfFd(tree.get()), MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
                                  MOUNT_ATTR_NOEXEC));
    return tree;
  }

  const MountPlan& mount_plan_;
  const std::string root_ = ".";
  std::set<std::string> own_folders_;
  std::set<uint64_t> own_mounts_;
  std::set<uint64_t> private_mounts_;  // those that the workload can write to
};

// What Picket adds to the image, and what root changes in it, stays in memory.
absl::Status MountImage(const MountPlan& mount_plan, const std::string& root) {
  for (const char* folder : {"lower", "upper", "work"}) RETURN_IF_ERROR(MakeFolder(folder, 0755));
  if (mount_plan.inner_root)
    RETURN_IF_ERROR(
        Check(chown("upper", mount_plan.uid, mount_plan.gid), "cannot hand over the root"));
  RETURN_IF_ERROR(
      Check(mount_plan.image_tree >= 0
                ? move_mount(mount_plan.image_tree, "", AT_FDCWD, "lower", MOVE_MOUNT_F_EMPTY_PATH)
                : mount(mount_plan.image.c_str(), "lower", nullptr, MS_BIND, nullptr),
            "cannot mount the image"));
  // Until the root is built, an image's link would lead root to the host's files.
  return Check(
      mount("overlay", root.c_str(), "overlay", MS_NOSUID | MS_NODEV | MS_NOSYMFOLLOW,
            mount_plan.inner_root ? "lowerdir=lower,upperdir=upper,workdir=work,redirect_dir=on"
                                  : "lowerdir=lower,upperdir=upper,workdir=work"),
      "cannot mount the image through overlayfs");
}

}  // namespace

absl::StatusOr<std::string> BuildRoot(const MountPlan& mount_plan, const Cgroup& cgroup,
                                      const std::string& stage) {
  const absl::Cleanup restore_umask = [previous = umask(0)] { umask(previous); };
  RETURN_IF_ERROR(Check(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr),
                        "cannot make mounts private"));
  RETURN_IF_ERROR(MountMemory(stage, MS_NODEV, "mode=700"));
  std::string root = stage + "/root";
  RETURN_IF_ERROR(MakeFolder(root, 0755));
  RETURN_IF_ERROR(Check(chdir(stage.c_str()), "cannot enter ", stage));
  RETURN_IF_ERROR(mount_plan.image.empty() ? MountMemory(root, MS_NODEV, "mode=755")
                                           : MountImage(mount_plan, root));
  RETURN_IF_ERROR(Check(chdir(root.c_str()), "cannot enter ", root));
  RETURN_IF_ERROR(RootBuilder(mount_plan).Build(cgroup));
  return root;
}

absl::StatusOr<std::string> BuildJailedRoot(const MountPlan& mount_plan, const Cgroup& cgroup,
                                            const std::string& stage) {
  ASSIGN_OR_RETURN(const std::string root, BuildRoot(mount_plan, cgroup, stage));
  std::string outer = stage + "/outer";
  RETURN_IF_ERROR(MakeFolder(outer, 0755));
  RETURN_IF_ERROR(MakeFolder(outer + kJail, 0755));
  RETURN_IF_ERROR(Check(mount(root.c_str(), (outer + kJail).c_str(), nullptr, MS_MOVE, nullptr),
                        "cannot move the sandbox's root"));
  RETURN_IF_ERROR(Check(chdir(stage.c_str()), "cannot enter ", stage));
  return outer;
}

}  // namespace picket
