#include "agent/containers/policy_folder.h"

#include <spdlog/spdlog.h>
#include <sys/inotify.h>

#include <array>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/text.h"
#include "gateway/plan.h"
#include "policy/compile/pod.h"
#include "policy/compile/strength.h"
#include "policy/describe.h"
#include "policy/evaluate/examples.h"
#include "policy/parse/load.h"
#include "policy/parse/values.h"

namespace picket {

namespace {

constexpr size_t kMaxFolderFiles = 256;

std::string KeptPolicies(const StateFolder& state) { return state.path() + "/policies.kept"; }

absl::StatusOr<std::map<std::string, std::string>> ReadPolicyFiles(const std::string& given) {
  // The kubelet swaps this link to change every file at once.
  const std::optional<std::string> version = RealPath(given + "/..data");
  const std::string folder = version.value_or(given);
  RETURN_IF_ERROR(picket::Open(folder, O_RDONLY | O_DIRECTORY).status());
  std::map<std::string, std::string> files;
  for (const std::string& name : ListFolder(folder)) {
    if (name.starts_with(".") || name.ends_with("~")) continue;
    if (!name.ends_with(".yaml") && !name.ends_with(".yml"))
      return Error(given, "/", Printable(name), ": a policy's name must end in .yaml or .yml");
    if (files.size() == kMaxFolderFiles)
      return Error(given, " has more than the limit of ", kMaxFolderFiles, " files");
    ASSIGN_OR_RETURN(files[name], ReadFile(absl::StrCat(folder, "/", name), kMaxYamlBytes));
  }
  if (RealPath(given + "/..data") != version) return ReadPolicyFiles(given);
  return files;
}

// Loads the policies of `folder`, which holds these files.
absl::StatusOr<std::vector<NamedPolicy>> LoadPolicyFolder(
    const std::map<std::string, std::string>& files, const std::string& folder,
    const AgentConfig& config, HookSet hooks) {
  const Selection exemptions{.exempt = config.containers->exempt};
  std::vector<NamedPolicy> entries;
  std::set<std::string> used;
  for (const auto& [name, text] : files) {
    const std::string path = absl::StrCat(folder, "/", name);
    ASSIGN_OR_RETURN(Policy policy, LoadPolicy({path}));
    if (!policy.select) continue;
    const std::string stem = name.substr(0, name.rfind('.'));
    if (!IsIdentifier(stem))
      return Error(path, ": a policy's name may have only letters, digits, _, - and .");
    if (std::ranges::count(entries, stem, &NamedPolicy::name) > 0)
      return Error(path, ": another policy has the name ", stem);
    for (const std::string& space : policy.select->namespaces) {
      if (exemptions.Exempts({space, "*"}))
        return Error(path, ": it selects ", space, ", which the agent's configuration exempts");
    }
    policy.hooks = hooks;
    RETURN_IF_ERROR(AdaptToPod(policy));
    RETURN_IF_ERROR(CompileForGateway(policy, 0).status());
    RETURN_IF_ERROR(CheckStrengths(policy).status());
    ASSIGN_OR_RETURN(const ExampleResults examples,
                     RunExamples(policy, {"/workspace", "/home/picket"}));
    if (!examples.failures.empty()) return Error(examples.failures[0]);
    used.insert(policy.files.begin(), policy.files.end());
    entries.push_back({stem,
                       Sha256(stem + ToLine(Describe(policy)) + ToLine(Describe(config.policy))),
                       std::move(policy)});
  }
  for (const auto& [name, text] : files) {
    if (const std::string path = absl::StrCat(folder, "/", name); !used.contains(path))
      return Error(path, ": it has no select, and no policy that has one extends it");
  }
  return entries;
}

absl::Status CheckFloorOfPods(const AgentConfig& config) {
  Policy floor{.egress = config.policy.egress, .rules = config.policy.rules};
  return AdaptToPod(floor);
}

}  // namespace

absl::Status CheckPolicyFolder(const AgentConfig& config) {
  RETURN_IF_ERROR(CheckFloorOfPods(config));
  const std::string& folder = config.containers->policies;
  ASSIGN_OR_RETURN(const auto files, ReadPolicyFiles(folder));
  return LoadPolicyFolder(files, folder, config, config.hooks.value_or(HookSet::kLsm)).status();
}

absl::StatusOr<std::unique_ptr<PolicyFolder>> PolicyFolder::Open(const Node& node,
                                                                 const AgentConfig& config,
                                                                 std::function<void()> on_change) {
  RETURN_IF_ERROR(CheckFloorOfPods(config));
  std::unique_ptr<PolicyFolder> folder(new PolicyFolder(node, config, std::move(on_change)));
  folder->selection_ = {
      .exempt = config.containers->exempt,
      .selected_pods =
          Selection::Read(node.state).value_or(std::nullopt).value_or(Selection()).selected_pods,
      .wait = config.containers->wait};
  ASSIGN_OR_RETURN(folder->notifications_,
                   Own(inotify_init1(IN_CLOEXEC | IN_NONBLOCK), "cannot watch the policies"));
  const std::string& path = config.containers->policies;
  RETURN_IF_ERROR(Check(inotify_add_watch(folder->notifications_.get(), path.c_str(),
                                          IN_CLOSE_WRITE | IN_MOVE | IN_DELETE | IN_CREATE),
                        "cannot watch ", path));
  RETURN_IF_ERROR(node.loop.Watch(folder->notifications_.get(),
                                  [self = folder.get()] { self->OnFolderEvent(); }));
  absl::Status loaded = folder->Reload();
  if (loaded.ok()) return folder;
  const Json kept =
      Json::from_cbor(ReadFile(KeptPolicies(node.state), 1 << 30).value_or(""), true, false);
  if (!kept.is_object() || !folder->Adopt(LabelsOf(kept)).ok()) return loaded;
  return folder;
}

// An editor saves in several steps.
void PolicyFolder::OnFolderEvent() {
  std::array<char, 4096> events{};
  if (read(notifications_.get(), events.data(), events.size()) <= 0 ||
      std::exchange(reload_due_, true))
    return;
  node_.loop.After(absl::Milliseconds(200), [this] {
    reload_due_ = false;
    if (Reload().ok()) on_change_();
  });
}

absl::Status PolicyFolder::Reload() {
  const absl::StatusOr<Files> files = ReadPolicyFiles(config_.containers->policies);
  absl::Status adopted = files.ok() ? Adopt(*files) : files.status();
  node_.metrics.CountPolicyLoad(adopted.ok());
  if (adopted.ok()) {
    spdlog::info("policies for containers in force: {}", entries_.size());
  } else {
    spdlog::error("the policies for containers are invalid, so nothing changes: {}",
                  std::string(adopted.message()));
  }
  return adopted;
}

absl::Status PolicyFolder::Adopt(const Files& files) {
  // From a copy, which cannot change between a file and those that it extends.
  const std::string copy = node_.state.path() + "/policies.new";
  const auto remove = [&copy] {
    std::error_code ignored;
    std::filesystem::remove_all(copy, ignored);
  };
  remove();
  const absl::Cleanup tidy = remove;
  RETURN_IF_ERROR(MakeFolder(copy, 0700));
  for (const auto& [name, text] : files)
    RETURN_IF_ERROR(ReplaceFile(absl::StrCat(copy, "/", name), text, 0600));
  absl::StatusOr<std::vector<NamedPolicy>> entries =
      LoadPolicyFolder(files, copy, config_, node_.sensor.objects().hooks());
  if (!entries.ok())
    return Error(
        absl::StrReplaceAll(entries.status().message(), {{copy, config_.containers->policies}}));

  Selection selection = selection_;
  selection.selectors.clear();
  for (const NamedPolicy& entry : *entries) selection.selectors.push_back(*entry.policy.select);
  std::string kept;
  Json::to_cbor(Json(files), kept);
  RETURN_IF_ERROR(ReplaceFile(KeptPolicies(node_.state), kept, 0600));
  RETURN_IF_ERROR(selection.Write(node_.state));
  selection_ = std::move(selection);
  entries_ = *std::move(entries);
  effective_policies_.clear();
  return absl::OkStatus();
}

std::shared_ptr<const EffectivePolicy> PolicyFolder::EffectivePolicyOf(const PodName& pod,
                                                                       const Labels& labels) {
  std::vector<std::pair<std::string, const Policy*>> parts;
  std::string hashes;
  for (const NamedPolicy& entry : entries_) {
    if (!entry.policy.select->Selects(pod.space, labels)) continue;
    parts.emplace_back(entry.name, &entry.policy);
    hashes += entry.hash;
  }
  if (parts.empty() || selection_.Exempts(pod)) return nullptr;
  std::shared_ptr<const EffectivePolicy>& effective = effective_policies_[hashes];
  if (!effective)
    effective = std::make_shared<EffectivePolicy>(
        EffectivePolicy{Sha256(hashes), MergePodPolicies(parts, config_.policy)});
  return effective;
}

void PolicyFolder::NoteSelectedPods(std::set<std::string> pods) {
  if (pods == selection_.selected_pods) return;
  selection_.selected_pods = std::move(pods);
  if (const absl::Status written = selection_.Write(node_.state); !written.ok())
    spdlog::error("{}", std::string(written.message()));
}

}  // namespace picket
