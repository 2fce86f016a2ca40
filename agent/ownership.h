// What a user who comes through the service may do to a running sandbox.
#ifndef PICKET_AGENT_OWNERSHIP_H_
#define PICKET_AGENT_OWNERSHIP_H_

#include <optional>
#include <set>
#include <string>

#include "agent/api/messages.h"
#include "agent/api/sandbox_registry.h"

namespace picket {

class Ownership {
 public:
  Ownership() = default;
  explicit Ownership(const StartRecord& start);

  // The user who started it through the service, if one did.
  std::optional<uid_t> served_user() const { return served_ ? caller_ : std::nullopt; }

  // Each fails unless root asks, or someone who may.
  absl::Status Check(const KillRequest& request, const RegistryEntry& entry) const;
  absl::Status Check(const ResumeRequest& request, const RegistryEntry& entry) const;
  absl::Status Check(const AllowRequest& request, const RegistryEntry& entry) const;

 private:
  std::optional<uid_t> caller_;
  bool served_ = false;
  std::set<std::string> node_rules_;
};

}  // namespace picket

#endif  // PICKET_AGENT_OWNERSHIP_H_
