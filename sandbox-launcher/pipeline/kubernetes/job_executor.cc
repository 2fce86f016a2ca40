#include "sandbox-launcher/pipeline/kubernetes/job_executor.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <set>

#include "audit/trail/node_key.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/kubernetes_names.h"
#include "sandbox-launcher/mounts/mount_plan.h"
#include "sandbox-launcher/pipeline/kubernetes/interrupts.h"
#include "sandbox-launcher/pipeline/kubernetes/job_watch.h"
#include "sandbox-launcher/pipeline/kubernetes/step_policy.h"
#include "sandbox-launcher/pipeline/seal.h"

namespace picket {

JobExecutor::JobExecutor(const Pipeline& pipeline, const Caller& caller, const JobOptions& options)
    : pipeline_(pipeline),
      caller_(caller),
      options_(options),
      token_(absl::StrFormat("%08x", arc4random())),
      kubectl_(options.context, options.space) {
  manifests_.name = "picket-" + Sha256(absl::StrCat(caller.name, ":", pipeline.file)).substr(0, 12);
  manifests_.claim = options.claim.empty() ? manifests_.name : options.claim;
  manifests_.runtime_classes = options.runtime_classes;
}

absl::StatusOr<std::unique_ptr<JobExecutor>> JobExecutor::Create(Pipeline& pipeline,
                                                                 const Caller& caller,
                                                                 const JobOptions& options,
                                                                 bool resumes) {
  // Each output is there twice while it is sealed.
  int64_t bytes = int64_t{1} << 30;
  for (Step& step : pipeline.steps) {
    if (!step.policy.image && !options.image.empty()) step.policy.image = {options.image};
    RETURN_IF_ERROR(CheckStepForPod(step));
    bytes += 2 * step.output.size;
  }
  if (!options.download.empty() && !ListFolder(options.download).empty())
    return Error("--download: the folder ", options.download, " is not empty");
  // The file's folder is the workspace, and is checked as the current one would be.
  RETURN_IF_ERROR(
      Check(chdir(ParentOf(pipeline.file).c_str()), "cannot enter the folder of ", pipeline.file));
  ASSIGN_OR_RETURN(const Anchors anchors, ChooseAnchors(caller, ""));
  std::unique_ptr<JobExecutor> executor(new JobExecutor(pipeline, caller, options));
  // An abstract socket's name, unlike a lock on the file, outlasts an editor's save.
  executor->lock_ = Fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_un name{.sun_family = AF_UNIX};
  executor->manifests_.name.copy(&name.sun_path[1], sizeof(name.sun_path) - 1);
  if (bind(executor->lock_.get(), reinterpret_cast<const sockaddr*>(&name), sizeof(name)) != 0)
    return Error("this pipeline is running already");
  RETURN_IF_ERROR(executor->TryObjects());
  ASSIGN_OR_RETURN(const std::string image, executor->FindPicketImage());
  RETURN_IF_ERROR(
      executor->volume_.Open(image, options.claim.empty() ? std::optional(bytes) : std::nullopt));
  RETURN_IF_ERROR(executor->volume_.Fill(anchors.workspace, resumes));
  return executor;
}

// The API server judges permissions, quotas and runtime classes, and makes nothing.
absl::Status JobExecutor::TryObjects() const {
  Json all = {{"apiVersion", "v1"}, {"kind", "List"}};
  for (const Step& step : pipeline_.steps) {
    ASSIGN_OR_RETURN(const Json objects, ObjectsOf(step, {}));
    for (const Json& object : FieldOf(objects, "items")) all["items"].push_back(object);
    all["items"].push_back(manifests_.StepPod(step, JobOf(step)));
  }
  const absl::Status tried =
      kubectl_.Call({"create", "--dry-run=server", "--filename=-"}, all).status();
  if (absl::StrContains(tried.message(), "no matches for kind"))
    return Error("the cluster has no PicketStep resource; install Picket's chart there");
  return tried.ok() ? absl::OkStatus()
                    : Error("the cluster would not run the steps: ", tried.message());
}

absl::StatusOr<std::string> JobExecutor::FindPicketImage() const {
  if (!options_.picket_image.empty()) return options_.picket_image;
  const Json agents = kubectl_
                          .Call({"get", "daemonsets", "--all-namespaces",
                                 "--selector=app.kubernetes.io/name=picket", "--output=json"})
                          .value_or(Json());
  const Json::json_pointer first("/items/0/spec/template/spec/containers/0/image");
  std::set<std::string> spaces;
  for (const Json& agent : FieldOf(agents, "items"))
    spaces.insert(TextOf(FieldOf(agent, "metadata"), "namespace"));
  // The owner of any namespace could make such a DaemonSet.
  if (spaces.size() != 1 || !agents.contains(first))
    return Error("cannot tell which image the agents run; name it with --picket-image");
  return agents[first].get<std::string>();
}

std::string JobExecutor::JobOf(const Step& step) const {
  std::string name = absl::AsciiStrToLower(step.name);
  std::ranges::replace_if(name, std::not_fn(absl::ascii_isalnum), '-');
  return absl::StrCat(name, "-", token_, &step - pipeline_.steps.data());
}

std::string JobExecutor::Describe(const Step& step) const {
  const auto found = options_.runtime_classes.find(NameIn(kTierNames, step.policy.tier));
  return absl::StrCat(
      "the Job ", JobOf(step),
      found == options_.runtime_classes.end() ? "" : ", of the runtime class " + found->second);
}

std::string JobExecutor::OutputFolderOf(const Step& step) const {
  return absl::StrCat("pvc/", manifests_.claim, ":", manifests_.name, "/steps/", step.name,
                      "/sealed");
}

Json JobExecutor::FindNote(const Step& step) { return volume_.Call("note", step).value_or(Json()); }

absl::Status JobExecutor::Prepare(const Step& step) {
  return volume_.Call("prepare", step).status();
}

void JobExecutor::Finish(const Step& step, const Json& note) {
  volume_.Call("finish", step, note).IgnoreError();
}

// The step's resource comes first, so that the agent has it when the pod starts.
absl::StatusOr<Json> JobExecutor::ObjectsOf(const Step& step, const StepInputs& inputs) const {
  const std::string job = JobOf(step);
  ASSIGN_OR_RETURN(Json spec, SpecOfStep(step, inputs));
  Json objects =
      Json::array({manifests_.PicketStep(job, std::move(spec)), manifests_.NetworkPolicy(job)});
  std::map<std::string, std::string> variables;
  for (const EnvRequest& variable : step.policy.env) {
    if (const std::optional<std::string> value =
            variable.value ? variable.value : caller_.Variable(variable.name))
      variables[variable.name] = *value;
  }
  if (!step.policy.env.empty()) objects.push_back(manifests_.Secret(job, variables));
  objects.push_back(manifests_.Job(step, job));
  return Json{{"apiVersion", "v1"}, {"kind", "List"}, {"items", std::move(objects)}};
}

RunResult JobExecutor::Run(const Step& step, const StepInputs& inputs) {
  BlockInterrupts();
  const absl::StatusOr<Json> objects = ObjectsOf(step, inputs);
  if (!objects.ok()) return RunResult::Failure(objects.status().message(), kStatusCannotStart);
  const absl::Status created = kubectl_.Call({"create", "--filename=-"}, *objects).status();
  JobOutcome outcome = created.ok()
                           ? FollowJob(kubectl_, step, JobOf(step))
                           : JobOutcome{RunResult::Failure(created.message(), kStatusCannotStart)};
  // The agent kills a pod whose step has gone.
  kubectl_.Call({"delete", "--filename=-", "--ignore-not-found", "--wait=false"}, *objects)
      .IgnoreError();
  RunResult& result = outcome.result;
  if (step.policy.fails_on_violation) result.FailIfViolated();
  outcome.marks.insert(outcome.marks.end(), inputs.marks.begin(), inputs.marks.end());
  if (result.status == 0 && result.exited() && !result.error)
    result.AddFailure(SealOutput(step, outcome.marks, result));
  return result;
}

absl::Status JobExecutor::SealOutput(const Step& step, const std::vector<std::string>& marks,
                                     RunResult& result) const {
  Json limits = {{"size", step.output.size}, {"files", step.output.files}};
  for (const Value& name : step.output.names) limits["names"].push_back(name.text);
  ASSIGN_OR_RETURN(Json output, volume_.Call("seal", step, limits));
  if (!output.contains("digest"))
    return Error("its output was refused: ", Printable(TextOf(output, "refused")));
  output["marks"] = std::set(marks.begin(), marks.end());
  result.output = std::move(output);
  return absl::OkStatus();
}

absl::StatusOr<std::string> JobExecutor::Download(const Step& step,
                                                  const std::string& digest) const {
  std::error_code reported_below;
  std::filesystem::create_directories(options_.download, reported_below);
  std::string path = absl::StrCat(options_.download, "/", step.name);
  RETURN_IF_ERROR(volume_.Download(step, path));
  if (DigestOfOutput(path).value_or("") != digest)
    return Error(path, " does not have the digest that it was sealed with");
  return path;
}

}  // namespace picket
