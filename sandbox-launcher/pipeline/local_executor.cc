#include "sandbox-launcher/pipeline/local_executor.h"

#include <absl/strings/str_format.h>

#include "audit/trail/node_key.h"
#include "base/files.h"
#include "sandbox-launcher/launch.h"
#include "sandbox-launcher/pipeline/seal.h"
#include "sandbox-launcher/pipeline/step_folder.h"
#include "sandbox-launcher/tiers/tier.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

namespace {

class LocalExecutor : public StepExecutor {
 public:
  LocalExecutor(const Pipeline& pipeline, const Caller& caller, const PipelineOptions& options,
                PersistentState kept, Anchors anchors)
      : pipeline_(pipeline),
        caller_(caller),
        options_(options),
        kept_(std::move(kept)),
        anchors_(std::move(anchors)) {}

  std::string Describe(const Step& step) const override {
    return absl::StrCat(IdOf(step), " on the ", NameIn(kTierNames, step.policy.tier), " tier");
  }
  std::string OutputFolderOf(const Step& step) const override {
    return FolderOf(step.name).sealed();
  }
  Json FindNote(const Step& step) override { return FolderOf(step.name).FindNote(); }

  absl::Status Prepare(const Step& step) override {
    RETURN_IF_ERROR(RemoveTree(FolderOf(step.name).path()));
    RETURN_IF_ERROR(kept_.Part("steps").status());
    for (const char* part : {"", "/raw", "/sealed"})
      RETURN_IF_ERROR(kept_.Part(absl::StrCat("steps/", step.name, part)).status());
    return absl::OkStatus();
  }

  RunResult Run(const Step& step, const StepInputs& inputs) override {
    return Launch(RequestOf(step, inputs));
  }
  void Finish(const Step& step, const Json& note) override { FolderOf(step.name).Finish(note); }

 private:
  StepFolder FolderOf(const std::string& step) const { return {kept_.path(), step}; }
  std::string IdOf(const Step& step) const { return absl::StrCat(step.name, ".", token_); }

  LaunchRequest RequestOf(const Step& step, const StepInputs& inputs) const {
    LaunchRequest request{.caller = caller_,
                          .anchors = anchors_,
                          .policy = step.policy,
                          .command = step.command,
                          .name = IdOf(step),
                          .labels = {{"pipeline", pipeline_.file}, {"step", step.name}},
                          .quiet = options_.quiet,
                          .workspace = {.named = true}};
    for (const auto& [name, addresses] : options_.network.added_hosts)
      request.policy.network.added_hosts[name] = addresses;
    if (!options_.network.resolver.empty())
      request.policy.network.resolver = options_.network.resolver;
    request.policy.allows_emulation = options_.allows_emulation;
    request.policy.env.insert(request.policy.env.end(),
                              {{"PICKET_IN", kStepInputs}, {"PICKET_OUT", kStepOutput}});
    request.policy.files.push_back(pipeline_.file);
    for (const Step& other : pipeline_.steps) {
      request.policy.network.peer_ids[other.name] = IdOf(other);
      request.policy.files.insert(request.policy.files.end(), other.policy.files.begin(),
                                  other.policy.files.end());
    }
    const StepFolder folder = FolderOf(step.name);
    StepOptions& own = request.step;
    own = {.user = kFirstStepUser + (&step - pipeline_.steps.data()),
           .folders = {{folder.raw(), kStepOutput, true}},
           .inputs = inputs.outputs};
    own.marks = inputs.marks;
    for (const std::string& need : step.needs)
      own.folders.push_back({FolderOf(need).sealed(), absl::StrCat(kStepInputs, "/", need)});
    own.on_end = [this, &step, folder](const std::vector<std::string>& marks,
                                       RunResult& result) -> absl::Status {
      if (result.status != 0 || !result.exited() || result.error) return absl::OkStatus();
      absl::StatusOr<Json> output = Seal(folder.raw(), folder.sealed(), step.output, caller_);
      if (!output.ok()) return Error("its output was refused: ", output.status().message());
      (*output)["marks"] = marks;
      result.output = *std::move(output);
      return absl::OkStatus();
    };
    return request;
  }

  const Pipeline& pipeline_;
  const Caller& caller_;
  const PipelineOptions& options_;
  PersistentState kept_;
  const Anchors anchors_;
  const std::string token_ = absl::StrFormat("%08x", arc4random());
};

}  // namespace

absl::StatusOr<std::unique_ptr<StepExecutor>> MakeLocalExecutor(const Pipeline& pipeline,
                                                                const Caller& caller,
                                                                const PipelineOptions& options) {
  for (const Step& step : pipeline.steps) {
    if (const absl::Status there = MakeTier(step.policy.tier)->CheckAvailable(caller); !there.ok())
      return step.where.Error(there.message());
  }
  // The file's folder is the workspace, and is checked as the current one would be.
  RETURN_IF_ERROR(
      Check(chdir(ParentOf(pipeline.file).c_str()), "cannot enter the folder of ", pipeline.file));
  ASSIGN_OR_RETURN(Anchors anchors, ChooseAnchors(caller, ""));
  {
    const RootRights root;
    RETURN_IF_ERROR(caller.state.Prepare());
  }
  ASSIGN_OR_RETURN(
      PersistentState kept,
      PersistentState::Claim(caller, "pipeline." + Sha256(pipeline.file).substr(0, 12)));
  if (!options.resume) RETURN_IF_ERROR(RemoveTree(kept.path() + "/steps"));
  return std::make_unique<LocalExecutor>(pipeline, caller, options, std::move(kept),
                                         std::move(anchors));
}

}  // namespace picket
