#include "audit/state_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/text.h"

namespace picket {

namespace {

constexpr absl::string_view kSuffix = ".jsonl";

std::vector<std::string> TrailsIn(const std::string& folder) {
  std::vector<std::string> trails;
  for (const std::string& name : ListFolder(folder)) {
    if (absl::EndsWith(absl::StripSuffix(absl::StripSuffix(name, ".gz"), ".zst"), kSuffix))
      trails.push_back(absl::StrCat(folder, "/", name));
  }
  return trails;
}

std::string SandboxOf(const std::string& trail) {
  const std::string name = NameOf(trail.substr(0, trail.rfind(std::string(kSuffix))));
  return name.substr(name.find('-') + 1);
}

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
                      sandbox, kSuffix);
}

std::vector<std::string> StateFolder::ReadableTrails() const {
  std::vector<std::string> readable = TrailsIn(trails());
  std::erase_if(readable,
                [](const std::string& trail) { return access(trail.c_str(), R_OK) != 0; });
  return readable;
}

absl::StatusOr<std::vector<std::string>> StateFolder::FindTrails(const std::string& name) const {
  // An ID comes first: a workload can make a file of any name in the folder that the user is in.
  if (!absl::StrContains(name, '/')) {
    const std::vector<std::string> known = name == "last" ? ReadableTrails() : TrailsIn(trails());
    for (auto trail = known.rbegin(); trail != known.rend(); ++trail) {
      if (name == "last" || SandboxOf(*trail) == name) return std::vector{*trail};
    }
  }
  struct stat info{};
  if (name == "last" || stat(name.c_str(), &info) != 0) {
    return Error("no trail is known as ", Quoted(name), " in ", trails(),
                 "; `picket ps --all` lists them");
  }
  if (!S_ISDIR(info.st_mode)) return std::vector{name};
  std::vector<std::string> found = TrailsIn(name);
  if (found.empty()) return Error("the folder ", name, " holds no ", kSuffix, " file");
  return found;
}

}  // namespace picket
