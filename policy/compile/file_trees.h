// A sandbox's files, looked at from outside it. A workload may have made any link in them, and may
// be changing them, so the kernel is never left to follow one.
#ifndef PICKET_POLICY_COMPILE_FILE_TREES_H_
#define PICKET_POLICY_COMPILE_FILE_TREES_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/fd.h"

namespace picket {

// Linux follows no more links than this for one path.
inline constexpr size_t kMaxLinksInPath = 40;

struct MountedTree {
  std::string path;       // as the workload sees it
  int fd = -1;            // not owned
  bool searched = false;  // for the links that wildcards match
};

struct ResolvedPath {
  std::optional<std::string> path;  // empty where the links lead nowhere, as in a loop
  std::vector<std::string> links;   // those on the way
  bool too_many_links = false;      // more than kMaxLinksInPath, all different
};

class FileTrees {
 public:
  explicit FileTrees(std::vector<MountedTree> trees) : trees_(std::move(trees)) {}

  // Opens a path. The descriptor is invalid if the path is missing or goes through a link. With
  // O_PATH, the last component may be a link.
  Fd Open(const std::string& path, int flags) const;
  // Follows the links in as much of an absolute path as exists, in bounded time.
  ResolvedPath Resolve(const std::string& path);
  // Returns a link's target, or an empty string where the path is no link.
  std::string TargetOf(const std::string& path);

  const std::vector<MountedTree>& trees() const { return trees_; }
  // How many folders and links Resolve has passed through, in all.
  size_t steps() const { return steps_; }

 private:
  std::vector<MountedTree> trees_;
  absl::flat_hash_map<std::string, std::string> targets_;
  size_t steps_ = 0;
};

// Whether the path is in a kernel file system such as /proc. The sandbox has its own of these, and
// they hold none of the workload's files.
bool IsKernelPath(const std::string& path);

}  // namespace picket

#endif  // PICKET_POLICY_COMPILE_FILE_TREES_H_
