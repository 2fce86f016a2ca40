// Lists the paths in a git index. Most starts need nothing more of git, and a process or a library
// for it would slow them all.
#ifndef PICKET_SANDBOX_LAUNCHER_ORIGINS_GIT_INDEX_H_
#define PICKET_SANDBOX_LAUNCHER_ORIGINS_GIT_INDEX_H_

#include <functional>

#include "absl/strings/string_view.h"

namespace picket {

using IndexVisitor = std::function<void(absl::string_view path, bool is_submodule)>;

// `id_size` is the length in bytes of the repository's object IDs. Stops at the first malformed
// entry. Returns whether the index is split, and so has more entries in a shared one.
bool ListIndex(int file, size_t id_size, const IndexVisitor& visit);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_ORIGINS_GIT_INDEX_H_
