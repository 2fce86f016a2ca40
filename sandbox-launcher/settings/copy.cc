#include "sandbox-launcher/settings/copy.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "audit/analysis/scrub.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/parse/tool_settings.h"
#include "sandbox-launcher/mounts/etc.h"
#include "sandbox-launcher/settings/document.h"
#include "sandbox-launcher/settings/host_reader.h"
#include "sandbox-launcher/settings/kept_copies.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {
namespace {

bool IsKept(const PlannedMount* mount) {
  return mount != nullptr && mount->type == PlannedMount::Type::kOwn && mount->writable;
}

class SettingsCopier {
 public:
  SettingsCopier(const SettingsJob& job, MountPlan& mount_plan)
      : job_(job), mount_plan_(mount_plan), reader_(job.caller, mount_plan.anchors.workspace) {
    for (const Secret& secret : job.secrets) secrets_.push_back(secret.value);
  }

  absl::Status Run() {
    for (const SettingsRequest& request : job_.policy.settings) RETURN_IF_ERROR(Collect(request));
    std::map<const PlannedMount*, std::vector<SettingsCopy>> by_mount;
    for (auto& [path, copy] : copies_) {
      if (const PlannedMount* mount = mount_plan_.MountOf(path); IsKept(mount)) {
        by_mount[mount].push_back(std::move(copy));
      } else {
        RETURN_IF_ERROR(AddPolicysOwn(copy.file));
        mount_plan_.files.push_back(std::move(copy.file));
      }
    }
    TellLeftOut();
    const UserRights rights(mount_plan_);
    for (const PlannedMount& mount : mount_plan_.mounts) {
      if (!IsKept(&mount)) continue;
      for (const std::string& note :
           UpdateKeptCopies(mount, by_mount[&mount], job_.policy.settings))
        job_.reporter.Tell(Printable(note));
    }
    return absl::OkStatus();
  }

 private:
  // Pairs of a folder of the host's, and its counterpart in the sandbox.
  std::vector<std::pair<std::string, std::string>> FoldersOf(const SettingsPath& path) const {
    if (path.start == SettingsPath::Start::kEtc) return {{"/etc", "/etc"}};
    if (path.start == SettingsPath::Start::kParents) {
      std::vector<std::pair<std::string, std::string>> parents;
      for (std::string above = ParentOf(mount_plan_.anchors.workspace); above != "/";
           above = ParentOf(above))
        parents.emplace_back(above, above);
      return parents;
    }
    std::string outside = RealPath(job_.caller.home).value_or(job_.caller.home) + path.folder;
    std::string inside = mount_plan_.anchors.home + path.folder;
    if (const std::string set = job_.caller.Variable(path.variable).value_or(""); !set.empty())
      outside = AbsolutePath(set, CurrentFolder());
    for (absl::string_view entry : job_.environment) {
      if (absl::ConsumePrefix(&entry, path.variable + "=") && !entry.empty())
        inside = AbsolutePath(entry, mount_plan_.anchors.workspace);
    }
    return {{outside, inside}};
  }

  absl::Status Collect(const SettingsRequest& request) {
    ASSIGN_OR_RETURN(const SettingsPath path, SettingsPath::Parse(request.path));
    const bool is_managed = path.start == SettingsPath::Start::kEtc;
    const UserRights rights(job_.caller);
    for (const auto& [outside, inside] : FoldersOf(path)) {
      for (HostFile& file :
           reader_.Read(outside, path.pattern, path.start != SettingsPath::Start::kParents)) {
        const std::string source = outside + file.name;
        const std::string target = inside + file.name;
        if (!HasRoomFor(target)) continue;
        // A later entry for the same file takes the place of an earlier one.
        left_out_.erase(source);
        copies_.erase(target);
        SettingsCopy copy{{target, "", file.executable}, request.path};
        const absl::Status made = Scrub(request, source, is_managed, file, copy);
        if (made.ok()) {
          copies_[target] = std::move(copy);
        } else if (is_managed && absl::IsResourceExhausted(made)) {
          return request.where.Error("cannot copy ", source, ": ", made.message());
        } else {
          left_out_[source] = absl::StrCat("all of it, since ", made.message());
        }
      }
    }
    return absl::OkStatus();
  }

  // There is none where the workload sees the host's own folder.
  bool HasRoomFor(const std::string& target) const {
    if (const PlannedMount* mount = mount_plan_.MountOf(target))
      return IsKept(mount) || mount->type == PlannedMount::Type::kPrivate;
    const auto holds = [&target](const std::string& shared) { return IsWithin(target, shared); };
    return !mount_plan_.Shows(target) && !(IsWithin(target, "/etc") && mount_plan_.image.empty() &&
                                           std::ranges::any_of(SharedEtcPaths(), holds));
  }

  absl::Status Scrub(const SettingsRequest& request, const std::string& source, bool is_managed,
                     HostFile& file, SettingsCopy& copy) {
    ASSIGN_OR_RETURN(copy.file.content, std::move(file.content));
    std::string& text = copy.file.content;
    // Deeper in a user's folder, such a file is a program's data, whose keys may mean anything.
    if (IsDocumentName(source) && (is_managed || !file.in_folder || !request.without.empty())) {
      const absl::StatusOr<Json> whole = ParseDocument(source, text);
      if (whole.ok()) {
        Json document = *whole;
        const std::vector<std::string> keys = ScrubDocument(secrets_, request.without, document);
        if (!keys.empty()) left_out_[source] = absl::StrJoin(keys, ", ");
        // A comment may hold a credential too.
        std::string with_comments = text;
        if (document != *whole || ScrubText(secrets_, with_comments))
          text = PrintDocument(source, document);
        copy.is_document = true;
        return absl::OkStatus();
      }
      // A tool may refuse to start on managed settings that it cannot read, and so it should here.
      if (!is_managed) return whole.status();
    }
    if (ScrubText(secrets_, text)) left_out_[source] = "text that looks like a credential";
    return absl::OkStatus();
  }

  // Where the policy's `etc` has the same file, its keys are the defaults.
  absl::Status AddPolicysOwn(CopiedFile& file) {
    const auto own = mount_plan_.etc.find(std::string(absl::StripPrefix(file.path, "/etc/")));
    if (own == mount_plan_.etc.end()) return absl::OkStatus();
    if (!IsDocumentName(file.path))
      return Error("etc and settings both give ", file.path, ", and only JSON and TOML are merged");
    const absl::StatusOr<Json> defaults = ParseDocument(file.path, own->second);
    absl::StatusOr<Json> document =
        defaults.ok() ? ParseDocument(file.path, file.content) : defaults;
    if (!document.ok())
      return Error("cannot merge the host's ", file.path, " with the policy's: in the ",
                   defaults.ok() ? "host's, " : "policy's, ", document.status().message());
    AddDefaults(*defaults, *document);
    file.content = PrintDocument(file.path, *document);
    return absl::OkStatus();
  }

  void TellLeftOut() const {
    constexpr size_t kMostLines = 20;
    size_t lines = 0;
    for (const auto& [source, what] : left_out_) {
      if (++lines > kMostLines)
        return job_.reporter.Tell(absl::StrCat(
            "and parts or all of ", left_out_.size() - kMostLines, " more files of settings"));
      job_.reporter.Tell(Printable(absl::StrCat("left out of the copy of ", source, ": ", what)));
    }
  }

  const SettingsJob& job_;
  MountPlan& mount_plan_;
  HostSettingsReader reader_;
  std::vector<std::string> secrets_;
  std::map<std::string, SettingsCopy> copies_;   // by their paths in the sandbox
  std::map<std::string, std::string> left_out_;  // by the host's paths
};

}  // namespace

absl::Status CopySettings(const SettingsJob& job, MountPlan& mount_plan) {
  if (!job.policy.settings.empty()) RETURN_IF_ERROR(SettingsCopier(job, mount_plan).Run());
  for (const std::string& name : job.policy.state) {
    const std::string folder = absl::StrCat(mount_plan.anchors.home, "/", name);
    const PlannedMount* mount = mount_plan.MountOf(folder);
    if (job.secrets.empty() || !IsKept(mount)) continue;
    const UserRights rights(mount_plan);
    if (const absl::Status renewed = RenewSavedPlaceholders(*mount, folder, job.secrets);
        !renewed.ok())
      job.reporter.Tell(Printable(
          absl::StrCat("warning: a saved placeholder is out of date: ", renewed.message())));
  }
  return absl::OkStatus();
}

}  // namespace picket
