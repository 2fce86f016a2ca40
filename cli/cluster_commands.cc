#include "cli/cluster_commands.h"

#include <cstdio>

#include "agent/containers/kubernetes/policy_status.h"
#include "agent/containers/nri/plugin.h"
#include "agent/containers/nri/plugin_process.h"
#include "cli/command.h"
#include "sandbox-launcher/pipeline/kubernetes/volume_command.h"

namespace picket {

namespace {

absl::Status StartNriPlugin(const std::string& socket) {
  const StateFolder state = StateFolder::FromEnvironment();
  RETURN_IF_ERROR(state.Prepare());
  const NriPluginProcess plugin(state, "");
  RETURN_IF_ERROR(plugin.Start(socket).status());
  return plugin.IsRegistered() ? absl::OkStatus()
                               : Error("no runtime takes NRI plugins at ", socket);
}

}  // namespace

std::optional<int> RunClusterCommand(const std::vector<std::string>& arguments) {
  const std::string& name = arguments[0];
  const std::vector<std::string> words(arguments.begin() + 1, arguments.end());
  if (name == kNriPluginCommand && words.size() == 2) RunNriPlugin(StateFolder(words[0]), words[1]);
  if (name == kPolicyStatusCommand && !words.empty())
    RunPolicyStatus({KubernetesOfPod(), words[0], {words.begin() + 1, words.end()}});
  if (name != kVolumeCommand && (name != kStartNriCommand || words.size() != 1))
    return std::nullopt;
  absl::Status done = name == kVolumeCommand ? RunVolumeCommand(words) : StartNriPlugin(words[0]);
  done.Update(Check(std::fflush(stdout), "cannot write the output"));
  return done.ok() ? 0 : Fail(done, kExitFinding);
}

}  // namespace picket
