#include "sandbox-launcher/git/held_settings.h"

#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/git/git_settings.h"
#include "sandbox-launcher/git/repository.h"
#include "sandbox-launcher/mounts/host_mount.h"

namespace picket {

namespace {

// By git's own protocol. It keeps its owner and its mode.
absl::Status RewriteGitFile(const std::string& path, absl::string_view text) {
  ASSIGN_OR_RETURN(const Fd folder, OpenWithoutLinks(AT_FDCWD, ParentOf(path), O_PATH));
  const std::string name = NameOf(path);
  const std::string lock = name + ".lock";
  struct stat info{};
  if (fstatat(folder.get(), name.c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0) {
    fstat(folder.get(), &info);
    info.st_mode = 0644;
  }
  ASSIGN_OR_RETURN(const Fd file, Own(openat(folder.get(), lock.c_str(),
                                             O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                                      "cannot lock ", path));
  absl::Status written = WriteAll(file.get(), text);
  if (written.ok() && ((fchown(file.get(), info.st_uid, info.st_gid) != 0 && setfsuid(-1) == 0) ||
                       fchmod(file.get(), info.st_mode & 0777) != 0 ||
                       renameat(folder.get(), lock.c_str(), folder.get(), name.c_str()) != 0))
    written = ErrnoError("cannot replace ", path);
  if (!written.ok()) unlinkat(folder.get(), lock.c_str(), 0);
  return written;
}

}  // namespace

absl::StatusOr<std::optional<HeldChange>> HoldRiskySettings(const Caller& caller,
                                                            const std::string& path,
                                                            const PlaceFile& before,
                                                            const PlaceFile& after,
                                                            const PlaceFile& host) {
  ASSIGN_OR_RETURN(const SettingsChanges changes,
                   CompareGitSettings(caller, before.content, after.content));
  HeldChange held{path, host};
  if (held.base.mode == 0) held.base.mode = S_IFREG | 0644;
  if (changes.risky.empty() && host == before) {
    held.base.content = after.content;
  } else if (!changes.inert.empty()) {
    ASSIGN_OR_RETURN(held.base.content, ChangeGitSettings(caller, host.content, changes.inert));
  }
  if (held.base.content != ReadGitFile(path).value_or(""))
    RETURN_IF_ERROR(RewriteGitFile(path, held.base.content));
  if (changes.risky.empty()) return std::nullopt;
  held.workload.mode = held.base.mode;
  ASSIGN_OR_RETURN(held.workload.content,
                   ChangeGitSettings(caller, held.base.content, changes.risky));
  if (held.workload == held.base) return std::nullopt;
  std::vector<std::string> keys;
  for (const auto& [key, values] : changes.risky) keys.push_back(key.substr(0, 100));
  held.detail = FirstFew(keys, 5);
  return held;
}

}  // namespace picket
