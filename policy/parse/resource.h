// What a policy may be as a Kubernetes resource. A namespace's owner is not trusted by the node, so
// such a policy reaches only that namespace's pods.
#ifndef PICKET_POLICY_PARSE_RESOURCE_H_
#define PICKET_POLICY_PARSE_RESOURCE_H_

#include <string>

#include "base/status.h"
#include "policy/model.h"
#include "policy/parse/yaml.h"

namespace picket {

struct PolicyResource {
  static bool Is(const Yaml& root) { return root.Find("apiVersion") != nullptr; }
  // From a manifest, as kubectl takes it.
  static absl::StatusOr<PolicyResource> Parse(const Yaml& root);

  // Returns `spec` as a policy's file would have it.
  absl::StatusOr<Yaml> AsPolicy() const;
  // Limits the policy that was loaded from it to its namespace, or fails where it asks for more.
  absl::Status Confine(Policy& policy) const;

  const Yaml& spec;
  std::string space;  // empty for one of the cluster's
};

}  // namespace picket

#endif  // PICKET_POLICY_PARSE_RESOURCE_H_
