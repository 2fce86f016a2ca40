#include "agent/agent.h"

#include <unistd.h>

#include "agent/api/client.h"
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
  bool gvisor_config = false;
  const absl::Status parsed =
      Options("agent", "Run the node agent in the foreground. Without one, `run` starts its own.")
          .Value("--metrics", metrics, "IP:PORT", "Serve Prometheus metrics at /metrics")
          .Value("--config", file, "FILE", "Default: /etc/picket/agent.yaml, if it exists")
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
  if (geteuid() != 0)
    return Fail(Error("the agent needs root; run: sudo picket agent"), kExitFinding);

  Fd report(on_demand ? kAgentReportFd : -1);
  absl::StatusOr<AgentConfig> config = LoadAgentConfig(invocation.caller.state, file);
  if (config.ok() && !metrics.empty()) config->metrics = metrics;
  absl::Status ran = config.ok() ? HttpClient::LoadFor(*config) : config.status();
  if (ran.ok())
    ran = RunAgent(invocation.caller.state, *config, on_demand, [&report] { report.Close(); });
  if (ran.ok() || (on_demand && absl::IsAlreadyExists(ran))) return 0;
  if (report.valid()) WriteAll(report.get(), ran.message()).IgnoreError();
  return Fail(ran, kExitFinding);
}

}  // namespace picket
