// The policies that an API server lists, bounded in size and number.
#ifndef PICKET_AGENT_CONTAINERS_KUBERNETES_POLICY_RESOURCE_H_
#define PICKET_AGENT_CONTAINERS_KUBERNETES_POLICY_RESOURCE_H_

#include <array>
#include <map>
#include <string>

#include "agent/containers/named_policy.h"

namespace picket {

// The cluster's own come first.
inline constexpr std::array kPolicyResources = {"clusterpicketpolicies", "picketpolicies",
                                                "picketsteps"};
inline constexpr size_t kStepResource = 2;

// The API server's path for a kind or, with a name, for one object.
std::string PathOfResource(size_t kind, const std::string& space = "",
                           const std::string& name = "");

std::string MetadataOf(const Json& object, const char* key);

// All the objects of one kind.
class PolicyObjects {
 public:
  struct Entry {
    Json object;
    absl::Status status;                // of that object
    Json valid;                         // its last valid version, or null
    std::optional<NamedPolicy> policy;  // of that version
    int64_t judged = -1;                // the generation that `status` is of
  };

  // `salt` is part of each policy's hash.
  PolicyObjects(size_t kind, std::vector<std::string> exempt, std::string salt)
      : kind_(kind), exempt_(std::move(exempt)), salt_(std::move(salt)) {}

  void Put(Json object);
  void Erase(const Json& object);
  void ReplaceAll(const Json& objects);
  // Judges what has changed, or with `anew` everything. Returns whether any policy has.
  bool Load(HookSet hooks, bool anew = false);

  // By their UIDs.
  const std::map<std::string, Entry>& entries() const { return entries_; }

 private:
  absl::StatusOr<NamedPolicy> LoadOne(const Json& object, HookSet hooks) const;

  size_t kind_;
  std::vector<std::string> exempt_;
  std::string salt_;
  std::map<std::string, Entry> entries_;
  bool has_lost_one_ = false;
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_KUBERNETES_POLICY_RESOURCE_H_
