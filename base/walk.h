// Visits a tree that someone else may be changing, without ever following a link.

#ifndef PICKET_BASE_WALK_H_
#define PICKET_BASE_WALK_H_

#include <sys/stat.h>

#include <functional>
#include <set>
#include <string>

#include "base/status.h"

namespace picket {

// `path` is relative to the tree's top. Returns whether to enter it, if it is a folder.
using Visitor = std::function<bool(const std::string& path, const struct stat& info)>;

// Entries that vanish or cannot be opened are passed over. Fails where folders nest too deep.
absl::Status WalkTree(int top, const Visitor& visit);

// Faster, where only names matter: visits each folder, the top as "", with the names in it.
using FolderVisitor =
    std::function<void(const std::string& path, const std::set<std::string>& names)>;
absl::Status WalkFolders(int top, const FolderVisitor& visit);

}  // namespace picket

#endif  // PICKET_BASE_WALK_H_
