// The kernel reports paths with their links resolved, so patterns must name those paths too.
#ifndef PICKET_POLICY_COMPILE_LINKS_H_
#define PICKET_POLICY_COMPILE_LINKS_H_

#include <string>
#include <vector>

#include "base/status.h"
#include "policy/compile/file_trees.h"
#include "policy/model.h"

namespace picket {

// Where a pattern of `match` names a link, or a path through one, adds the same pattern under the
// link's target. An `except` is widened only by links that no workload could have made.
// Paths outside the workspace and the mounts are looked up in the folder `image`, if that is given;
// for a pod, all are.
// Fails where a pattern's leading folders are a chain of more links than Linux follows. For a pod
// it never fails, nor makes the policy too large, since that would leave the pod unguarded.
absl::Status ResolveLinks(Policy& policy, const Anchors& anchors, const std::string& image = "");

// Widens `match` in the same way by the links in trees that are not simply the host's folders, such
// as a kept home. `trees` has all of a sandbox's mounts, with those marked to be searched.
absl::Status ResolveLinksInTrees(Policy& policy, const Anchors& anchors,
                                 std::vector<MountedTree> trees);

}  // namespace picket

#endif  // PICKET_POLICY_COMPILE_LINKS_H_
