// Gives a running sandbox a published port, a port of the host's, or one more folder.
#ifndef PICKET_SANDBOX_LAUNCHER_SUPERVISOR_WIDENER_H_
#define PICKET_SANDBOX_LAUNCHER_SUPERVISOR_WIDENER_H_

#include <string>

#include "control/sandbox_controller.h"
#include "sandbox-launcher/network/network.h"
#include "sandbox-launcher/tiers/tier.h"

namespace picket {

class Widener {
 public:
  struct Parts {
    const Caller& caller;
    Policy& policy;
    const MountPlan& mount_plan;
    const Tier& tier;
    pk_sandbox& sensor;
    Network& network;
    SandboxController& controller;
    Reporter& reporter;
  };

  explicit Widener(Parts parts) : parts_(parts) {}

  absl::Status Widen(const Widening& widening, const std::string& by);

 private:
  // Each returns what was added, in words.
  absl::StatusOr<std::string> Publish(const std::string& port, const std::string& by);
  absl::StatusOr<std::string> AddHostPort(const std::string& port, const std::string& by);
  absl::StatusOr<std::string> Mount(const std::string& path, const std::string& by);

  Parts parts_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SUPERVISOR_WIDENER_H_
