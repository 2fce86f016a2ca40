#include "sandbox-launcher/mounts/linked_paths.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/mounts/link_trust.h"

namespace picket {

namespace {

// What a program needs around it: its tree of Node packages, or its virtual environment. Any other
// folder may hold more than the program, so it comes alone.
HostPath WithItsPackages(const Caller& caller, HostPath program) {
  constexpr std::string_view kModules = "/node_modules/";
  const std::string prefix = ParentOf(ParentOf(program.real));
  if (const size_t at = program.real.find(kModules); at != std::string::npos)
    program.real.resize(at + kModules.size() - 1);
  else if (FindHostPath(caller, prefix + "/pyvenv.cfg"))
    program.real = prefix;
  else
    return program;
  program.mode = S_IFDIR;
  return program;
}

}  // namespace

absl::Status LinkedPaths::AddSystemFolders() {
  if (!mount_plan_.image.empty()) return absl::OkStatus();
  std::vector<std::string> folders(kSystemFolders.begin(), kSystemFolders.end());
  folders.emplace_back("/usr/local");
  for (const std::string& folder : folders) {
    if (std::error_code ignored; !std::filesystem::is_symlink(folder, ignored)) continue;
    const std::optional<HostPath> target = FindHostPath(caller_, folder);
    if (!target) continue;
    RETURN_IF_ERROR(ShowHostPath(caller_, *target, false, mount_plan_).status());
    Want(folder, *target);
  }
  return absl::OkStatus();
}

absl::Status LinkedPaths::AddCallersPaths(const Policy& policy, const std::string& workspace) {
  const Anchors& anchors = mount_plan_.anchors;
  if (const auto home = FindHostPath(caller_, caller_.home); home && home->real == anchors.home)
    mount_plan_.links.insert(home->links.begin(), home->links.end());
  if (const auto known = FindHostPath(caller_, workspace)) AddWayTo(*known, mount_plan_);

  std::set<std::string> program_folders;
  for (const std::string& folder : std::vector<std::string>(
           absl::StrSplit(caller_.Variable("PATH").value_or(""), ':', absl::SkipEmpty()))) {
    const auto found = folder.starts_with('/') ? FindHostPath(caller_, folder) : std::nullopt;
    if (!found || !AddWayTo(*found, mount_plan_)) continue;
    // The system's own folders are too large to look through, and the workspace's are a project's.
    const PlannedMount* mount = mount_plan_.MountOf(found->real);
    if (mount != nullptr && !IsWithin(found->real, anchors.workspace))
      program_folders.insert(found->real);
  }
  for (const MountRequest& request : policy.mounts) {
    const auto found = FindHostPath(caller_, ExpandMountPath(request.path, caller_, anchors));
    if (!found || !AddWayTo(*found, mount_plan_)) continue;
    if (NameOf(found->real) == "bin") program_folders.insert(found->real);
    if (!request.optional) WantLinksIn(found->real);
  }
  for (const std::string& folder : program_folders) RETURN_IF_ERROR(AddProgramsIn(folder));
  WantLinksIn(anchors.workspace);
  return absl::OkStatus();
}

absl::Status LinkedPaths::AddProgramsIn(const std::string& folder) {
  for (const std::string& link : LinksIn(caller_, folder)) {
    const std::optional<HostPath> program = FindHostPath(caller_, link);
    if (!program || AddWayTo(*program, mount_plan_)) continue;
    if (S_ISREG(program->mode) && (program->mode & S_IXUSR) != 0 &&
        IsUsersLink(caller_, link, *program))
      RETURN_IF_ERROR(
          ShowHostPath(caller_, WithItsPackages(caller_, *program), false, mount_plan_).status());
    Want(link, *program);
  }
  return absl::OkStatus();
}

void LinkedPaths::WantLinksIn(const std::string& folder) {
  for (const std::string& link : LinksIn(caller_, folder)) {
    if (const std::optional<HostPath> target = FindHostPath(caller_, link))
      Want(link, *target, NameOf(link) == ".git");
  }
}

void LinkedPaths::Want(const std::string& source, const HostPath& target, bool writable) {
  // The sandbox has its own of these.
  for (const char* own : {"/dev", "/proc", "/sys"}) {
    if (IsWithin(target.real, own)) return;
  }
  wanted_.insert({source, {target, writable}});
}

std::string LinkedPaths::Finish() {
  constexpr size_t kMostNamed = 3;
  std::erase_if(wanted_,
                [this](const auto& each) { return AddWayTo(each.second.target, mount_plan_); });
  if (wanted_.empty()) return "";
  std::vector<std::string> sources;
  std::set<std::string> flags;
  for (const auto& [source, wanted] : wanted_) {
    if (sources.size() == kMostNamed) break;
    sources.push_back(Printable(absl::StripPrefix(source, mount_plan_.anchors.workspace + "/")));
    flags.insert(CommandLine({"--mount", wanted.target.real + (wanted.writable ? ":rw" : "")}));
  }
  const size_t more = wanted_.size() - sources.size();
  return absl::StrCat("the sandbox lacks what these lead to: ", absl::StrJoin(sources, ", "),
                      more > 0 ? absl::StrCat(" and ", more, " more") : "",
                      "; if you mean to show it: ", absl::StrJoin(flags, " "));
}

}  // namespace picket
