// Lets the supervisor look at files with no more rights than its caller has.
#ifndef PICKET_SANDBOX_LAUNCHER_CALLER_RIGHTS_H_
#define PICKET_SANDBOX_LAUNCHER_CALLER_RIGHTS_H_

#include <linux/capability.h>
#include <sys/types.h>

#include <array>
#include <vector>

#include "sandbox-launcher/caller.h"

namespace picket {

// While one exists, this thread reaches only the files that the caller could.
class CallerRights {
 public:
  explicit CallerRights(const Caller& caller);
  CallerRights(const CallerRights&) = delete;
  ~CallerRights();

 private:
  bool lowered_ = false;
  uid_t uid_ = 0;
  gid_t gid_ = 0;
  std::vector<gid_t> groups_;
  std::array<__user_cap_data_struct, 2> capabilities_{};
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_CALLER_RIGHTS_H_
