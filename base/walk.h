// Visits a tree that someone else may be changing, without ever following a link.

#ifndef PICKET_BASE_WALK_H_
#define PICKET_BASE_WALK_H_

#include <sys/stat.h>

#include <functional>
#include <string>

#include "base/status.h"

namespace picket {

// `path` is relative to the tree's top. Returns whether to enter it, if it is a folder.
using Visitor = std::function<bool(const std::string& path, const struct stat& info)>;

// Entries that vanish or cannot be opened are passed over. So are folders that nest too deep,
// and then it fails once it has visited the rest.
absl::Status WalkTree(int top, const Visitor& visit);

// Faster, where only names and types matter. `type` is one of readdir's, and never DT_UNKNOWN.
using NameVisitor = std::function<bool(const std::string& path, unsigned char type)>;
absl::Status WalkNames(int top, const NameVisitor& visit);

}  // namespace picket

#endif  // PICKET_BASE_WALK_H_
