#include "sandbox-launcher/tiers/tier.h"

#include <fcntl.h>

#include <array>

#include "absl/strings/cord.h"
#include "base/files.h"
#include "policy/compile/egress_rules.h"

namespace picket {

std::vector<Rule> Tier::SensorRules(const Policy& policy) const { return RulesInForce(policy); }

absl::Status Tier::Locate(pid_t init, const Cgroup& cgroup) {
  init_ = init;
  RETURN_IF_ERROR(cgroup.CheckMember(init));
  ASSIGN_OR_RETURN(network_, NetworkNamespace::Of(init));
  return network_.AddAliases();
}

absl::StatusOr<Fd> Tier::OpenRoot() const {
  return Open(absl::StrCat("/proc/", init_, "/root"), O_PATH);
}

absl::StatusOr<std::optional<MountedRoot>> Tier::FindFences(const Cgroup& cgroup) const {
  if (init_ != 0) return MountedRoot::Of(init_);
  // Of a runtime's processes, only its file server has the sandbox's root.
  for (const pid_t member : cgroup.Members()) {
    if (absl::StatusOr<MountedRoot> root = MountedRoot::Of(member, kJail); root.ok()) return root;
  }
  return Error("cannot find the runtime's file server");
}

std::unique_ptr<Tier> MakeTier(TierName name) {
  constexpr std::array kMakers = {MakeProcessTier, MakeContainerTier, MakeGvisorTier,
                                  MakeMicrovmTier, MakeWasmTier};
  return kMakers.at(static_cast<size_t>(name))();
}

absl::Status WithExitStatus(absl::Status error, int status) {
  error.SetPayload("status", absl::Cord(absl::string_view(absl::StrCat(status))));
  return error;
}

std::optional<int> ExitStatusOf(const absl::Status& error) {
  const auto payload = error.GetPayload("status");
  return payload ? std::optional(std::stoi(std::string(*payload))) : std::nullopt;
}

}  // namespace picket
