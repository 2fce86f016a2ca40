#include "agent/agent.h"

#include <unistd.h>

#include "agent/api/client.h"
#include "agent/api/output_environment.h"
#include "agent/containers/gvisor_gate.h"
#include "agent/http_client.h"
#include "base/files.h"
#include "cli/command.h"
#include "control/gvisor/trace.h"
#include "policy/compile/pod.h"

namespace picket {

int AgentCommand(const Invocation& invocation) {
  std::string metrics;
  std::string file;
  bool on_demand = false;
  bool check = false;
  bool gvisor_config = false;
  const absl::Status parsed =
      Options("agent", "Run the node agent in the foreground. Without one, `run` starts its own.")
          .Value("--metrics", metrics, "IP:PORT", "Serve Prometheus metrics at /metrics")
          .Value("--config", file, "FILE", "Default: /etc/picket/agent.yaml, if it exists")
          .Flag("--check", check, "Only say whether the configuration is valid")
          .Flag("--gvisor-config", gvisor_config,
                "Print the file for runsc's --pod-init-config, and leave")
          .Flag("--on-demand", on_demand, "")
          .Parse(invocation);
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);
  if (gvisor_config) {
    Print(
        ToLine(TraceConfig(GvisorSocketOf(invocation.caller.state), SyscallsTracedInPods(), true)) +
        "\n");
    return 0;
  }
  const auto load_config = [&]() -> absl::StatusOr<AgentConfig> {
    ASSIGN_OR_RETURN(AgentConfig config, LoadAgentConfig(invocation.caller.state, file));
    if (!metrics.empty()) config.metrics = metrics;
    RETURN_IF_ERROR(ResolveOutputs(config.outputs));
    RETURN_IF_ERROR(HttpClient::LoadFor(config));
    return config;
  };
  if (check) {
    const absl::StatusOr<AgentConfig> config = load_config();
    const absl::Status valid = config.ok() ? CheckAgentConfig(*config) : config.status();
    if (valid.ok()) Print("the configuration is valid\n");
    return valid.ok() ? 0 : Fail(valid, kExitFinding);
  }
  if (geteuid() != 0)
    return Fail(Error("the agent needs root; run: sudo picket agent"), kExitFinding);

  Fd report(on_demand ? kAgentReportFd : -1);
  const absl::Status ran =
      RunAgent(invocation.caller.state, {on_demand, load_config, [&report] { report.Close(); }});
  if (ran.ok() || (on_demand && absl::IsAlreadyExists(ran))) return 0;
  if (report.valid()) WriteAll(report.get(), ran.message()).IgnoreError();
  return Fail(ran, kExitFinding);
}

}  // namespace picket
