// Whom the node lets use the service.
#ifndef PICKET_AGENT_API_ADMISSION_H_
#define PICKET_AGENT_API_ADMISSION_H_

#include <cstdint>
#include <set>
#include <vector>

#include "agent/api/service.h"
#include "policy/model.h"
#include "policy/parse/yaml.h"

namespace picket {

// The configuration's `admit`. An entry is a name or a number.
struct AdmitConfig {
  std::vector<Value> users;
  std::vector<Value> groups;
  int64_t sandboxes = 100;  // that each user may run at once

  bool admits_anyone() const { return !users.empty() || !groups.empty(); }
};
absl::StatusOr<AdmitConfig> ParseAdmit(const Yaml& node);

// Its names are looked up once, since a directory server must not hold the agent up.
class Admission {
 public:
  explicit Admission(const AdmitConfig& config);

  bool Admits(const SocketPeer& peer) const;
  // Names the first entry that the host does not know.
  const absl::Status& status() const { return status_; }

 private:
  std::set<uid_t> users_;
  std::set<gid_t> groups_;
  absl::Status status_;
};

}  // namespace picket

#endif  // PICKET_AGENT_API_ADMISSION_H_
