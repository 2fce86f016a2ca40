// Changes whom the kernel takes one thread for, for the length of a scope.
#ifndef PICKET_SANDBOX_LAUNCHER_THREAD_IDENTITY_H_
#define PICKET_SANDBOX_LAUNCHER_THREAD_IDENTITY_H_

#include <sys/types.h>

#include <optional>
#include <vector>

namespace picket {

struct Identity {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  // Whether it has root's capabilities. Without, it keeps only that of sending signals.
  bool capable = true;

  static Identity OfThread();
  bool operator==(const Identity&) const = default;
};

// Does nothing in a process that was never root. Ends the process if the kernel refuses, since
// whatever followed would have the wrong rights.
void SwitchIdentity(const Identity& identity);

// The base of the scopes in user_rights.h and acting_user.h. Threads and children that start inside
// one keep its identity.
class IdentityScope {
 public:
  IdentityScope(const IdentityScope&) = delete;
  ~IdentityScope();

 protected:
  // Does nothing without an identity.
  explicit IdentityScope(const std::optional<Identity>& identity);

 private:
  std::optional<Identity> previous_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_THREAD_IDENTITY_H_
