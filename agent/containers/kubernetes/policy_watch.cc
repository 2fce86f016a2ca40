#include "agent/containers/kubernetes/policy_watch.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "policy/describe.h"

namespace picket {

namespace {

std::string KeptResources(const StateFolder& state, size_t kind) {
  return absl::StrCat(state.path(), "/", kPolicyResources.at(kind), ".kept");
}

}  // namespace

PolicyWatch::PolicyWatch(const Node& node, const ContainersConfig& config,
                         const KubernetesConfig& kubernetes, std::function<void()> on_change)
    : node_(node), on_change_(std::move(on_change)) {
  for (size_t kind = 0; kind < kPolicyResources.size(); ++kind) {
    PolicyObjects& objects =
        objects_.emplace_back(kind, config.exempt, ToLine(Describe(node.config.policy)));
    if (const Json kept = Json::parse(
            ReadFile(KeptResources(node.state, kind), 1 << 30).value_or(""), nullptr, false);
        kept.is_array())
      objects.ReplaceAll(kept);
    objects.Load(node.sensor.objects().hooks());
    const auto on_list = [this, kind](const Json& items) {
      objects_[kind].ReplaceAll(items);
      Load(kind);
    };
    const auto on_event = [this, kind](const Json& object, bool is_deleted) {
      is_deleted ? objects_[kind].Erase(object) : objects_[kind].Put(object);
      Load(kind);
    };
    watches_.emplace_back(node.loop, kubernetes,
                          ResourceWatch::Spec{PathOfResource(kind) + "?pretty=false",
                                              kPolicyResources.at(kind), on_list, on_event});
  }
}

bool PolicyWatch::has_listed() const {
  return std::ranges::all_of(watches_, &ResourceWatch::has_listed);
}

std::vector<const NamedPolicy*> PolicyWatch::policies() const {
  std::vector<const NamedPolicy*> valid;
  for (const PolicyObjects& objects : objects_) {
    for (const auto& [uid, entry] : objects.entries()) {
      if (const std::optional<NamedPolicy>& policy = entry.policy) valid.push_back(&*policy);
    }
  }
  return valid;
}

void PolicyWatch::Reload() {
  for (size_t kind = 0; kind < objects_.size(); ++kind) Load(kind, true);
}

void PolicyWatch::Load(size_t kind, bool anew) {
  std::map<std::string, absl::Status> before;
  for (const auto& [uid, entry] : objects_[kind].entries()) before[uid] = entry.status;
  const bool changed = objects_[kind].Load(node_.sensor.objects().hooks(), anew);
  Json kept = Json::array();
  for (const auto& [uid, entry] : objects_[kind].entries()) {
    if (!entry.status.ok() && entry.status != before[uid])
      spdlog::error("{} {}/{} is invalid, so its last valid version stays: {}",
                    kPolicyResources.at(kind), MetadataOf(entry.object, "namespace"),
                    MetadataOf(entry.object, "name"), Printable(entry.status.message()));
    if (changed && entry.policy) kept.push_back(entry.valid);
  }
  if (!changed) return;
  if (const absl::Status saved = ReplaceFile(KeptResources(node_.state, kind), kept.dump(), 0600);
      !saved.ok())
    spdlog::error("{}", std::string(saved.message()));
  on_change_();
}

}  // namespace picket
