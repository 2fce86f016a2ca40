#include "agent/ownership.h"

#include <optional>

#include "base/text.h"

namespace picket {

namespace {

template <typename Request>
absl::Status RequireUser(const Request& request, std::optional<uid_t> owner) {
  if (!request.user || request.user == owner) return absl::OkStatus();
  return Error("you did not start ", Quoted(request.sandbox),
               " through the service, so this needs root: sudo picket ", Request::kOp);
}

}  // namespace

Ownership::Ownership(const StartRecord& start) : served_(start.service.value_or(false)) {
  if (start.caller) caller_ = start.caller->uid;
  for (const Json& rule : FieldOf(start.policy, "rules")) {
    if (FieldOf(rule, "node") == true) node_rules_.insert(TextOf(rule, "id"));
  }
}

absl::Status Ownership::Check(const KillRequest& request, const RegistryEntry& /*entry*/) const {
  return RequireUser(request, caller_);
}

absl::Status Ownership::Check(const ResumeRequest& request, const RegistryEntry& entry) const {
  RETURN_IF_ERROR(RequireUser(request, served_user()));
  const auto rule = entry.frozen.find(kFrozenByRule);
  if (!request.user || rule == entry.frozen.end() || !node_rules_.contains(rule->second))
    return absl::OkStatus();
  return Error("the node's rule ", rule->second, " froze it, so only root can resume it");
}

// A sandbox from sudo may have a policy that root chose for the user.
absl::Status Ownership::Check(const AllowRequest& request, const RegistryEntry& /*entry*/) const {
  return RequireUser(request, served_user());
}

}  // namespace picket
