// Where a sandbox's pending changes are kept. Each layer is a tree in overlayfs's format.
#ifndef PICKET_SANDBOX_LAUNCHER_REVIEW_LAYERS_H_
#define PICKET_SANDBOX_LAUNCHER_REVIEW_LAYERS_H_

#include <string>
#include <vector>

#include "sandbox-launcher/workspace/persistent_state.h"

namespace picket {

// In a layer's folder.
inline constexpr const char* kUpperLayer = "/upper";

struct ChangeLayer {
  std::string upper() const { return folder + kUpperLayer; }
  std::string bases_file() const { return folder + "/bases.tree"; }

  std::string host;  // the folder that it lies over
  std::string folder;
  // It has only files, which a direct run was kept from writing. Its folders are just their way.
  bool held = false;
};

inline ChangeLayer HeldLayerOf(const PersistentState& kept) {
  return {"", absl::StrCat(kept.path(), "/", kHeldPart), true};
}

// Those that exist.
inline std::vector<ChangeLayer> LayersOf(const PersistentState& kept) {
  std::vector<ChangeLayer> layers = {{kept.workspace, absl::StrCat(kept.path(), "/", kChangesPart)},
                                     HeldLayerOf(kept)};
  if (!kept.git_folder.empty())
    layers.push_back({kept.git_folder, absl::StrCat(kept.path(), "/", kGitChangesFolder)});
  std::erase_if(layers,
                [](const ChangeLayer& layer) { return access(layer.upper().c_str(), F_OK) != 0; });
  return layers;
}

// Of the host's trees, taken as the last run began. A short run may end before there is one.
inline std::string StartSnapshotOf(const PersistentState& kept) {
  return absl::StrCat(kept.path(), "/", kChangesPart, "/start.tree");
}

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_REVIEW_LAYERS_H_
