// One virtual machine, and the two monitors that can run it.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_MACHINE_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_MACHINE_H_

#include <string>
#include <utility>
#include <vector>

#include "sandbox-launcher/tiers/tier.h"

namespace picket {

// The user and group of a monitor, which needs none of the workload's files.
inline constexpr uid_t kMonitorId = 60997;

// Names in a machine's folder. Firecracker makes the channel's from `channel` and the guest's port.
inline constexpr const char* kKernelFile = "vmlinux";
inline constexpr const char* kInitramfsFile = "initramfs";
inline constexpr const char* kChannelFile = "channel_52";

struct Machine {
  struct Disk {
    std::string name;  // its label, and its file in the folder
    bool writable = false;
  };

  // Has its files and the channel's socket, and is all that the monitor sees of the host's.
  std::string folder;
  std::string run_folder;  // holds that one, at JailerFolder
  int64_t memory_mib = 0;
  int cpus = 1;
  bool emulated = false;
  std::vector<Disk> disks;
  std::vector<std::pair<std::string, Fd>> shares;  // each a socket to its server
};

inline constexpr const char* kBootArguments =
    "console=ttyS0 loglevel=1 oops=panic panic=-1 reboot=t rdinit=/init cryptomgr.notests "
    "LD_LIBRARY_PATH=/lib";

// QEMU's `microvm`.
inline constexpr const char* kQemu = "qemu-system-x86_64";
// The device can be there while no guest runs on it, so this boots one.
bool BootsWithKvm(const std::string& kernel);
// Its files are in `folder`, and its shares are the descriptors from 3 on.
std::vector<std::string> QemuCommand(const Machine& machine, const std::string& folder);
absl::StatusOr<pid_t> StartQemu(const Machine& machine, const TierRequest& request);

// Where, in a folder of the run's own, the jailer expects the machine's. It goes by the real name
// of `program`, which is often a link to one with a version in its name.
std::string JailerFolder(const std::string& program);
// Fails for a version that is too old, given what `firecracker --version` prints.
absl::Status CheckFirecrackerVersion(absl::string_view printed);
Json FirecrackerConfig(const Machine& machine);
absl::StatusOr<pid_t> StartFirecracker(const Machine& machine, const TierRequest& request);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_MACHINE_H_
