// A sandbox's network namespace. Sockets made in it from outside are in no sandbox's cgroup, so the
// sensor leaves them alone.
#ifndef PICKET_GATEWAY_HOST_NAMESPACE_H_
#define PICKET_GATEWAY_HOST_NAMESPACE_H_

#include <sys/types.h>

#include <functional>
#include <string>

#include "base/fd.h"
#include "base/status.h"

namespace picket {

class NetworkNamespace {
 public:
  static absl::StatusOr<NetworkNamespace> Of(pid_t member);
  // Creates a namespace with its loopback interface up.
  static absl::StatusOr<NetworkNamespace> Create();

  // Runs `work` inside the namespace, on this thread, and then leaves it.
  absl::Status Visit(const std::function<absl::Status()>& work) const;
  // Moves this thread into the namespace for good. It is meant for a forked child.
  absl::Status Enter() const;
  // Adds more addresses to the loopback interface. With only 127.0.0.1 and ::1, getaddrinfo can
  // take a family for absent, and not ask for it.
  absl::Status AddAliases() const;

 private:
  Fd own_;
  Fd sandbox_;
};

// Brings up an interface of the current network namespace.
absl::Status RaiseInterface(const std::string& name);

}  // namespace picket

#endif  // PICKET_GATEWAY_HOST_NAMESPACE_H_
