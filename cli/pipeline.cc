#include <string>
#include <vector>

#include "base/text.h"
#include "cli/command.h"
#include "sandbox-launcher/pipeline/runner.h"
#include "sandbox-launcher/service/client.h"

namespace picket {

int PipelineCommand(const Invocation& invocation) {
  std::string file;
  std::string resolver;
  std::vector<std::string> added_hosts;
  PipelineOptions options;
  bool json = false;
  absl::Status parsed =
      Options("pipeline",
              "Run steps, each in its own sandbox. Each writes to $PICKET_OUT, and reads "
              "$PICKET_IN/STEP.")
          .Flag("--resume", options.resume, "Keep the results of the steps that finished last time")
          .Repeated("--add-host", added_hosts, "NAME:IP", "Resolve an allowed name to this address")
          .Value("--resolver", resolver, "IP[:PORT]", "Default: the host's")
          .Flag("--allow-emulation", options.allows_emulation,
                "Run a microVM without KVM, which is no security boundary")
          .Flag("-q,--quiet", options.quiet, "Show no progress")
          .Flag("--json", json,
                "One JSON object for each step; the steps' own output goes to stderr")
          .Argument("FILE", file, "Its folder is the workspace")
          .Parse(invocation);
  for (const std::string& host : added_hosts)
    parsed.Update(options.network.AddHost({host, {std::make_shared<std::string>("--add-host")}}));
  if (!resolver.empty())
    parsed.Update(
        options.network.SetResolver({resolver, {std::make_shared<std::string>("--resolver")}}));
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);
  options.output_to_stderr = json;
  const absl::StatusOr<Pipeline> pipeline = LoadPipeline(file);
  if (!pipeline.ok()) return Fail(pipeline.status(), kExitFinding);
  if (NeedsElevation(invocation)) {
    const absl::StatusOr<int> elevated = RunElevated(invocation.caller, invocation.arguments);
    return elevated.ok() ? *elevated : Fail(elevated.status(), kExitFinding);
  }
  const absl::StatusOr<std::vector<Json>> rows = RunPipeline(*pipeline, invocation.caller, options);
  if (!rows.ok()) return Fail(rows.status(), kExitFinding);
  int status = 0;
  for (const Json& row : *rows) {
    const std::string step = TextOf(row, "step");
    if (json) Print(ToLine(row) + "\n");
    if (row.contains("why"))
      status = Fail(Error("step ", step, " ", TextOf(row, "state"), ": ", TextOf(row, "why")),
                    kExitFinding);
    if (!options.quiet && NumberOf(FieldOf(row, "output"), "files") > 0)
      Say(absl::StrCat("the output of ", step, " is in ", TextOf(row, "folder")));
  }
  return status;
}

}  // namespace picket
