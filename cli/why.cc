#include "audit/analysis/why.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include <string>
#include <vector>

#include "audit/analysis/failures.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/trail_warnings.h"
#include "policy/parse/yaml_writer.h"
#include "sandbox-launcher/mounts/past_mounts.h"

namespace picket {

namespace {

void PrintDenial(const Denial& denial) {
  Print(absl::StrCat(denial.action, "\n  verdict: ", denial.verdict, " (record ", denial.seq,
                     denial.count > 1 ? absl::StrCat(", ", denial.count, " times") : "", ")\n"));
  for (const std::string& reason : denial.reasons) Print(absl::StrCat("  because: ", reason, "\n"));
  if (!denial.asked.empty()) Print(absl::StrCat("  tool call: ", denial.asked, "\n"));
  if (!denial.chain.empty())
    Print(absl::StrCat("  through: ", absl::StrJoin(denial.chain, "\n        -> "), "\n"));
  if (!denial.change.empty())
    Print(absl::StrCat(
        "  to allow just this, add a --policy file with:\n    ",
        absl::StrReplaceAll(absl::StripSuffix(ToYaml(denial.change), "\n"), {{"\n", "\n    "}}),
        "\n"));
  Print("\n");
}

}  // namespace

int WhyCommand(const Invocation& invocation) {
  bool json = false;
  bool with_failures = false;
  const auto trails = ParseWithTrails(
      Options("why", "Explain each denial, and what failed for want of a mount, a port or trust.")
          .Flag("--json", json, "One JSON object for each denial, with the policy in `change`")
          .Flag("--failures", with_failures, "With --json, also list what failed without a denial"),
      invocation);
  if (!trails.ok()) return Fail(trails.status(), kExitMisuse);
  int status = 0;
  for (const std::string& trail : *trails) {
    TrailCheck check;
    absl::StatusOr<std::vector<Denial>> denials = ExplainDenials(trail, check);
    if (!denials.ok()) {
      status = Fail(denials.status(), kExitFinding);
      continue;
    }
    WarnAboutTrail(invocation.caller.state, trail, check.result());
    if (PastMounts host(invocation.caller); !json || with_failures)
      std::ranges::move(ExplainFailures(trail, host).value_or(std::vector<Denial>()),
                        std::back_inserter(*denials));
    if (!json && trails->size() > 1) Print(absl::StrCat("== ", Printable(NameOf(trail)), "\n"));
    if (!json && denials->empty()) Print("Nothing was denied.\n");
    for (const Denial& denial : *denials) {
      if (json) {
        Print(ToLine({{"trail", trail},
                      {"seq", denial.seq},
                      {"count", denial.count},
                      {"action", denial.action},
                      {"verdict", denial.verdict},
                      {"reasons", denial.reasons},
                      {"chain", denial.chain},
                      {"tool_call", denial.tool_call.empty() ? Json() : Json(denial.tool_call)},
                      {"change", denial.change}}) +
              "\n");
      } else {
        PrintDenial(denial);
      }
    }
  }
  return status;
}

}  // namespace picket
