#include <string>

#include "agent/api/client.h"
#include "audit/trail/trusted_keys.h"
#include "base/files.h"
#include "cli/command.h"

namespace picket {

namespace {

absl::Status RotateKey(const StateFolder& state) {
  if (geteuid() != 0) return Error("that needs root; run: sudo picket key --rotate");
  ASSIGN_OR_RETURN(const std::string before, ReadFile(state.public_key()));
  {
    ASSIGN_OR_RETURN(AgentClient agent, AgentClient::ConnectOrStart(state));
    RETURN_IF_ERROR(agent.Call(RotateKeyRequest{}).status());
  }
  // An agent answers once it has moved every open trail to the new key.
  for (const absl::Time deadline = absl::Now() + absl::Minutes(1); absl::Now() < deadline;
       absl::SleepFor(absl::Milliseconds(20))) {
    if (ReadFile(state.public_key()).value_or(before) != before && AgentClient::Connect(state).ok())
      return absl::OkStatus();
  }
  return Error("the key is retired, but no agent has made the next; see the agent's log");
}

}  // namespace

int KeyCommand(const Invocation& invocation) {
  bool all = false;
  bool rotate = false;
  const absl::Status parsed =
      Options("key",
              "Print the node's public key, which `verify --key` takes on any other machine.")
          .Flag("--all", all, "Also the keys that it has had")
          .Flag("--rotate", rotate, "First replace the key. Running trails go on under the new one")
          .Parse(invocation);
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);
  const StateFolder& state = invocation.caller.state;
  if (const absl::Status rotated = rotate ? RotateKey(state) : absl::OkStatus(); !rotated.ok())
    return Fail(rotated, kExitFinding);
  for (const std::string& file : all ? KeyFilesOf(state) : std::vector{state.public_key()}) {
    const absl::StatusOr<std::string> key = ReadFile(file);
    if (!key.ok())
      return Fail(Error(key.status().message(), "; the first run makes it"), kExitFinding);
    Print(*key);
  }
  return 0;
}

}  // namespace picket
