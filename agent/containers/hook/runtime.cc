#include "agent/containers/hook/runtime.h"

#include <sys/socket.h>

#include <algorithm>

#include "absl/strings/strip.h"
#include "agent/api/messages.h"
#include "agent/containers/ask_agent.h"
#include "agent/containers/bundle.h"
#include "base/channel.h"
#include "base/child.h"
#include "base/files.h"

namespace picket {

namespace {

absl::Status AddHook(const StateFolder& state, const std::string& bundle) {
  ASSIGN_OR_RETURN(Json config, ReadBundle(bundle));
  const Json hook = {{"path", RealPath("/proc/self/exe").value_or("")},
                     {"env", Json::array({"PICKET_STATE_DIR=" + state.path()})}};
  Json& hooks = config["hooks"]["createRuntime"];
  if (std::ranges::count(hooks, hook) > 0) return absl::OkStatus();
  hooks.push_back(hook);
  return ReplaceFile(bundle + "/config.json", config.dump(), 0600);
}

// Docker 28 connects a container's networks, and writes its resolv.conf, between `create` and
// `start`. Without an answer the container still starts, since it is guarded already.
void AnnounceStart(const StateFolder& state, const std::string& id) {
  AskAgent(state, ContainerStartRequest{id}, absl::Seconds(20)).IgnoreError();
}

}  // namespace

absl::Status ExecRuntime(const StateFolder& state, const std::vector<std::string>& command) {
  // The first of these is the verb; what follows `exec` is the container's own command.
  const auto verb = std::ranges::find_if(command, [](const std::string& word) {
    return word == "create" || word == "run" || word == "start" || word == "exec";
  });
  if (verb != command.end() && *verb == "start")
    AnnounceStart(state, command.back());
  else if (verb != command.end() && *verb != "exec")
    RETURN_IF_ERROR(AddHook(state, BundleOf(command)));
  return Exec(FindSystemProgram(command[0]).value_or(command[0]), command, OwnEnvironment());
}

}  // namespace picket
