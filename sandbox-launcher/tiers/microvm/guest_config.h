// What a guest is told, so that it builds the sandbox that any other tier would.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_CONFIG_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_CONFIG_H_

#include <string>

#include "base/reflect.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

// The names of the guest's shares, and the labels of its disks.
inline constexpr const char* kSystemVolume = "system";
inline constexpr const char* kMountsVolume = "mounts";
inline constexpr const char* kPrivateVolume = "private";  // for the home and /tmp
// The disk of the plan's mount at this position.
inline std::string VolumeOfMount(size_t position) { return absl::StrCat("mount-", position); }

// A share shows the files of other users as this one's. With `--root` it shows the caller's so too,
// and this user is the root of the inner namespace.
inline constexpr uid_t kInnerRootId = 65534;

struct GuestMount {
  PlannedMount::Type type = PlannedMount::Type::kHost;
  std::string path;
  bool writable = false;
  PICKET_FIELDS(type, path, writable)
};

struct GuestFence {
  Fence::Type type = Fence::Type::kReadOnly;
  std::string path;
  PICKET_FIELDS(type, path)
};

struct GuestConfig {
  static constexpr const char* kOp = "config";
  int64_t time_ns = 0;  // since 1970
  std::string seed;     // for the guest's random numbers
  // These are as in MountPlan.
  std::string workspace;
  std::string home;
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  std::string user;
  std::string hostname;
  bool inner_root = false;
  std::string added_authorities;
  std::string all_authorities;
  std::vector<std::string> java_stores;
  std::map<std::string, std::string> etc;
  std::vector<CopiedFile> files;
  std::vector<GuestMount> mounts;
  std::vector<GuestFence> fences;
  // The limits that the guest holds the workload to.
  std::optional<int64_t> memory;
  std::optional<int64_t> pids;
  std::optional<int64_t> disk;
  OomKill oom_kill = OomKill::kSandbox;
  bool system_on_disk = false;
  bool mounts_on_disks = false;
  PICKET_FIELDS(time_ns, seed, workspace, home, uid, gid, groups, user, hostname, inner_root,
                added_authorities, all_authorities, java_stores, etc, files, mounts, fences, memory,
                pids, disk, oom_kill, system_on_disk, mounts_on_disks)
};

// Leaves the time to the sender.
GuestConfig MakeGuestConfig(const MountPlan& mount_plan, const Policy& policy,
                            bool mounts_on_disks);
// The plan as the guest begins with it: without its trees, its image and its init.
MountPlan MountPlanOf(const GuestConfig& config);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_CONFIG_H_
