// How trails are found by the names that people give.

#include <sys/stat.h>
#include <unistd.h>

#include "absl/strings/match.h"
#include "audit/trail/deletions.h"
#include "audit/trail/pieces.h"
#include "audit/trail/state_folder.h"
#include "base/files.h"
#include "base/text.h"

namespace picket {

std::vector<std::string> StateFolder::ReadableTrails() const {
  std::vector<std::string> readable = TrailsIn(trails());
  // One that is missing by now has just been compressed, which readers can follow.
  std::erase_if(readable, [](const std::string& trail) {
    return !Open(trail, O_RDONLY).ok() && !Open(FindStored(trail).value_or(""), O_RDONLY).ok();
  });
  return readable;
}

absl::StatusOr<std::vector<std::string>> StateFolder::FindTrails(const std::string& name) const {
  const auto deleted = [](const Deletion& deletion) {
    return Error("the trail ", Printable(deletion.trail), " was ", deletion.Describe());
  };
  // An ID comes first: a workload can make a file of any name in the folder that the user is in.
  if (!absl::StrContains(name, '/')) {
    std::vector<std::string> known = name == "last" ? ReadableTrails() : TrailsIn(trails());
    if (name != "last")
      std::erase_if(known,
                    [&name](const std::string& trail) { return SandboxOfTrail(trail) != name; });
    const std::string run = known.empty() ? "" : RunOf(known.back());
    std::optional<Deletion> newer;
    for (const Deletion& deletion : ReadDeletions(*this, name)) {
      if (RunOf(deletion.trail) > run && (!newer || deletion.trail > newer->trail))
        newer = deletion;
    }
    if (newer) return deleted(*newer);
    std::erase_if(known, [&run](const std::string& trail) { return RunOf(trail) != run; });
    if (!known.empty()) return known;
  }
  const std::string path = FindStored(name).value_or(name);
  struct stat info{};
  if (name == "last" || stat(path.c_str(), &info) != 0) {
    for (const Deletion& deletion : ReadDeletions(*this, SandboxOfTrail(name))) {
      if (deletion.trail == WrittenNameOf(name)) return deleted(deletion);
    }
    return Error("no trail is known as ", Quoted(name), " in ", trails(),
                 "; `picket ps --all` lists them");
  }
  if (!S_ISDIR(info.st_mode)) return std::vector{path};
  std::vector<std::string> found = TrailsIn(name);
  if (found.empty()) return Error("the folder ", name, " holds no .jsonl file");
  return found;
}

}  // namespace picket
