#include "base/walk.h"

#include <absl/strings/str_cat.h>
#include <dirent.h>
#include <fcntl.h>

#include <memory>

#include "base/fd.h"

namespace picket {
namespace {

constexpr int kDeepest = 256;

absl::Status WalkNames(int parent, const char* name, const std::string& path, int depth,
                       const FolderVisitor& visit) {
  if (depth > kDeepest) return Error("folders nest more than ", kDeepest, " deep");
  Fd folder(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(fdopendir(folder.get()), closedir);
  if (!entries) return absl::OkStatus();
  const int fd = folder.Release();
  std::set<std::string> names;
  absl::Status walked;
  while (const dirent* entry = readdir(entries.get())) {
    const std::string own = entry->d_name;
    if (own == "." || own == "..") continue;
    names.insert(own);
    if (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN)
      walked.Update(WalkNames(fd, entry->d_name, absl::StrCat(path, own, "/"), depth + 1, visit));
  }
  visit(path, names);
  return walked;
}

absl::Status Walk(int parent, const char* name, const std::string& prefix, int depth,
                  const Visitor& visit) {
  if (depth > kDeepest) return Error("folders nest more than ", kDeepest, " deep");
  Fd folder(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(fdopendir(folder.get()), closedir);
  if (!entries) return absl::OkStatus();
  const int fd = folder.Release();
  while (const dirent* entry = readdir(entries.get())) {
    const absl::string_view own = entry->d_name;
    struct stat info{};
    if (own == "." || own == ".." || fstatat(fd, entry->d_name, &info, AT_SYMLINK_NOFOLLOW) != 0)
      continue;
    const std::string path = absl::StrCat(prefix, own);
    if (visit(path, info) && S_ISDIR(info.st_mode))
      RETURN_IF_ERROR(Walk(fd, entry->d_name, path + "/", depth + 1, visit));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status WalkTree(int top, const Visitor& visit) { return Walk(top, ".", "", 0, visit); }

absl::Status WalkFolders(int top, const FolderVisitor& visit) {
  return WalkNames(top, ".", "", 0, visit);
}

}  // namespace picket
