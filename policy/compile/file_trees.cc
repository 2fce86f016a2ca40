#include "policy/compile/file_trees.h"

#include <algorithm>
#include <climits>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"

namespace picket {

bool IsKernelPath(const std::string& path) {
  return IsWithin(path, "/proc") || IsWithin(path, "/sys") ||
         (IsWithin(path, "/dev") && !IsWithin(path, "/dev/shm"));
}

Fd FileTrees::Open(const std::string& path, int flags) const {
  const MountedTree* innermost = nullptr;
  for (const MountedTree& tree : trees_) {
    if (IsWithin(path, tree.path) &&
        (innermost == nullptr || tree.path.size() >= innermost->path.size()))
      innermost = &tree;
  }
  if (innermost == nullptr || IsKernelPath(path)) return {};
  return OpenResolving(innermost->fd, "./" + path.substr(innermost->path.size()),
                       flags | O_NOFOLLOW, RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH);
}

std::string FileTrees::TargetOf(const std::string& path) {
  const auto [known, fresh] = targets_.try_emplace(path);
  if (fresh) {
    std::string target(PATH_MAX, '\0');
    const ssize_t size = readlinkat(Open(path, O_PATH).get(), "", target.data(), target.size());
    known->second = target.substr(0, std::max<ssize_t>(0, size));
  }
  return known->second;
}

ResolvedPath FileTrees::Resolve(const std::string& path) {
  // As many components as one path can have.
  constexpr size_t kMostSteps = PATH_MAX / 2;
  ResolvedPath resolved;
  std::vector<std::string> ahead;  // the next component last
  const auto push = [&ahead](const std::string& text) {
    const std::vector<std::string> names = absl::StrSplit(text, '/', absl::SkipEmpty());
    ahead.insert(ahead.end(), names.rbegin(), names.rend());
  };
  push(path);
  std::string real = "/";
  for (const size_t last_step = steps_ + kMostSteps; !ahead.empty(); ++steps_) {
    if (steps_ == last_step || ahead.back().size() > NAME_MAX) return resolved;
    const std::string name = std::move(ahead.back());
    ahead.pop_back();
    if (name == "..") real.resize(std::max<size_t>(1, real.rfind('/')));
    if (name == ".." || name == ".") continue;
    std::string next = absl::StrCat(real, real == "/" ? "" : "/", name);
    const std::string target = TargetOf(next);
    if (target.empty()) {
      real = std::move(next);
      continue;
    }
    resolved.links.push_back(std::move(next));
    if (resolved.links.size() > kMaxLinksInPath) {
      resolved.too_many_links =
          std::set(resolved.links.begin(), resolved.links.end()).size() == resolved.links.size();
      return resolved;
    }
    if (target[0] == '/') real = "/";
    push(target);
  }
  resolved.path = std::move(real);
  return resolved;
}

}  // namespace picket
