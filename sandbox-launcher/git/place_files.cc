#include "sandbox-launcher/git/place_files.h"

#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <string>
#include <utility>

#include "base/files.h"
#include "base/walk.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/snapshots/file_version.h"

namespace picket {

namespace {

constexpr int64_t kLargestPlace = 16 << 20;
constexpr size_t kMostPlaceFiles = 2000;

PlaceFile OpaqueFile(const struct stat& info) {
  const FileStamp stamp = FileVersion::Of(info).stamp;
  return {info.st_mode & kComparedMode, absl::StrCat(stamp.inode, " ", stamp.changed_ns), true};
}

PlaceFile ReadPlaceFile(const Fd& root, const std::string& path, const struct stat& info,
                        int64_t& room) {
  PlaceFile file{info.st_mode & kComparedMode};
  const bool is_link = S_ISLNK(info.st_mode);
  if (!is_link && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode)) return OpaqueFile(info);
  const absl::StatusOr<Fd> opened =
      OpenWithoutLinks(root.get(), "." + path + (S_ISDIR(info.st_mode) ? "/." : ""),
                       is_link ? O_PATH | O_NOFOLLOW : O_RDONLY | O_NONBLOCK);
  if (!opened.ok()) return OpaqueFile(info);
  if (is_link) {
    file.content.resize(PATH_MAX);
    file.content.resize(
        std::max<ssize_t>(0, readlinkat(opened->get(), "", file.content.data(), PATH_MAX)));
  } else if (S_ISREG(info.st_mode)) {
    absl::StatusOr<std::string> content =
        ReadAll(opened->get(), path, info.st_size <= room ? room : 0);
    if (!content.ok()) return OpaqueFile(info);
    file.content = *std::move(content);
    room -= static_cast<int64_t>(file.content.size());
  }
  return file;
}

}  // namespace

PlaceFile FileAt(const PlaceFiles& files, const std::string& path) {
  const auto found = files.find(path);
  return found == files.end() ? PlaceFile() : found->second;
}

PlaceFiles ReadPlace(const Fd& root, const std::string& path) {
  const absl::StatusOr<Fd> top = OpenWithoutLinks(root.get(), "." + path, O_PATH | O_NOFOLLOW);
  struct stat own{};
  if (!top.ok() || fstat(top->get(), &own) != 0) return {};
  int64_t room = kLargestPlace;
  PlaceFiles files = {{path, ReadPlaceFile(root, path, own, room)}};
  if (!S_ISDIR(own.st_mode)) return files;
  const absl::Status walked =
      WalkTree(top->get(), [&](const std::string& inner, const struct stat& info) {
        if (files.size() > kMostPlaceFiles) return false;
        const std::string whole = absl::StrCat(path, "/", inner);
        files[whole] = ReadPlaceFile(root, whole, info, room);
        return true;
      });
  if (!walked.ok() || files.size() > kMostPlaceFiles) return {{path, OpaqueFile(own)}};
  return files;
}

absl::Status WritePlaceFile(const Fd& root, const std::string& path, const PlaceFile& file,
                            bool in_place) {
  const auto uid = static_cast<uid_t>(setfsuid(-1));
  const auto gid = static_cast<gid_t>(setfsgid(-1));
  ASSIGN_OR_RETURN(const Fd folder,
                   MkdirAllAt(root.get(), S_ISDIR(file.mode) ? path : ParentOf(path), uid, gid));
  const std::string name = NameOf(path);
  if (S_ISDIR(file.mode))
    return Check(fchmod(folder.get(), (file.mode & 0777) | S_IRWXU), "cannot write ", path);
  if (in_place)
    std::ignore = fchmodat(folder.get(), name.c_str(), 0600, AT_SYMLINK_NOFOLLOW);
  else if (unlinkat(folder.get(), name.c_str(), 0) != 0)
    unlinkat(folder.get(), name.c_str(), AT_REMOVEDIR);
  if (file.mode == 0) return absl::OkStatus();
  if (S_ISLNK(file.mode))
    return Check(symlinkat(file.content.c_str(), folder.get(), name.c_str()), "cannot write ",
                 path);
  if (S_ISFIFO(file.mode))
    return Check(mkfifoat(folder.get(), name.c_str(), 0600), "cannot write ", path);
  ASSIGN_OR_RETURN(
      const Fd made,
      Own(openat(folder.get(), name.c_str(),
                 O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600),
          "cannot write ", path));
  RETURN_IF_ERROR(WriteAll(made.get(), file.content));
  return Check(fchmod(made.get(), file.mode & 0777), "cannot write ", path);
}

}  // namespace picket
