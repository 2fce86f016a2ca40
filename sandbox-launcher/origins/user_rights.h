// Keeps root from reading more than a user could.
#ifndef PICKET_SANDBOX_LAUNCHER_ORIGINS_USER_RIGHTS_H_
#define PICKET_SANDBOX_LAUNCHER_ORIGINS_USER_RIGHTS_H_

#include <sys/types.h>

#include <vector>

namespace picket {

struct FileUser {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
};

// While one exists, this thread opens files with the user's rights alone.
class UserRights {
 public:
  explicit UserRights(const FileUser& user);
  UserRights(const UserRights&) = delete;
  UserRights& operator=(const UserRights&) = delete;
  ~UserRights();

 private:
  FileUser previous_;
  int parent_death_ = 0;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_ORIGINS_USER_RIGHTS_H_
