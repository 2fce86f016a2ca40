// QEMU as a monitor: without privileges, a network or any file of the workload's.
#include <absl/strings/match.h>
#include <absl/time/clock.h>
#include <sched.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/child.h"
#include "base/event_loop.h"
#include "base/files.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/mounts/root.h"
#include "sandbox-launcher/tiers/microvm/guest/boot.h"
#include "sandbox-launcher/tiers/microvm/jail.h"
#include "sandbox-launcher/tiers/microvm/machine.h"
#include "sandbox-launcher/tiers/spawn.h"

namespace picket {

namespace {

// An emulated guest counts the host's cycles, and cannot time them itself.
int64_t MeasureCycleKhz() {
  const auto sample = [] {
    for (;;) {
      const absl::Duration before = MonotonicNow();
      const uint64_t cycles = __builtin_readcyclecounter();
      if (MonotonicNow() - before < absl::Microseconds(20)) return std::pair(before, cycles);
    }
  };
  const auto [start, first] = sample();
  absl::SleepFor(absl::Milliseconds(10));
  const auto [end, last] = sample();
  return static_cast<int64_t>(static_cast<double>(last - first) /
                              absl::ToDoubleMilliseconds(end - start));
}

std::vector<std::string> QemuBasics(bool emulated) {
  return {kQemu, "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot", "-sandbox",
          "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny", "-accel",
          // With more threads, QEMU 7.2 runs stale code when the kernel patches itself.
          emulated ? "tcg,thread=single,tb-size=128" : "kvm", "-cpu",
          emulated ? "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+aes,+pclmulqdq" : "host", "-machine",
          "microvm,acpi=on,rtc=on"};
}

}  // namespace

// Without a root, a kernel that works gets as far as this panic.
bool BootsWithKvm(const std::string& kernel) {
  std::vector<std::string> command = QemuBasics(false);
  command.insert(command.begin(), {"timeout", "--foreground", "--signal=KILL", "5"});
  command.insert(command.end(),
                 {"-m", "256", "-serial", "stdio", "-kernel", kernel, "-append", kBootArguments});
  return absl::StrContains(RunProgram(command).value_or(""), "Unable to mount root");
}

std::vector<std::string> QemuCommand(const Machine& machine, const std::string& folder) {
  std::string boot = kBootArguments;
  // Emulation is no boundary, so nothing is lost with the processor's mitigations.
  if (machine.emulated) {
    const int64_t khz = MeasureCycleKhz();
    absl::StrAppend(&boot, " mitigations=off no_timer_check tsc=reliable tsc_early_khz=", khz,
                    " lpj=", 4 * khz);
  }
  std::vector<std::string> command = QemuBasics(machine.emulated);
  // The shares' servers read and write the guest's memory, which must therefore be shared.
  command.insert(
      command.end(),
      {"-smp",
       absl::StrCat(machine.cpus),
       "-m",
       absl::StrCat(machine.memory_mib),
       "-machine",
       "memory-backend=ram",
       "-object",
       absl::StrCat("memory-backend-memfd,id=ram,share=on,size=", machine.memory_mib, "M"),
       "-global",
       "virtio-mmio.force-legacy=false",
       "-kernel",
       absl::StrCat(folder, "/", kKernelFile),
       "-initrd",
       absl::StrCat(folder, "/", kInitramfsFile),
       "-append",
       absl::StrCat(boot, " -- ", kGuestCommand),
       "-chardev",
       "file,id=console,path=/proc/self/fd/2,append=on",
       "-serial",
       "chardev:console",
       "-device",
       "virtio-serial-device,max_ports=2",
       "-chardev",
       absl::StrCat("socket,id=channel,path=", folder, "/", kChannelFile),
       "-device",
       "virtserialport,chardev=channel"});
  for (const auto& [name, writable] : machine.disks)
    command.insert(command.end(),
                   {"-drive",
                    absl::StrCat("if=none,format=raw,cache=unsafe,id=", name, ",file=", folder, "/",
                                 name, writable ? "" : ",readonly=on"),
                    "-device", "virtio-blk-device,drive=" + name});
  int fd = 3;
  for (const auto& [name, socket] : machine.shares)
    command.insert(command.end(),
                   {"-chardev", absl::StrCat("socket,id=", name, ",fd=", fd++), "-device",
                    absl::StrCat("vhost-user-fs-device,chardev=", name, ",tag=", name)});
  return command;
}

absl::StatusOr<pid_t> StartQemu(const Machine& machine, const TierRequest& request) {
  constexpr const char* kInside = "/machine";
  return SpawnInCgroup(
      CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC, request, [&]() -> absl::Status {
        MountPlan mount_plan = SystemOnly(request.mount_plan);
        if (!machine.emulated) mount_plan.devices = {{"/dev/kvm", 10, 232}};
        ASSIGN_OR_RETURN(Fd files, CloneHostTree(RealPath(machine.folder).value_or(""), true));
        mount_plan.mounts.push_back({.path = kInside, .writable = true, .tree = std::move(files)});
        ASSIGN_OR_RETURN(const std::string root,
                         BuildRoot(mount_plan, request.cgroup, request.stage));
        RETURN_IF_ERROR(EnterRoot(root));
        RETURN_IF_ERROR(DropPrivileges(kMonitorId, kMonitorId));
        std::vector<int> shares;
        shares.reserve(machine.shares.size());
        for (const auto& [name, socket] : machine.shares) shares.push_back(socket.get());
        return ExecWith(request, shares, FindSystemProgram(kQemu).value_or(kQemu),
                        QemuCommand(machine, kInside));
      });
}

}  // namespace picket
