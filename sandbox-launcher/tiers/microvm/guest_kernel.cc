#include "sandbox-launcher/tiers/microvm/guest_kernel.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fcntl.h>

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "base/archive.h"
#include "base/child.h"
#include "base/files.h"

namespace picket {

namespace {

constexpr const char* kKernelPackage = "linux-image-cloud-amd64";
constexpr size_t kMaxKernelBytes = 256 << 20;

// Returns the package's release.
absl::StatusOr<std::string> DownloadKernel(const std::string& staging, Reporter& reporter) {
  const std::string depends =
      RunProgram({"apt-cache", "depends", kKernelPackage}, absl::OkStatus, {"LC_ALL=C"})
          .value_or("");
  const std::vector<std::string> words =
      absl::StrSplit(depends, absl::ByAnyChar(" \n"), absl::SkipEmpty());
  if (words.size() < 3 || words[1] != "Depends:")
    return Error("a guest's kernel comes from Debian's package ", kKernelPackage,
                 ", which apt does not know; on Debian, run: apt-get update");
  const auto enter = [&staging] { return Check(chdir(staging.c_str()), "cannot enter ", staging); };
  reporter.Tell(absl::StrCat("preparing the guest's kernel, once: downloading ", words[2]));
  // apt's own user cannot reach the folder.
  RETURN_IF_ERROR(
      RunProgram({"apt-get", "-qq", "-o", "APT::Sandbox::User=root", "download", words[2]}, enter)
          .status());
  reporter.Tell("preparing the guest's kernel, once: unpacking it");
  RETURN_IF_ERROR(
      RunProgram({"dpkg-deb", "-x", ListFolder(staging).at(0), "package"}, enter).status());
  return std::string(absl::StripPrefix(words[2], "linux-image-"));
}

// Firecracker takes only this form, and QEMU boots it a second sooner.
absl::StatusOr<std::string> ExtractElf(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string image, ReadFile(path, kMaxKernelBytes));
  // The offsets are those of x86's boot protocol.
  const auto field = [&image](size_t offset, size_t size) {
    size_t value = 0;
    absl::ClippedSubstr(image, offset).copy(reinterpret_cast<char*>(&value), size);
    return value;
  };
  const size_t setup_sectors = field(0x1f1, 1);
  const size_t start = (setup_sectors + 1) * 512 + field(0x248, 4);
  // The payload's last four bytes are its size once unpacked.
  ASSIGN_OR_RETURN(Fd payload, MemoryFile("picket-kernel",
                                          absl::ClippedSubstr(image, start, field(0x24c, 4) - 4)));
  lseek(payload.get(), 0, SEEK_SET);
  ASSIGN_OR_RETURN(const ByteSource elf, Decompress(BytesOf(std::move(payload))));
  return ReadWhole(elf, kMaxKernelBytes);
}

// Leaves out those that are in `taken`, and adds to it.
absl::Status TakeModules(const std::string& package, const std::string& release,
                         std::vector<std::string> names, const std::string& folder,
                         std::set<std::string>& taken) {
  names.insert(names.begin(), {"modprobe", "-C", "/dev/null", "-d", package, "-S", release,
                               "--show-depends", "-a"});
  ASSIGN_OR_RETURN(const std::string listed, RunProgram(names));
  RETURN_IF_ERROR(MakeFolder(folder, 0755));
  for (absl::string_view line : absl::StrSplit(listed, '\n')) {
    if (!absl::ConsumePrefix(&line, "insmod ")) continue;
    const std::string path(absl::StripAsciiWhitespace(line));
    if (!taken.insert(path).second) continue;
    ASSIGN_OR_RETURN(Fd file, Open(path, O_RDONLY));
    ASSIGN_OR_RETURN(const ByteSource plain, Decompress(BytesOf(std::move(file))));
    ASSIGN_OR_RETURN(const std::string module, ReadWhole(plain, kMaxKernelBytes));
    RETURN_IF_ERROR(
        ReplaceFile(absl::StrCat(folder, "/", 10 + taken.size(), "-", NameOf(path)), module, 0644));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> ObtainGuestKernel(const std::string& machines, Reporter& reporter) {
  std::string folder = machines + "/kernel";
  if (access(folder.c_str(), F_OK) == 0) return folder;
  const std::string staging = machines + "/staging";
  std::error_code ignored;
  std::filesystem::remove_all(staging, ignored);
  const absl::Cleanup tidy = [&] { std::filesystem::remove_all(staging, ignored); };
  RETURN_IF_ERROR(MakeFolder(staging, 0700));
  ASSIGN_OR_RETURN(const std::string release, DownloadKernel(staging, reporter));
  const std::string package = staging + "/package";
  const std::string made = staging + "/kernel";
  RETURN_IF_ERROR(MakeFolder(made, 0755));
  ASSIGN_OR_RETURN(const std::string elf,
                   ExtractElf(absl::StrCat(package, "/boot/vmlinuz-", release)));
  RETURN_IF_ERROR(ReplaceFile(made + "/vmlinux", elf, 0644));
  RETURN_IF_ERROR(ReplaceFile(made + "/release", release, 0644));
  // Newer packages keep their modules under /usr.
  const std::string base =
      access((package + "/lib").c_str(), F_OK) == 0 ? package : package + "/usr";
  RETURN_IF_ERROR(RunProgram({"depmod", "-b", base, release}).status());
  std::set<std::string> taken;
  RETURN_IF_ERROR(TakeModules(
      base, release, {"virtio_mmio", "virtio_console", "virtio_blk", "virtiofs", "overlay", "tun"},
      made + "/modules", taken));
  RETURN_IF_ERROR(
      TakeModules(base, release, {"vmw_vsock_virtio_transport"}, made + "/vsock", taken));
  // It appears by one rename, so an interrupted run leaves no half of it.
  RETURN_IF_ERROR(
      Check(syncfs(Open(made, O_RDONLY).value_or(Fd()).get()), "cannot store the guest's kernel"));
  RETURN_IF_ERROR(Check(rename(made.c_str(), folder.c_str()), "cannot store the guest's kernel"));
  return folder;
}

}  // namespace picket
