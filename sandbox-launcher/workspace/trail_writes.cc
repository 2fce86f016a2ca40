#include "sandbox-launcher/workspace/trail_writes.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <optional>
#include <string>

#include "base/files.h"
#include "sandbox-launcher/mounts/mount_plan.h"
#include "sandbox-launcher/workspace/run_records.h"

namespace picket {

TrailWrites::TrailWrites(const std::string& trail) {
  const bool whole = ForEachRecordOfRun(trail, [this](const Record& record) {
    // gVisor reports only opens.
    if (record.Is<GapRecord>() ||
        (record.Is<StartRecord>() && record.As<StartRecord>()->tier == "gvisor"))
      complete_ = false;
    const auto* file =
        record.Is<FileRecord>() ? std::get_if<FileRecord>(&record.exact().body) : nullptr;
    if (file == nullptr || file->only_reads() || record.judgement().refused()) return;
    const bool resolved = file->resolved.value_or(true);
    const bool moves = !file->target.empty();
    const bool deletes = std::ranges::count(file->access, "delete") > 0;
    for (const absl::string_view path : {file->path, *file->target}) {
      if (!absl::StartsWith(path, "/")) continue;
      Add(absl::StripPrefix(path, kCopies), moves, resolved);
      if (moves || (!resolved && !deletes)) names_.insert(NameOf(path));
    }
  });
  complete_ &= whole;
}

void TrailWrites::Add(absl::string_view path, bool moves, bool resolved) {
  absl::flat_hash_set<std::string>& known = moves ? moved_ : paths_;
  if (!known.emplace(path).second || resolved) return;
  if (const std::optional<std::string> folder = RealPath(ParentOf(path)))
    known.insert(AbsolutePath(NameOf(path), *folder));
  if (const std::optional<std::string> real = moves ? std::nullopt : RealPath(std::string(path)))
    known.insert(*real);
}

bool TrailWrites::MayHaveChanged(const std::string& path) const {
  if (!complete_ || paths_.contains(path)) return true;
  for (std::string above = path; above != "/"; above = ParentOf(above)) {
    if (moved_.contains(above)) return true;
  }
  return false;
}

bool TrailWrites::MayHaveChangedByStealth(const std::string& path, const std::string& root) const {
  for (std::string above = path; above.size() > root.size(); above = ParentOf(above)) {
    if (names_.contains(NameOf(above))) return true;
  }
  return MayHaveChanged(path);
}

}  // namespace picket
