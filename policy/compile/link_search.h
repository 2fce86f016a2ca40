// Finds the links that a rule's path patterns match, at any depth.
#ifndef PICKET_POLICY_COMPILE_LINK_SEARCH_H_
#define PICKET_POLICY_COMPILE_LINK_SEARCH_H_

#include <vector>

#include "base/status.h"
#include "policy/compile/file_trees.h"
#include "policy/model.h"

namespace picket {

// A pattern to be added to a condition of a rule.
struct AddedPattern {
  AnyOf* values = nullptr;
  Value value;
};

// Searches the trees that are marked for it. Returns the patterns that the policy's `match`
// conditions need in order to cover the files behind those links too. In a pod it gives up after a
// bounded amount of work, since the agent waits for it.
std::vector<AddedPattern> SearchForLinks(Policy& policy, const Anchors& anchors, FileTrees& files);

}  // namespace picket

#endif  // PICKET_POLICY_COMPILE_LINK_SEARCH_H_
