#include "sandbox-launcher/doctor.h"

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
  for (const Finding& finding : ExamineHost(invocation.caller)) {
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
