#include "agent/containers/policy_folder.h"

#include <absl/strings/strip.h>
#include <spdlog/spdlog.h>
#include <sys/inotify.h>

#include <array>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/compile/pod.h"
#include "policy/describe.h"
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
  for (const std::string& name : ListVisible(folder)) {
    if (name.ends_with("~")) continue;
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
    RETURN_IF_ERROR(CheckPodPolicy(policy, config.containers->exempt, hooks));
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
  is_valid_ = adopted.ok();
  node_.metrics.CountPolicyLoad(is_valid_);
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

  // Later messages name a rule's place, and the copy is gone by then.
  for (NamedPolicy& entry : *entries) {
    for (Rule& rule : entry.policy.rules) {
      if (absl::string_view name = *rule.where.file; absl::ConsumePrefix(&name, copy))
        rule.where.file =
            std::make_shared<std::string>(absl::StrCat(config_.containers->policies, name));
    }
  }
  std::string kept;
  Json::to_cbor(Json(files), kept);
  RETURN_IF_ERROR(ReplaceFile(KeptPolicies(node_.state), kept, 0600));
  entries_ = *std::move(entries);
  return absl::OkStatus();
}

}  // namespace picket
