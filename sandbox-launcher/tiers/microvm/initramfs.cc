#include "sandbox-launcher/tiers/microvm/initramfs.h"

#include <absl/strings/match.h>
#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>

#include <map>
#include <memory>
#include <set>
#include <string>

#include "base/archive.h"
#include "base/files.h"
#include "sandbox-launcher/tiers/microvm/guest/boot.h"

namespace picket {

namespace {

// By their paths in the guest.
std::map<std::string, std::string> GuestFiles(const std::string& kernel, bool with_vsock) {
  using Files = std::map<std::string, std::string>;
  Files files = {{"/init", "/proc/self/exe"}};
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* found) {
        const std::string path = library->dlpi_name;
        // The program names its loader by path, and that finds the rest by name.
        if (absl::StartsWith(path, "/"))
          (*static_cast<Files*>(
              found))[absl::StartsWith(NameOf(path), "ld-") ? path : "/lib/" + NameOf(path)] = path;
        return 0;
      },
      &files);
  for (const char* set : {"/modules/", "/vsock/"}) {
    for (const std::string& name : ListFolder(kernel + set))
      files[absl::StrCat(kGuestModules, "/", name)] = absl::StrCat(kernel, set, name);
    if (!with_vsock) break;
  }
  return files;
}

absl::Status AddToArchive(archive* writer, const std::string& path, mode_t type,
                          absl::string_view bytes) {
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                            archive_entry_free);
  archive_entry_set_pathname(entry.get(), path.c_str() + 1);
  archive_entry_set_mode(entry.get(), type | 0755);
  archive_entry_set_size(entry.get(), static_cast<int64_t>(bytes.size()));
  if (archive_write_header(writer, entry.get()) != ARCHIVE_OK ||
      archive_write_data(writer, bytes.data(), bytes.size()) < 0)
    return ArchiveError(writer);
  return absl::OkStatus();
}

absl::Status WriteInitramfs(const std::map<std::string, std::string>& files, const Fd& output) {
  const std::unique_ptr<archive, decltype(&archive_write_free)> writer(archive_write_new(),
                                                                       archive_write_free);
  if (archive_write_set_format_cpio_newc(writer.get()) != ARCHIVE_OK ||
      archive_write_open_fd(writer.get(), output.get()) != ARCHIVE_OK)
    return ArchiveError(writer.get());
  std::set<std::string> folders;
  for (const auto& [path, source] : files) {
    for (std::string above = ParentOf(path); above != "/"; above = ParentOf(above))
      folders.insert(above);
  }
  for (const std::string& folder : folders)
    RETURN_IF_ERROR(AddToArchive(writer.get(), folder, S_IFDIR, ""));
  for (const auto& [path, source] : files) {
    ASSIGN_OR_RETURN(const std::string bytes, ReadFile(source, 1 << 30));
    RETURN_IF_ERROR(AddToArchive(writer.get(), path, S_IFREG, bytes));
  }
  if (archive_write_close(writer.get()) != ARCHIVE_OK) return ArchiveError(writer.get());
  return Check(fsync(output.get()), "cannot store the guest's initramfs");
}

}  // namespace

absl::StatusOr<std::string> ObtainInitramfs(const std::string& kernel, bool with_vsock) {
  struct stat self{};
  RETURN_IF_ERROR(Check(stat("/proc/self/exe", &self), "cannot find this program"));
  const std::string build = absl::StrCat("initramfs-", self.st_ino, "-", self.st_ctim.tv_sec, ".",
                                         self.st_ctim.tv_nsec, "-");
  std::string path = absl::StrCat(kernel, "/", build, with_vsock ? "vsock" : "serial");
  if (access(path.c_str(), F_OK) == 0) return path;
  for (const std::string& name : ListFolder(kernel)) {
    if (absl::StartsWith(name, "initramfs-") && !absl::StartsWith(name, build))
      unlink(absl::StrCat(kernel, "/", name).c_str());
  }
  const std::string staged = kernel + "/initramfs-staged";
  ASSIGN_OR_RETURN(const Fd output, Open(staged, O_WRONLY | O_CREAT | O_TRUNC));
  RETURN_IF_ERROR(WriteInitramfs(GuestFiles(kernel, with_vsock), output));
  if (fchmod(output.get(), 0644) != 0 || rename(staged.c_str(), path.c_str()) != 0)
    return ErrnoError("cannot store the guest's initramfs");
  return path;
}

}  // namespace picket
