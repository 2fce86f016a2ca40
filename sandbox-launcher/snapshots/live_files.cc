#include "sandbox-launcher/snapshots/live_files.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include <boost/algorithm/hex.hpp>
#include <climits>
#include <string>
#include <vector>

#include "audit/trail/node_key.h"
#include "base/files.h"
#include "sandbox-launcher/mounts/host_mount.h"

namespace picket {

FileVersion Examine(const std::string& path) {
  const Fd file = OpenResolving(AT_FDCWD, path, O_PATH | O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
  if (struct stat info{}; file.valid() && fstat(file.get(), &info) == 0)
    return FileVersion::Of(info);
  return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? FileVersion()
                                                               : FileVersion::Unknown();
}

absl::StatusOr<std::vector<std::string>> ListWithoutLinks(const std::string& folder) {
  // With the dot, it takes the right to enter too.
  ASSIGN_OR_RETURN(const Fd opened,
                   OpenWithoutLinks(AT_FDCWD, folder + "/.", O_RDONLY | O_DIRECTORY));
  return ListFolder(PathOfFd(opened.get()));
}

absl::StatusOr<Fd> OpenContent(const std::string& path, mode_t mode) {
  if (S_ISREG(mode)) {
    ASSIGN_OR_RETURN(Fd file, OpenWithoutLinks(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY));
    if (struct stat info{}; fstat(file.get(), &info) != 0 || !S_ISREG(info.st_mode))
      return absl::NotFoundError(path + " is no longer a file");
    return file;
  }
  std::string target(S_ISLNK(mode) ? PATH_MAX : 0, '\0');
  if (S_ISLNK(mode)) {
    ASSIGN_OR_RETURN(const Fd link, OpenWithoutLinks(AT_FDCWD, path, O_PATH | O_NOFOLLOW));
    const ssize_t size = readlinkat(link.get(), "", target.data(), target.size());
    RETURN_IF_ERROR(Check(size, "cannot read the link ", path));
    target.resize(size);
  }
  return MemoryFile("picket-link", target);
}

absl::StatusOr<Fd> OpenOwnContent(const std::string& path, mode_t mode) {
  absl::StatusOr<Fd> content = OpenContent(path, mode);
  if (!absl::IsPermissionDenied(content.status())) return content;
  ASSIGN_OR_RETURN(const Fd file, OpenWithoutLinks(AT_FDCWD, path, O_PATH));
  const std::string place = PathOfFd(file.get());
  if (chmod(place.c_str(), (mode & 07777) | S_IRUSR) != 0) return content;
  content = OpenContent(path, mode);
  chmod(place.c_str(), mode & 07777);
  return content;
}

absl::Status AddDigest(const std::string& path, FileVersion& version) {
  if (version.is_hashed() || !version.has_content()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Fd content, OpenContent(path, version.mode));
  ASSIGN_OR_RETURN(const std::string hex, Sha256OfFile(content, path));
  SetDigest(hex, version);
  return absl::OkStatus();
}

bool IsSameAs(const std::string& path, FileVersion& live, const FileVersion& other) {
  if (AreSame(live, other)) return true;
  return other.is_hashed() && live.stamp.size == other.stamp.size && AddDigest(path, live).ok() &&
         AreSame(live, other);
}

void SetDigest(absl::string_view hex, FileVersion& version) {
  boost::algorithm::unhex(std::string(hex)).copy(version.digest.data(), version.digest.size());
  version.state = FileVersion::State::kHashed;
}

}  // namespace picket
