// Firecracker as a monitor, under its jailer.
#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <sched.h>

#include <cstring>
#include <string>
#include <vector>

#include "base/child.h"
#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/tiers/microvm/guest/boot.h"
#include "sandbox-launcher/tiers/microvm/machine.h"
#include "sandbox-launcher/tiers/spawn.h"

namespace picket {

std::string JailerFolder(const std::string& program) {
  return absl::StrCat("/", NameOf(RealPath(program).value_or(program)), "/guest/root");
}

// Debian's kernels find their devices only through ACPI, which came with version 1.8.
absl::Status CheckFirecrackerVersion(absl::string_view printed) {
  const std::string version(
      absl::StripPrefix(printed.substr(0, printed.find('\n')), "Firecracker v"));
  if (absl::ascii_isdigit(version[0]) && strverscmp(version.c_str(), "1.8") >= 0)
    return absl::OkStatus();
  return Error("the microvm tier needs Firecracker 1.8 or later, not ", Quoted(version),
               "; upgrade it, or remove it to use QEMU");
}

Json FirecrackerConfig(const Machine& machine) {
  Json drives = Json::array();
  for (const auto& [name, writable] : machine.disks) {
    // An ID may have only letters, digits and underscores.
    drives.push_back({{"drive_id", absl::StrCat("disk_", drives.size())},
                      {"path_on_host", name},
                      {"is_root_device", false},
                      {"is_read_only", !writable}});
  }
  return {{"boot-source",
           {{"kernel_image_path", kKernelFile},
            {"initrd_path", kInitramfsFile},
            {"boot_args",
             absl::StrCat(kBootArguments, " reboot=k PICKET_VSOCK=1 -- ", kGuestCommand)}}},
          {"machine-config", {{"vcpu_count", machine.cpus}, {"mem_size_mib", machine.memory_mib}}},
          {"drives", drives},
          {"vsock", {{"guest_cid", 3}, {"uds_path", "channel"}}}};
}

absl::StatusOr<pid_t> StartFirecracker(const Machine& machine, const TierRequest& request) {
  RETURN_IF_ERROR(
      ReplaceFile(machine.folder + "/config.json", ToLine(FirecrackerConfig(machine)), 0644));
  const std::string user = absl::StrCat(kMonitorId);
  // With no cgroup named, the jailer leaves the process in the sandbox's.
  const std::vector<std::string> command = {"jailer",
                                            "--id",
                                            "guest",
                                            "--exec-file",
                                            FindSystemProgram("firecracker").value_or(""),
                                            "--uid",
                                            user,
                                            "--gid",
                                            user,
                                            "--chroot-base-dir",
                                            machine.run_folder,
                                            "--",
                                            "--no-api",
                                            "--config-file",
                                            "config.json"};
  return SpawnInCgroup(CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC, request, [&] {
    return ExecWith(request, {}, FindSystemProgram("jailer").value_or(""), command);
  });
}

}  // namespace picket
