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
  // A new one, with its loopback up.
  static absl::StatusOr<NetworkNamespace> Create();

  // Runs `work` in it, on this thread.
  absl::Status Visit(const std::function<absl::Status()>& work) const;
  // For a child, which stays.
  absl::Status Enter() const;
  // With no address but 127.0.0.1 and ::1, getaddrinfo can take a family for absent, and not ask.
  absl::Status AddAliases() const;

 private:
  Fd own_;
  Fd sandbox_;
};

// In the current namespace.
absl::Status RaiseInterface(const std::string& name);

}  // namespace picket

#endif  // PICKET_GATEWAY_HOST_NAMESPACE_H_
