#include "sandbox-launcher/pipeline/plan.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "policy/compile/compile.h"
#include "policy/compile/egress_rules.h"
#include "policy/compile/pattern.h"
#include "policy/parse/load.h"
#include "policy/parse/quantity.h"
#include "policy/parse/settings.h"
#include "policy/parse/values.h"

namespace picket {

namespace {

absl::StatusOr<std::vector<Value>> ValuesAt(const Yaml& node, absl::string_view key) {
  std::vector<Value> values;
  const Yaml* given = node.Find(key);
  for (const Yaml* item : given != nullptr ? given->AsList() : std::vector<const Yaml*>()) {
    ASSIGN_OR_RETURN(std::string text,
                     item->is_text() ? item->text : item->Text(absl::StrCat("an entry of ", key)));
    values.push_back({std::move(text), item->where});
  }
  return values;
}

absl::Status ParseOutput(const Yaml& node, OutputLimits& output) {
  RETURN_IF_ERROR(node.ExpectKeys("output", {"size", "files", "names"}));
  for (const auto& [key, given] : node.entries) {
    if (key->text == "names") continue;
    ASSIGN_OR_RETURN(const std::string text, given->Text(key->text));
    ASSIGN_OR_RETURN((key->text == "size" ? output.size : output.files),
                     given->where.Place(key->text == "size" ? ParseSize(text)
                                                            : ParseCount(text, 0, 10'000'000)));
  }
  ASSIGN_OR_RETURN(output.names, ValuesAt(node, "names"));
  for (const Value& name : output.names)
    RETURN_IF_ERROR(name.where.Place(ParsePathPattern(OutputPattern(name.text))).status());
  return absl::OkStatus();
}

absl::StatusOr<Policy> PolicyOfStep(const Yaml& node, const std::string& folder) {
  ASSIGN_OR_RETURN(const std::vector<Value> named, ValuesAt(node, "policy"));
  std::vector<std::string> sources;
  sources.reserve(named.size());
  for (const Value& source : named)
    sources.push_back(absl::StartsWith(source.text, "picket:") ? source.text
                                                               : AbsolutePath(source.text, folder));
  ASSIGN_OR_RETURN(Policy policy,
                   (named.empty() ? node.where : named[0].where).Place(LoadPolicy(sources)));
  Yaml sandbox = node;
  std::erase_if(sandbox.entries, [](const auto& entry) {
    return !std::set<std::string>{"tier", "threat", "image", "workspace", "env", "mounts"}.contains(
        entry.first->text);
  });
  RETURN_IF_ERROR(ParseSandbox(sandbox, folder, policy));
  // Otherwise steps could pass each other what was never sealed.
  if (!policy.workspace_mode) policy.workspace_mode = WorkspaceMode::kReadOnly;
  if (policy.workspace_mode == WorkspaceMode::kReview)
    return node.where.Error(
        "a step's workspace is read-only or direct; what is to be reviewed goes in $PICKET_OUT");
  if (policy.keep || policy.ssh_agent)
    return node.where.Error(
        "a step runs as a user of its own, so its policy cannot have keep or ssh_agent");
  if (const absl::Status fits = CheckTier(policy); !fits.ok())
    return node.where.Error(fits.message());
  RETURN_IF_ERROR(Compile(RulesInForce(policy)).status());
  return policy;
}

absl::StatusOr<Step> ParseStep(const Yaml& node, const std::string& folder) {
  RETURN_IF_ERROR(node.ExpectKeys("a step", {"name", "run", "needs", "policy", "tier", "threat",
                                             "image", "workspace", "env", "mounts", "output"}));
  const Yaml* name = node.Find("name");
  const Yaml* run = node.Find("run");
  if (name == nullptr || run == nullptr || run->AsList().empty())
    return node.where.Error("a step needs a name and run");
  Step step{.where = name->where};
  ASSIGN_OR_RETURN(step.name, ReadIdentifier(*name, "a step's name"));
  if (step.name.size() > 40 || step.name[0] == '.')
    return name->where.Error("a step's name has at most 40 characters, and no dot first");
  ASSIGN_OR_RETURN(const std::vector<Value> words, ValuesAt(node, "run"));
  if (run->is_text()) step.command = {"sh", "-c"};
  for (const Value& word : words) step.command.push_back(word.text);
  ASSIGN_OR_RETURN(const std::vector<Value> needs, ValuesAt(node, "needs"));
  for (const Value& need : needs) {
    if (std::ranges::count(step.needs, need.text) == 0) step.needs.push_back(need.text);
  }
  if (const Yaml* output = node.Find("output")) RETURN_IF_ERROR(ParseOutput(*output, step.output));
  ASSIGN_OR_RETURN(step.policy, PolicyOfStep(node, folder));
  return step;
}

// `way` is the chain of steps that need this one.
absl::Status PlaceStep(const Step& step, const std::vector<Step>& all, std::vector<std::string> way,
                       std::vector<Step>& ordered) {
  if (std::ranges::count(ordered, step.name, &Step::name) > 0) return absl::OkStatus();
  const bool loops = std::ranges::count(way, step.name) > 0;
  way.push_back(step.name);
  if (loops)
    return step.where.Error("the steps go in a cycle: ",
                            absl::StrJoin(std::ranges::find(way, step.name), way.end(), " needs "));
  for (const std::string& need : step.needs) {
    const auto needed = std::ranges::find(all, need, &Step::name);
    if (needed == all.end()) {
      std::vector<absl::string_view> names;
      names.reserve(all.size());
      for (const Step& each : all) names.push_back(each.name);
      return step.where.Error("step ", Quoted(step.name), " needs the unknown step ", Quoted(need),
                              Suggest(need, names));
    }
    RETURN_IF_ERROR(PlaceStep(*needed, all, way, ordered));
  }
  ordered.push_back(step);
  return absl::OkStatus();
}

}  // namespace

std::string OutputPattern(const std::string& name) {
  return absl::StrContains(name, '/') ? "${workspace}/" + name : name;
}

absl::StatusOr<Pipeline> LoadPipeline(const std::string& file) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(file, kMaxYamlBytes));
  ASSIGN_OR_RETURN(const Yaml::Ptr root, ParseYaml(text, file));
  if (const Yaml* version = root->Find("version");
      version != nullptr && version->text != "1" && version->text != "1.0")
    return version->where.Error("unknown version ", Quoted(version->text),
                                "; this Picket reads version 1");
  RETURN_IF_ERROR(root->ExpectKeys("the pipeline", {"version", "steps"}));
  const Yaml* listed = root->Find("steps");
  if (listed == nullptr || listed->AsList().empty())
    return root->where.Error("a pipeline needs steps");
  if (listed->AsList().size() > kMaxSteps)
    return listed->where.Error("more than the limit of ", kMaxSteps, " steps");
  Pipeline pipeline{RealPath(file).value_or(AbsolutePath(file, CurrentFolder()))};
  std::vector<Step> steps;
  for (const Yaml* node : listed->AsList()) {
    ASSIGN_OR_RETURN(Step step, ParseStep(*node, ParentOf(pipeline.file)));
    if (std::ranges::count(steps, step.name, &Step::name) > 0)
      return step.where.Error("duplicate step ", Quoted(step.name));
    steps.push_back(std::move(step));
  }
  for (const Step& step : steps) RETURN_IF_ERROR(PlaceStep(step, steps, {}, pipeline.steps));
  return pipeline;
}

}  // namespace picket
