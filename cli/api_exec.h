// The `exec` of the JSON interface, and how that interface writes its events.
#ifndef PICKET_CLI_API_EXEC_H_
#define PICKET_CLI_API_EXEC_H_

#include <string>

#include "sandbox-launcher/sessions/remote_command.h"

namespace picket {

inline constexpr int kApiVersion = 1;

// Writes a line to stdout. Any thread may call it.
void EmitEvent(const std::string& event, const Json& fields = Json::object());
void EmitNotice(const from_sandbox::Notice& notice);

// Emits the command's output, and then its end. With `input`, it reads the rest of stdin. Signals
// are passed on, and the command is abandoned if nothing reads the events any more.
absl::Status EmitCommand(SessionClient& client, to_sandbox::Exec request, bool input);

}  // namespace picket

#endif  // PICKET_CLI_API_EXEC_H_
