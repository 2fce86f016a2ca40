// Decides who the workload is, and what it sees of the host.
#ifndef PICKET_SANDBOX_LAUNCHER_MOUNTS_MOUNT_PLAN_H_
#define PICKET_SANDBOX_LAUNCHER_MOUNTS_MOUNT_PLAN_H_

#include <sys/types.h>

#include <array>
#include <map>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/reflect.h"
#include "base/status.h"
#include "policy/model.h"
#include "sandbox-launcher/caller.h"

namespace picket {

// Visible, read-only, where the host has them.
inline constexpr std::array kSystemFolders = {"/usr",
                                              "/bin",
                                              "/sbin",
                                              "/lib",
                                              "/lib32",
                                              "/lib64",
                                              "/libx32",
                                              "/opt",
                                              "/nix/store",
                                              "/var/lib/dpkg",
                                              "/sys/devices/system/cpu",
                                              "/sys/devices/system/node",
                                              "/sys/kernel/mm/transparent_hugepage"};

struct PlannedMount {
  enum class Type {
    kHost,
    kPrivate,  // an empty folder that lasts as long as the run
    kHidden,   // one that is closed to all
    kOwn,      // a folder of Picket's, which shows nothing of the host's at that path
  };

  Type type = Type::kHost;
  std::string path;
  bool writable = false;
  Fd tree;  // of a kHost or a kOwn
  // Nobody asked for it, but a link leads to it. A tier that takes only folders does without it.
  bool is_linked_file = false;
};

inline constexpr const char* kCopies = "/run/picket/copies";

// A mount that makes a rule hold without LSM hooks.
struct Fence {
  enum class Type {
    kReadOnly,
    kWritable,  // an exception inside one that is read-only
    kDecoy,     // the same names, without their content
    kPinned,    // a folder above another fence, which must not move
    kLink,      // a file that appears as a link to its copy under kCopies
    kCopy,      // a file or a folder with that copy mounted over it
  };
  Type type = Type::kReadOnly;
  std::string path;
  bool guards_host = false;  // it is there whatever the rules say
  std::string git_folder;    // if there is one, the fence is not missed once that has gone
};

struct Device {
  std::string path;
  unsigned major = 0;
  unsigned minor = 0;
};

// A file that is written into a folder of the sandbox's own, as that is built.
struct CopiedFile {
  std::string path;
  std::string content;
  bool executable = false;
  PICKET_FIELDS(path, content, executable)
};

struct MountPlan {
  Anchors anchors;
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;  // the supplementary ones
  std::string user;
  std::string hostname;
  std::string init;  // its path on the host
  // The folder on a disk that holds the private mounts, apart from /dev/shm.
  std::string private_folders;
  // A folder that takes the place of the system's. It is never changed.
  std::string image;
  int image_tree = -1;  // on the host, the detached mount that this path names
  // The workload is root in a user namespace, and may change its copy of the image.
  bool inner_root = false;
  // A published port reaches only IPv4 there, so servers on `localhost` should choose that.
  bool is_guest = false;
  std::vector<Device> devices;  // beyond the usual
  // The workload's files belong to someone else on the host.
  bool maps_owner = false;
  // The file system of a mount admits the caller but not root, as FUSE and NFS can.
  bool refuses_root = false;
  std::vector<PlannedMount> mounts;  // a folder before what is in it
  std::vector<Fence> fences;         // in the same order
  // The host's links on the way to what is shown, each with the real path that it leads to.
  std::map<std::string, std::string> links;
  // As PEM: the authorities that the system's bundle lacks, and all that are trusted. Both are
  // empty where the system's own will do.
  std::string added_authorities;
  std::string all_authorities;
  std::vector<std::string> java_stores;    // the real paths of those that must have them all too
  std::map<std::string, std::string> etc;  // more files, by their paths below /etc
  std::vector<CopiedFile> files;

  // Whether this path of the host is there, at the same path.
  bool Shows(const std::string& path) const;
  // The innermost that holds the path, or null.
  const PlannedMount* MountOf(const std::string& path) const;
  // Where a private mount's files are, below `private_folders`.
  std::string PrivateFolderOf(const PlannedMount& mount) const;
  // In its place in the order, and instead of any at that path.
  void Add(PlannedMount mount);
  // Keeps the workload from moving the path, or any folder above it.
  void Pin(const std::string& path);
  // The same, and from changing it. Returns false where it could not anyway.
  bool Protect(const std::string& path, Fence::Type how = Fence::Type::kReadOnly,
               const std::string& git_folder = "");
};

// `workspace` is as the user gave it; empty means the current folder.
absl::StatusOr<Anchors> ChooseAnchors(const Caller& caller, const std::string& workspace);

// Without their trees, so it needs no root.
absl::StatusOr<std::vector<PlannedMount>> ListMounts(const Caller& caller, const Anchors& anchors,
                                                     const Policy& policy);

// With a `user`, the workload is that one, whoever the caller is.
absl::StatusOr<MountPlan> PlanMounts(const Caller& caller, const Anchors& anchors,
                                     const Policy& policy, const std::string& sandbox,
                                     const std::string& image, std::optional<uid_t> user);
// For a mount of the host's, with the plan's mapping of owners.
absl::StatusOr<Fd> CloneFor(const MountPlan& mount_plan, const std::string& path, bool writable);

// A mount's path, with `~` and `${workspace}` expanded.
std::string ExpandMountPath(absl::string_view path, const Caller& caller, const Anchors& anchors);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_MOUNTS_MOUNT_PLAN_H_
