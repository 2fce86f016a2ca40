#include "sandbox-launcher/doctor.h"

#include "agent/api/config.h"
#include "agent/http_client.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/command.h"

namespace picket {

int DoctorCommand(const Invocation& invocation) {
  bool json = false;
  const absl::Status parsed =
      Options("doctor", "Show what this host can enforce, and the fix for each gap.")
          .Flag("--json", json, "One JSON object a line")
          .Parse(invocation);
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);
  int status = 0;
  std::vector<std::vector<std::string>> rows;
  std::vector<Finding> findings = ExamineHost(invocation.caller);
  if (const absl::StatusOr<AgentConfig> config = LoadAgentConfig(invocation.caller.state, "");
      config.ok()) {
    if (const absl::Status loaded = HttpClient::LoadFor(*config); !loaded.ok())
      findings.push_back({"libcurl", false, std::string(loaded.message())});
  }
  for (const Finding& finding : findings) {
    if (!finding.ok && !finding.optional) status = kExitFinding;
    if (json)
      Print(ToLine({{"check", finding.name}, {"ok", finding.ok}, {"detail", finding.detail}}) +
            "\n");
    rows.push_back({finding.ok         ? "ok"
                    : finding.optional ? "-"
                                       : "GAP",
                    finding.name, Printable(finding.detail)});
  }
  if (!json) Print(Table(rows));
  return status;
}

}  // namespace picket
