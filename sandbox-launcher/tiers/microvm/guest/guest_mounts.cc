#include "sandbox-launcher/tiers/microvm/guest/guest_mounts.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/random.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include <array>
#include <string>

#include "base/child.h"
#include "base/files.h"
#include "sandbox-launcher/init/init_image.h"
#include "sandbox-launcher/init/protocol.h"
#include "sandbox-launcher/mounts/host_mount.h"

namespace picket {

namespace {

constexpr const char* kVolumes = "/volumes";

// Their order differs from one machine to another.
absl::StatusOr<std::string> FindDisk(const std::string& label) {
  constexpr off_t kExt4Label = 1024 + 120;
  for (const std::string& name : ListFolder("/sys/block")) {
    std::array<char, 17> found{};
    ASSIGN_OR_RETURN(const Fd disk, Open("/dev/" + name, O_RDONLY));
    if (pread(disk.get(), found.data(), found.size() - 1, kExt4Label) > 0 && label == found.data())
      return "/dev/" + name;
  }
  return Error("the guest has no disk ", label);
}

// Returns where its files are.
absl::StatusOr<std::string> MountVolume(const std::string& name, bool is_disk, bool writable) {
  const std::string path = absl::StrCat(kVolumes, "/", name);
  RETURN_IF_ERROR(MakeFolder(path, 0755));
  ASSIGN_OR_RETURN(const std::string source, is_disk ? FindDisk(name) : name);
  RETURN_IF_ERROR(Check(
      mount(source.c_str(), path.c_str(), is_disk ? "ext4" : "virtiofs", writable ? 0 : MS_RDONLY,
            is_disk && writable ? "commit=1,noinit_itable" : nullptr),
      "cannot mount the volume ", name));
  if (is_disk) rmdir((path + "/lost+found").c_str());
  return is_disk ? path : path + kJail;
}

absl::Status ShiftOwners(const std::string& path, const Fd& users) {
  ASSIGN_OR_RETURN(const Fd tree, CloneHostTree(path, false));
  RETURN_IF_ERROR(MapOwners(tree, users));
  return Check(move_mount(tree.get(), "", AT_FDCWD, path.c_str(), MOVE_MOUNT_F_EMPTY_PATH),
               "cannot mount the image");
}

// An overlay asks for O_NOATIME where its maker could, and a share's server may not use that on the
// system's files. So this one, which never asks, goes between them.
absl::Status Insulate(const std::string& path) {
  return RunInChild([&path]() -> absl::Status {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, 2> sets{};
    syscall(SYS_capget, &header, sets.data());
    sets[0].effective &= ~CAP_TO_MASK(CAP_FOWNER);
    RETURN_IF_ERROR(Check(syscall(SYS_capset, &header, sets.data()), "cannot drop a capability"));
    RETURN_IF_ERROR(MakeFolder("/empty", 0755));
    return Check(mount("overlay", path.c_str(), "overlay", MS_RDONLY,
                       absl::StrCat("lowerdir=", path, ":/empty").c_str()),
                 "cannot mount the system's folders");
  });
}

absl::Status FindTrees(const GuestConfig& config, MountPlan& mount_plan) {
  std::string share;
  Fd owner_as_root;
  if (!config.mounts_on_disks) {
    ASSIGN_OR_RETURN(share, MountVolume(kMountsVolume, false, true));
  } else if (mount_plan.inner_root) {
    ASSIGN_OR_RETURN(owner_as_root,
                     MakeUserNamespace(absl::StrCat(mount_plan.uid, " ", kInnerRootId, " 1"),
                                       absl::StrCat(mount_plan.gid, " ", kInnerRootId, " 1")));
  }
  for (size_t i = 0; i < mount_plan.mounts.size(); ++i) {
    PlannedMount& mount = mount_plan.mounts[i];
    if (mount.type != PlannedMount::Type::kHost && mount.type != PlannedMount::Type::kOwn) continue;
    ASSIGN_OR_RETURN(const std::string source,
                     config.mounts_on_disks ? MountVolume(VolumeOfMount(i), true, mount.writable)
                                            : share + mount.path);
    ASSIGN_OR_RETURN(mount.tree, CloneHostTree(source, mount.writable));
    if (owner_as_root.valid()) RETURN_IF_ERROR(MapOwners(mount.tree, owner_as_root));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SetClockAndSeed(const GuestConfig& config) {
  const timespec now = absl::ToTimespec(absl::FromUnixNanos(config.time_ns));
  RETURN_IF_ERROR(Check(clock_settime(CLOCK_REALTIME, &now), "cannot set the clock"));
  struct {
    int bits = 512;
    int size = 64;
    std::array<char, 64> bytes{};
  } seed;
  config.seed.copy(seed.bytes.data(), seed.bytes.size());
  ASSIGN_OR_RETURN(const Fd random, Open("/dev/random", O_WRONLY));
  return Check(ioctl(random.get(), RNDADDENTROPY, &seed), "cannot seed the random numbers");
}

absl::StatusOr<Fd> MountGuestFilesystems(const GuestConfig& config, MountPlan& mount_plan) {
  RETURN_IF_ERROR(MakeFolder(kVolumes, 0755));
  ASSIGN_OR_RETURN(mount_plan.init, UnpackInit(kVolumes));
  ASSIGN_OR_RETURN(mount_plan.image, MountVolume(kSystemVolume, config.system_on_disk, false));
  if (!config.system_on_disk) RETURN_IF_ERROR(Insulate(mount_plan.image));
  RETURN_IF_ERROR(FindTrees(config, mount_plan));
  ASSIGN_OR_RETURN(mount_plan.private_folders, MountVolume(kPrivateVolume, true, true));
  if (!mount_plan.inner_root) {
    constexpr const char* kProcessors = "/sys/devices/system/cpu";
    ASSIGN_OR_RETURN(Fd tree, CloneHostTree(kProcessors, false));
    mount_plan.mounts.push_back({.path = kProcessors, .tree = std::move(tree)});
    return Fd();
  }
  mount_plan.uid = mount_plan.gid = kInnerRootId;
  mount_plan.groups.clear();
  mount_plan.devices = {{"/dev/fuse", 10, 229}, {"/dev/net/tun", 10, 200}};
  // Room for a system's users, and for the ranges that they give to containers.
  const std::string map = absl::StrCat("0 ", kInnerRootId, " 1\n1 100001 1000000\n");
  ASSIGN_OR_RETURN(Fd users, MakeUserNamespace(map, map));
  if (config.system_on_disk) RETURN_IF_ERROR(ShiftOwners(mount_plan.image, users));
  return users;
}

}  // namespace picket
