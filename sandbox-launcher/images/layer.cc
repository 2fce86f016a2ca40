#include "sandbox-launcher/images/layer.h"

#include <linux/capability.h>
#include <openssl/evp.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>
#include <set>
#include <span>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "base/child.h"
#include "base/files.h"

namespace picket {
namespace {

constexpr size_t kMaxEntries = 2'000'000;
constexpr uint64_t kMaxBytes = 64ULL << 30;
constexpr uint64_t kRoomToLeave = 256 << 20;

absl::Status Confine(const std::string& root) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  constexpr uint32_t kKept =
      1 << CAP_CHOWN | 1 << CAP_DAC_OVERRIDE | 1 << CAP_FOWNER | 1 << CAP_FSETID;
  const std::array<__user_cap_data_struct, 2> kept = {{{kKept, kKept, 0}}};
  if (chroot(root.c_str()) != 0 || chdir("/") != 0 ||
      syscall(SYS_capset, &header, kept.data()) != 0)
    return ErrnoError("cannot confine the unpacking");
  umask(022);
  return absl::OkStatus();
}

class Unpacker {
 public:
  ~Unpacker() { archive_write_free(disk_); }

  absl::Status Run(ArchiveReader& tar) {
    archive_write_disk_set_options(
        disk_, ARCHIVE_EXTRACT_OWNER | ARCHIVE_EXTRACT_PERM | ARCHIVE_EXTRACT_TIME);
    for (size_t count = 0; count < kMaxEntries; ++count) {
      ASSIGN_OR_RETURN(archive_entry * entry, tar.Next());
      if (entry == nullptr)
        return archive_write_close(disk_) < ARCHIVE_WARN ? ArchiveError(disk_) : absl::OkStatus();
      const std::string path = AbsolutePath(archive_entry_pathname(entry), "/");
      if (const absl::Status placed = Place(tar, entry, path); !placed.ok())
        return Error(path, ": ", placed.message());
    }
    return Error("it is past the limit of ", kMaxEntries, " files");
  }

 private:
  // Removes what lower layers left there.
  void WhiteOut(const std::string& path) const {
    std::error_code ignored;
    if (!own_.contains(path)) {
      std::filesystem::remove_all(path, ignored);
    } else if (!std::filesystem::is_symlink(path, ignored)) {
      for (const std::string& name : ListFolder(path)) WhiteOut(AbsolutePath(name, path));
    }
  }

  absl::Status Place(ArchiveReader& tar, archive_entry* entry, const std::string& path) {
    const mode_t type = archive_entry_filetype(entry);
    if (path == "/" || S_ISCHR(type) || S_ISBLK(type)) return absl::OkStatus();
    for (std::string above = ParentOf(path); own_.insert(above).second;) above = ParentOf(above);
    if (const std::string name = NameOf(path); absl::StartsWith(name, ".wh.")) {
      const std::string hidden = name.substr(4);
      if (hidden.empty() || hidden == "." || hidden == "..") return Error("it is no whiteout");
      WhiteOut(hidden == ".wh..opq" ? ParentOf(path) : AbsolutePath(hidden, ParentOf(path)));
      return absl::OkStatus();
    }
    own_.insert(path);
    std::error_code ignored;
    if (!S_ISDIR(type) ||
        !std::filesystem::is_directory(std::filesystem::symlink_status(path, ignored)))
      std::filesystem::remove_all(path, ignored);
    struct statvfs disk{};
    const auto size = static_cast<uint64_t>(archive_entry_size(entry));
    if (statvfs("/", &disk) == 0 &&
        disk.f_bavail * disk.f_frsize < std::min(size, kMaxBytes) + kRoomToLeave)
      return Error("the state folder's disk has no room for it");
    archive_entry_copy_pathname(entry, path.c_str());
    if (const char* other = archive_entry_hardlink(entry))
      archive_entry_copy_hardlink(entry, AbsolutePath(other, "/").c_str());
    archive_entry_acl_clear(entry);
    return archive_read_extract2(tar.handle(), entry, disk_) == ARCHIVE_OK
               ? absl::OkStatus()
               : ArchiveError(tar.handle());
  }

  archive* disk_ = archive_write_disk_new();
  std::set<std::string> own_;  // what this layer has, and the folders above
};

absl::Status Unpack(const ByteSource& layer, const std::string& content_digest,
                    const std::string& root) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> hash(EVP_MD_CTX_new(),
                                                                     EVP_MD_CTX_free);
  // First, since OpenSSL reads its configuration from the root.
  if (EVP_DigestInit(hash.get(), EVP_sha256()) != 1) return Error("cannot compute SHA-256");
  RETURN_IF_ERROR(Confine(root));
  ASSIGN_OR_RETURN(const ByteSource content, Decompress(layer));
  uint64_t total = 0;
  const ByteSource hashed = [&](std::span<char> buffer) -> absl::StatusOr<size_t> {
    ASSIGN_OR_RETURN(const size_t count, content(buffer));
    total += count;
    if (total > kMaxBytes) return Error("it is past the limit of ", kMaxBytes >> 30, " GiB");
    EVP_DigestUpdate(hash.get(), buffer.data(), count);
    return count;
  };
  ASSIGN_OR_RETURN(const auto tar, ArchiveReader::Open(hashed, false));
  RETURN_IF_ERROR(Unpacker().Run(*tar));
  std::array<char, 32 << 10> padding{};
  for (size_t count = 1; count > 0;) {
    ASSIGN_OR_RETURN(count, hashed(padding));
  }
  std::string digest(EVP_MD_CTX_get_size(hash.get()), '\0');
  EVP_DigestFinal(hash.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  if ("sha256:" + absl::BytesToHexString(digest) == content_digest) return absl::OkStatus();
  return Error("it does not have the digest that the image gives it; the image is damaged");
}

}  // namespace

absl::Status ApplyLayer(const ByteSource& layer, const std::string& content_digest,
                        const std::string& root) {
  return RunInChild([&] { return Unpack(layer, content_digest, root); });
}

}  // namespace picket
