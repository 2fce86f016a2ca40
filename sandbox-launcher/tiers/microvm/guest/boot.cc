#include "sandbox-launcher/tiers/microvm/guest/boot.h"

#include <absl/time/clock.h>
#include <fcntl.h>
#include <linux/vm_sockets.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>
#include <string>
#include <utility>

#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/tiers/microvm/frames.h"
#include "sandbox-launcher/tiers/microvm/guest/guest_agent.h"

namespace picket {

namespace {

absl::Status MountKernelFolder(const char* type, const std::string& path,
                               const char* options = nullptr) {
  RETURN_IF_ERROR(MakeFolder(path, 0755));
  return Check(mount(type, path.c_str(), type, 0, options), "cannot mount ", path);
}

// The kernel's first root cannot be left by pivot_root, but a copy of it can.
absl::Status PrepareKernel() {
  if (mkdir("/copy", 0755) != 0 || mount("/", "/copy", nullptr, MS_BIND, nullptr) != 0 ||
      chdir("/copy") != 0 || mount(".", "/", nullptr, MS_MOVE, nullptr) != 0 || chroot(".") != 0)
    return ErrnoError("cannot leave the first root");
  RETURN_IF_ERROR(MountKernelFolder("proc", "/proc"));
  RETURN_IF_ERROR(MountKernelFolder("sysfs", "/sys"));
  RETURN_IF_ERROR(MountKernelFolder("devtmpfs", "/dev"));
  RETURN_IF_ERROR(MountKernelFolder("cgroup2", "/sys/fs/cgroup", "nsdelegate"));
  for (const std::string& name : ListFolder(kGuestModules)) {
    ASSIGN_OR_RETURN(const Fd module, Open(absl::StrCat(kGuestModules, "/", name), O_RDONLY));
    RETURN_IF_ERROR(Check(syscall(SYS_finit_module, module.get(), "", 0), "cannot load ", name));
  }
  // A machine may be killed at any moment, so little waits in its memory.
  for (const auto& [setting, value] : {std::pair("kernel/modules_disabled", "1"),
                                       {"vm/dirty_expire_centisecs", "100"},
                                       {"vm/dirty_writeback_centisecs", "100"}})
    RETURN_IF_ERROR(WriteExisting(absl::StrCat("/proc/sys/", setting), value));
  return absl::OkStatus();
}

absl::StatusOr<Fd> OpenChannel(bool by_vsock) {
  if (by_vsock) {
    ASSIGN_OR_RETURN(Fd channel, Own(socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0),
                                     "cannot make a vsock socket"));
    const sockaddr_vm host{
        .svm_family = AF_VSOCK, .svm_port = kVsockPort, .svm_cid = VMADDR_CID_HOST};
    RETURN_IF_ERROR(
        Check(connect(channel.get(), reinterpret_cast<const sockaddr*>(&host), sizeof(host)),
              "cannot reach the host"));
    return channel;
  }
  // The port appears a moment after its driver has loaded.
  for (;; absl::SleepFor(absl::Milliseconds(2))) {
    for (const std::string& port : ListFolder("/sys/class/virtio-ports")) {
      if (absl::StatusOr<Fd> channel = Open("/dev/" + port, O_RDWR); channel.ok()) return channel;
    }
  }
}

absl::Status Boot() {
  std::signal(SIGPIPE, SIG_IGN);
  RETURN_IF_ERROR(PrepareKernel());
  ASSIGN_OR_RETURN(Fd channel, OpenChannel(std::getenv("PICKET_VSOCK") != nullptr));
  return ServeHost(std::move(channel));
}

}  // namespace

void RunGuest() {
  Say(Boot().message());
  reboot(RB_AUTOBOOT);
  _exit(1);
}

}  // namespace picket
