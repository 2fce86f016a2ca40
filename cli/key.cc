#include <string>

#include "base/files.h"
#include "cli/command.h"

namespace picket {

int KeyCommand(const Invocation& invocation) {
  const absl::Status parsed =
      Options("key",
              "Print the node's public key, which `verify --key` takes on any other machine.")
          .Parse(invocation);
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);
  const StateFolder& state = invocation.caller.state;
  const absl::StatusOr<std::string> key = ReadFile(state.public_key());
  if (!key.ok())
    return Fail(Error(key.status().message(), "; the first run makes it"), kExitFinding);
  Print(*key);
  return 0;
}

}  // namespace picket
