#include <absl/strings/str_split.h>

#include <string>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "cli/command.h"
#include "sandbox-launcher/pipeline/kubernetes/job_executor.h"
#include "sandbox-launcher/pipeline/local_executor.h"
#include "sandbox-launcher/pipeline/runner.h"
#include "sandbox-launcher/service/client.h"

namespace picket {

namespace {

struct PipelineFlags {
  std::string file;
  PipelineOptions options;
  bool json = false;
  std::optional<JobOptions> jobs;
};

absl::Status ParseRuntimeClasses(const std::vector<std::string>& given, JobOptions& jobs) {
  for (const std::string& text : given) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits('=', 1));
    if (!MatchesAny(parts.first, {"process", "container", "gvisor"}) || parts.second.empty())
      return Error("--runtime-class takes TIER=NAME, for the tier process, container or gvisor");
    jobs.runtime_classes[parts.first] = parts.second;
  }
  return absl::OkStatus();
}

absl::StatusOr<PipelineFlags> ParsePipelineFlags(const Invocation& invocation) {
  PipelineFlags flags;
  PipelineOptions& options = flags.options;
  JobOptions jobs;
  bool kubernetes = false;
  std::string resolver;
  std::vector<std::string> added_hosts;
  std::vector<std::string> classes;
  RETURN_IF_ERROR(
      Options("pipeline",
              "Run steps, each in its own sandbox. Each writes to $PICKET_OUT, and reads "
              "$PICKET_IN/STEP.")
          .Flag("--resume", options.resume, "Keep the results of the steps that finished last time")
          .Repeated("--add-host", added_hosts, "NAME:IP", "Resolve an allowed name to this address")
          .Value("--resolver", resolver, "IP[:PORT]", "Default: the host's")
          .Flag("--allow-emulation", options.allows_emulation,
                "Run a microVM without KVM, which is no security boundary")
          .Flag("-q,--quiet", options.quiet, "Show no progress")
          .Flag("--json", flags.json,
                "One JSON object for each step; the steps' own output goes to stderr")
          .Flag("--kubernetes", kubernetes,
                "Run the steps as Jobs, through kubectl. The options below are for this")
          .Value("--context", jobs.context, "NAME", "Default: kubectl's")
          .Value("-n,--namespace", jobs.space, "NAME", "Default: kubectl's")
          .Value("--image", jobs.image, "IMAGE", "For the steps that name none")
          .Value("--claim", jobs.claim, "NAME",
                 "The PersistentVolumeClaim for outputs. Default: one of the pipeline's own")
          .Repeated("--runtime-class", classes, "TIER=NAME",
                    "Default: gvisor=gvisor-picket-offline")
          .Value("--picket-image", jobs.picket_image, "IMAGE",
                 "Default: the one that the agents run")
          .Value("--download", jobs.download, "FOLDER", "Copy the outputs there in the end")
          .Argument("FILE", flags.file, "Its folder is the workspace")
          .Parse(invocation));
  options.output_to_stderr = flags.json;
  if (kubernetes) {
    if (!added_hosts.empty() || !resolver.empty() || options.allows_emulation)
      return Error("--add-host, --resolver and --allow-emulation are not for --kubernetes");
    RETURN_IF_ERROR(ParseRuntimeClasses(classes, jobs));
    if (!jobs.download.empty()) jobs.download = AbsolutePath(jobs.download, CurrentFolder());
    flags.jobs = std::move(jobs);
    return flags;
  }
  if (!classes.empty() || !absl::StrCat(jobs.context, jobs.space, jobs.image, jobs.claim,
                                        jobs.picket_image, jobs.download)
                               .empty())
    return Error("one of those options needs --kubernetes; see picket pipeline --help");
  for (const std::string& host : added_hosts)
    RETURN_IF_ERROR(options.network.AddHost({host, {std::make_shared<std::string>("--add-host")}}));
  if (!resolver.empty())
    RETURN_IF_ERROR(
        options.network.SetResolver({resolver, {std::make_shared<std::string>("--resolver")}}));
  return flags;
}

absl::StatusOr<std::vector<Json>> RunLocally(const Pipeline& pipeline, const Caller& caller,
                                             const PipelineOptions& options) {
  ASSIGN_OR_RETURN(const auto executor, MakeLocalExecutor(pipeline, caller, options));
  return RunPipeline(pipeline, caller, options, *executor);
}

absl::StatusOr<std::vector<Json>> RunAsJobs(Pipeline& pipeline, const Caller& caller,
                                            const PipelineOptions& options,
                                            const JobOptions& jobs) {
  ASSIGN_OR_RETURN(const auto executor,
                   JobExecutor::Create(pipeline, caller, jobs, options.resume));
  ASSIGN_OR_RETURN(std::vector<Json> rows, RunPipeline(pipeline, caller, options, *executor));
  for (size_t i = 0; i < rows.size() && !jobs.download.empty(); ++i) {
    if (rows[i].contains("why")) continue;
    const absl::StatusOr<std::string> copy =
        executor->Download(pipeline.steps[i], TextOf(rows[i]["output"], "digest"));
    rows[i][copy.ok() ? "folder" : "why"] =
        copy.value_or(absl::StrCat("its output was not downloaded: ", copy.status().message()));
  }
  return rows;
}

}  // namespace

int PipelineCommand(const Invocation& invocation) {
  const absl::StatusOr<PipelineFlags> flags = ParsePipelineFlags(invocation);
  if (!flags.ok()) return Fail(flags.status(), kExitMisuse);
  absl::StatusOr<Pipeline> pipeline = LoadPipeline(flags->file);
  if (!pipeline.ok()) return Fail(pipeline.status(), kExitFinding);
  const std::optional<JobOptions>& jobs = flags->jobs;
  if (jobs && invocation.caller.served)
    return Fail(Error("the service does not run kubectl"), kExitMisuse);
  if (!jobs && NeedsElevation(invocation)) {
    const absl::StatusOr<int> elevated = RunElevated(invocation.caller, invocation.arguments);
    return elevated.ok() ? *elevated : Fail(elevated.status(), kExitFinding);
  }
  const absl::StatusOr<std::vector<Json>> rows =
      jobs ? RunAsJobs(*pipeline, invocation.caller, flags->options, *jobs)
           : RunLocally(*pipeline, invocation.caller, flags->options);
  if (!rows.ok()) return Fail(rows.status(), kExitFinding);
  int status = 0;
  for (const Json& row : *rows) {
    const std::string step = TextOf(row, "step");
    if (flags->json) Print(ToLine(row) + "\n");
    if (row.contains("why"))
      status = Fail(Error("step ", step, " ", TextOf(row, "state"), ": ", TextOf(row, "why")),
                    kExitFinding);
    if (!flags->options.quiet && NumberOf(FieldOf(row, "output"), "files") > 0)
      Say(absl::StrCat("the output of ", step, " is in ", TextOf(row, "folder")));
  }
  return status;
}

}  // namespace picket
