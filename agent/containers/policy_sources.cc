#include "agent/containers/policy_sources.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <vector>

namespace picket {

absl::StatusOr<std::unique_ptr<PolicySources>> PolicySources::Open(
    const Node& node, const ContainersConfig& config, std::function<void()> on_change) {
  std::unique_ptr<PolicySources> sources(new PolicySources(node, config, std::move(on_change)));
  const auto gather = [self = sources.get()] { self->OnChange(); };
  ASSIGN_OR_RETURN(sources->folder_, PolicyFolder::Open(node, node.config, gather));
  if (config.kubernetes && config.kubernetes->resources)
    sources->resources_ = std::make_unique<PolicyWatch>(node, config, *config.kubernetes, gather);
  RETURN_IF_ERROR(sources->Gather());
  return sources;
}

void PolicySources::Reload() {
  folder_->Reload().IgnoreError();
  OnChange();
  if (resources_) resources_->Reload();
}

absl::Status PolicySources::Gather() {
  std::vector<const NamedPolicy*> all;
  for (const NamedPolicy& entry : folder_->entries()) all.push_back(&entry);
  if (resources_) std::ranges::copy(resources_->policies(), std::back_inserter(all));
  return set_.Replace(std::move(all));
}

void PolicySources::OnChange() {
  if (const absl::Status gathered = Gather(); !gathered.ok())
    spdlog::error("containers that only the new policies select will be bound late: {}",
                  std::string(gathered.message()));
  // A container that still cannot take its policies raises it again.
  metrics_.SetPolicyErrors(!folder_->is_valid());
  on_change_();
}

}  // namespace picket
