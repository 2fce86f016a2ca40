// Keeps root from reaching more files than a user could.
#ifndef PICKET_SANDBOX_LAUNCHER_USER_RIGHTS_H_
#define PICKET_SANDBOX_LAUNCHER_USER_RIGHTS_H_

#include <linux/capability.h>
#include <sys/types.h>

#include <array>
#include <vector>

#include "base/status.h"

namespace picket {

// While one exists, this thread reaches only the files that the user could, and owns what it makes
// as that user.
class UserRights {
 public:
  // `user` is a Caller, or a MountPlan for the workload.
  explicit UserRights(const auto& user) : UserRights(user.uid, user.gid, user.groups) {}
  UserRights(const UserRights&) = delete;
  ~UserRights();

 private:
  UserRights(uid_t uid, gid_t gid, const std::vector<gid_t>& groups);

  bool lowered_ = false;
  uid_t uid_ = 0;
  gid_t gid_ = 0;
  std::vector<gid_t> groups_;
  std::array<__user_cap_data_struct, 2> capabilities_{};
  int parent_death_ = 0;
};

// For a child process: gives up root for good, also where a UserRights has set it aside. Does
// nothing for root itself, or without root.
absl::Status BecomeUser(uid_t uid, gid_t gid, const std::vector<gid_t>& groups);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_USER_RIGHTS_H_
