// Runs one command in a running sandbox, from the owner's side.
#ifndef PICKET_SANDBOX_LAUNCHER_SESSIONS_REMOTE_COMMAND_H_
#define PICKET_SANDBOX_LAUNCHER_SESSIONS_REMOTE_COMMAND_H_

#include <array>
#include <functional>

#include "sandbox-launcher/sessions/session_client.h"

namespace picket {

using OnNotice = std::function<void(const from_sandbox::Notice&)>;

// With this process's own stdio and terminal, and its signals passed on. Returns once all output
// has been written. Notices go to stderr, unless it is `quiet`.
absl::StatusOr<from_sandbox::Exited> RunWithOwnStdio(SessionClient& client,
                                                     to_sandbox::Exec request, bool quiet);

// Sends the request with three new pipes. Returns their other ends, in the order of stdin, stdout
// and stderr. Without `input`, the first is invalid and the command reads the null device.
absl::StatusOr<std::array<Fd, 3>> StartWithPipes(SessionClient& client, to_sandbox::Exec request,
                                                 bool input);

// For such a command. Its output must be read meanwhile.
absl::StatusOr<from_sandbox::Exited> AwaitExit(SessionClient& client, const OnNotice& on_notice);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SESSIONS_REMOTE_COMMAND_H_
