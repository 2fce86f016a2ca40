// The flags of `run` and `create`, and the launch that they ask for.
#ifndef PICKET_CLI_RUN_FLAGS_H_
#define PICKET_CLI_RUN_FLAGS_H_

#include <map>
#include <string>
#include <vector>

#include "cli/command.h"
#include "sandbox-launcher/launch.h"

namespace picket {

struct RunFlags {
  std::vector<std::string> policies, mounts, env, labels, command;
  std::vector<std::string> allowed, added_hosts, published, host_ports;
  std::string resolver;
  std::string tier, threat, image, name, workspace, workspace_mode, mode, audit, result;
  std::string ask_timeout, owner;
  std::map<std::string, std::string> limits;
  bool keep = false, ssh_agent = false, undo = false, no_undo = false;
  bool quiet = false, root = false, disks = false, allow_emulation = false;
  bool detach = false, ask = false, fail_on_violation = false;
};

// `create` takes no command, and always detaches.
absl::Status ParseRunFlags(const Invocation& invocation, bool creates, RunFlags& flags);

absl::StatusOr<LaunchRequest> RequestOf(const RunFlags& flags, const Caller& caller);

// A flag's value, whose errors name the flag.
Value FromFlag(const std::string& flag, const std::string& text);

}  // namespace picket

#endif  // PICKET_CLI_RUN_FLAGS_H_
