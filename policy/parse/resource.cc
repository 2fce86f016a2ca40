#include "policy/parse/resource.h"

#include <memory>

#include "base/text.h"
#include "policy/kubernetes_names.h"

namespace picket {

absl::StatusOr<PolicyResource> PolicyResource::Parse(const Yaml& root) {
  RETURN_IF_ERROR(
      root.ExpectKeys("a resource", {"apiVersion", "kind", "metadata", "spec", "status"}));
  if (const Yaml* version = root.Find("apiVersion"); version->text != kResourceApiVersion)
    return version->where.Error("unknown apiVersion ", Quoted(version->text), "; a policy's is ",
                                kResourceApiVersion);
  const Yaml* kind = root.Find("kind");
  const Yaml* spec = root.Find("spec");
  if (kind == nullptr || spec == nullptr) return root.where.Error("a resource needs kind and spec");
  if (kind->text == "ClusterPicketPolicy") return PolicyResource{*spec};
  if (kind->text != "PicketPolicy")
    return kind->where.Error("unknown kind ", Quoted(kind->text),
                             "; a policy's is PicketPolicy or ClusterPicketPolicy");
  const Yaml* metadata = root.Find("metadata");
  const Yaml* space = metadata != nullptr ? metadata->Find("namespace") : nullptr;
  if (space == nullptr) return PolicyResource{*spec, "default"};
  ASSIGN_OR_RETURN(const std::string name, space->Text("namespace"));
  return PolicyResource{*spec, name};
}

absl::StatusOr<Yaml> PolicyResource::AsPolicy() const {
  if (!spec.is_map()) return spec.where.Error("spec must be a map");
  for (const char* key : {"sandbox", "secrets"}) {
    if (const Yaml* given = spec.Find(key))
      return given->where.Error("it is only for sandboxes that `picket run` starts, not for a pod");
  }
  if (spec.Find("select") != nullptr) return spec;
  if (space.empty()) return spec.where.Error("it has no select; for every pod, write select: {}");
  Yaml whole = spec;
  whole.entries.emplace_back(std::make_shared<Yaml>(Yaml{Yaml::Type::kText, spec.where, "select"}),
                             std::make_shared<Yaml>(Yaml{Yaml::Type::kMap, spec.where}));
  return whole;
}

absl::Status PolicyResource::Confine(Policy& policy) const {
  if (space.empty()) return absl::OkStatus();
  Selector selector = policy.select.value_or(Selector());
  if (!selector.namespaces.empty() && selector.namespaces != std::vector{space})
    return spec.Find("select")->where.Error("a policy of the namespace ", Quoted(space),
                                            " is only for its own pods");
  if (const Yaml* trail = spec.Find("trail"); policy.trail_detail == TrailDetail::kLean)
    return (trail != nullptr ? *trail : spec)
        .where.Error("a namespace's policy cannot make trails leaner");
  selector.namespaces = {space};
  policy.select = selector;
  return absl::OkStatus();
}

}  // namespace picket
