#include "base/walk.h"

#include <absl/strings/str_cat.h>
#include <dirent.h>
#include <fcntl.h>

#include <memory>

#include "base/fd.h"

namespace picket {
namespace {

constexpr int kDeepest = 256;

using EntryVisitor = std::function<bool(int folder, const dirent& entry, const std::string& path)>;

absl::Status Walk(int parent, const char* name, const std::string& prefix, int depth,
                  const EntryVisitor& enters) {
  if (depth > kDeepest) return Error("folders nest more than ", kDeepest, " deep");
  Fd folder(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(fdopendir(folder.get()), closedir);
  if (!entries) return absl::OkStatus();
  const int fd = folder.Release();
  absl::Status walked;
  while (const dirent* entry = readdir(entries.get())) {
    const absl::string_view own = entry->d_name;
    if (own == "." || own == "..") continue;
    const std::string path = absl::StrCat(prefix, own);
    if (enters(fd, *entry, path))
      walked.Update(Walk(fd, entry->d_name, path + "/", depth + 1, enters));
  }
  return walked;
}

}  // namespace

absl::Status WalkTree(int top, const Visitor& visit) {
  return Walk(top, ".", "", 0, [&visit](int folder, const dirent& entry, const std::string& path) {
    struct stat info{};
    return fstatat(folder, entry.d_name, &info, AT_SYMLINK_NOFOLLOW) == 0 && visit(path, info) &&
           S_ISDIR(info.st_mode);
  });
}

absl::Status WalkNames(int top, const NameVisitor& visit) {
  return Walk(top, ".", "", 0, [&visit](int folder, const dirent& entry, const std::string& path) {
    unsigned char type = entry.d_type;
    if (struct stat info{};
        type == DT_UNKNOWN && fstatat(folder, entry.d_name, &info, AT_SYMLINK_NOFOLLOW) == 0)
      type = IFTODT(info.st_mode);
    return type != DT_UNKNOWN && visit(path, type) && type == DT_DIR;
  });
}

}  // namespace picket
