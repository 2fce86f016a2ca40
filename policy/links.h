// The kernel reports paths with their links resolved, so patterns must name those paths too.
#ifndef PICKET_POLICY_LINKS_H_
#define PICKET_POLICY_LINKS_H_

#include "base/status.h"
#include "policy/model.h"

namespace picket {

// Beside each pattern whose leading folders or file are a link on this host, adds the same
// pattern under the link's target.
// Paths outside the workspace are looked up in the folder `image`, if that is given.
absl::Status ResolveLinks(Policy& policy, const Anchors& anchors, const std::string& image = "");

}  // namespace picket

#endif  // PICKET_POLICY_LINKS_H_
