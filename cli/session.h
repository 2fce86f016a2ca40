// What the commands that speak to a running sandbox share.
#ifndef PICKET_CLI_SESSION_H_
#define PICKET_CLI_SESSION_H_

#include <string>

#include "cli/command.h"
#include "sandbox-launcher/sessions/session_client.h"

namespace picket {

// `id` may be `last`.
inline absl::StatusOr<SessionClient> ConnectToSandbox(const Caller& caller, const std::string& id) {
  ASSIGN_OR_RETURN(const std::string sandbox, ResolveSandbox(caller, id));
  return SessionClient::Connect(caller, sandbox);
}

// What to add to a policy so that it has this entry of egress.
inline std::string PolicyLineFor(const std::string& entry) {
  return absl::StrCat("egress: [", ToLine(entry), "]");
}

}  // namespace picket

#endif  // PICKET_CLI_SESSION_H_
