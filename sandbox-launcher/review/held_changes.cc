#include "sandbox-launcher/review/held_changes.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "sandbox-launcher/review/bases.h"
#include "sandbox-launcher/snapshots/live_files.h"

namespace picket {

absl::Status SaveHeldChanges(const PersistentState& kept, ContentStore& store,
                             const std::vector<HeldChange>& changes) {
  const ChangeLayer layer = HeldLayerOf(kept);
  for (const std::string& folder : {layer.folder, layer.upper()})
    RETURN_IF_ERROR(MakeFolder(folder, 0700));
  ASSIGN_OR_RETURN(const Fd upper, Open(layer.upper(), O_PATH));
  std::vector<FileEntry> bases;
  for (const HeldChange& change : changes) {
    if (change.workload.is_opaque) continue;
    // A placeholder is gone by now.
    const bool had_base =
        change.base.mode != 0 && (!change.base.content.empty() || Examine(change.path).exists());
    FileVersion& base = bases.emplace_back(FileEntry{change.path}).version;
    if (had_base) {
      base.mode = change.base.mode;
      ASSIGN_OR_RETURN(const Fd content, MemoryFile("picket-base", change.base.content));
      RETURN_IF_ERROR(store.Add(content, change.path, base));
    }
    // In a layer, whatever is not a file, a link or a folder marks a deletion.
    RETURN_IF_ERROR(WritePlaceFile(
        upper, change.path, change.workload.mode == 0 ? PlaceFile{S_IFIFO} : change.workload));
  }
  return ReplaceBases(layer, std::move(bases));
}

}  // namespace picket
