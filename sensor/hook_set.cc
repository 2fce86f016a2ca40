#include "sensor/hook_set.h"

#include <absl/cleanup/cleanup.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <cerrno>
#include <cstdint>

#include "base/files.h"
#include "sensor/canary.skel.h"
#include "sensor/sensor_objects.h"

namespace picket {

absl::Status TryLsm() {
  ASSIGN_OR_RETURN(const Fd file, MemoryFile("picket-canary", ""));
  struct stat info{};
  RETURN_IF_ERROR(Check(fstat(file.get(), &info), "cannot identify a file"));
  SetBpfTrial(true);
  canary_bpf* canary = canary_bpf__open();
  const absl::Cleanup tidy = [canary] {
    canary_bpf__destroy(canary);
    SetBpfTrial(false);
  };
  if (canary == nullptr) return ErrnoError("cannot open a BPF program");
  constexpr int kKernelMinorBits = 20;
  canary->rodata->device = uint64_t{major(info.st_dev)} << kKernelMinorBits | minor(info.st_dev);
  canary->rodata->inode = info.st_ino;
  if (canary_bpf__load(canary) != 0 || canary_bpf__attach(canary) != 0)
    return ErrnoError(
        "it takes a kernel that accepts LSM programs, with CONFIG_BPF_LSM and "
        "CONFIG_SECURITY_PATH");
  if (fchmod(file.get(), 0600) != 0 && errno == EPERM) return absl::OkStatus();
  return Error("the kernel does not call LSM programs; add bpf to lsm= on its command line");
}

absl::StatusOr<HookSet> ChooseHooks(std::optional<HookSet> wanted) {
  if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
    return Error(
        "this kernel has no BTF (/sys/kernel/btf/vmlinux); use one built with "
        "CONFIG_DEBUG_INFO_BTF");
  if (wanted == HookSet::kTracepoints) return *wanted;
  const absl::Status lsm = TryLsm();
  if (wanted && !lsm.ok())
    return Error("the configuration asks for LSM hooks, but ", lsm.message());
  return lsm.ok() ? HookSet::kLsm : HookSet::kTracepoints;
}

}  // namespace picket
