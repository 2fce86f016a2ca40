#include "audit/trail/state_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "base/files.h"

namespace picket {

namespace {

absl::Status MakeWithParents(const std::string& path) {
  if (access(ParentOf(path).c_str(), F_OK) != 0) RETURN_IF_ERROR(MakeWithParents(ParentOf(path)));
  return MakeFolder(path, 0755);
}

}  // namespace

StateFolder StateFolder::FromEnvironment() {
  const char* moved = std::getenv("PICKET_STATE_DIR");
  return StateFolder(moved != nullptr && *moved != '\0' ? AbsolutePath(moved, CurrentFolder())
                                                        : "/var/lib/picket");
}

absl::Status StateFolder::Prepare() const {
  for (const std::string& folder : {path_, trails(), running(), stage()}) {
    RETURN_IF_ERROR(MakeWithParents(folder));
    struct stat info{};
    RETURN_IF_ERROR(Check(stat(folder.c_str(), &info), "cannot use the state folder ", folder));
    if (!S_ISDIR(info.st_mode) || info.st_uid != 0 || (info.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
      return Error("the state folder ", folder,
                   " must be a folder that belongs to root and that only root can write to");
    }
  }
  return absl::OkStatus();
}

std::string StateFolder::NewTrailPath(const std::string& sandbox, absl::Time start) const {
  return absl::StrCat(trails(), "/",
                      absl::FormatTime("%Y%m%dT%H%M%E6SZ", start, absl::UTCTimeZone()), "-",
                      sandbox, ".jsonl");
}

}  // namespace picket
