#include "sandbox-launcher/mounts/mount_plan.h"

#include <pwd.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/compile/pattern.h"
#include "sandbox-launcher/mounts/host_mount.h"

namespace picket {

namespace {

bool IsFolder(const std::string& path) {
  struct stat info{};
  return stat(path.c_str(), &info) == 0 && S_ISDIR(info.st_mode);
}

bool IsKernelInterface(const std::string& path) {
  return IsWithin(path, "/proc") || IsWithin(path, "/sys") ||
         (IsWithin(path, "/dev") && !IsWithin(path, "/dev/shm"));
}

bool HoldsSystemFolder(const std::string& path) {
  return path == "/etc" || path == "/run" ||
         std::any_of(kSystemFolders.begin(), kSystemFolders.end(),
                     [&path](const char* folder) { return IsWithin(folder, path); });
}

// The caller's own path where it can be, so that tools mounted from there find themselves.
std::string ChooseHome(const Caller& caller, const std::string& workspace) {
  std::string home = RealPath(caller.home).value_or("/");
  const bool unusable = HoldsSystemFolder(home) || IsKernelInterface(home) ||
                        IsWithin(home, "/usr") || IsWithin(home, workspace) || home == "/tmp";
  if (!unusable && IsFolder(home)) return home;
  return IsWithin("/home/picket", workspace) ? "/run/home" : "/home/picket";
}

absl::Status CheckMountable(const std::string& path) {
  if (path != "/" && !IsKernelInterface(path)) return absl::OkStatus();
  return Error(path, " cannot be put into a sandbox, which has its own; name a narrower folder");
}

absl::StatusOr<PlannedMount> PlanMount(const MountRequest& request, const Caller& caller,
                                       const Anchors& anchors) {
  const std::string asked = ExpandMountPath(request.path, caller, anchors);
  const std::optional<std::string> real = RealPath(asked);
  if (!real) return ErrnoError("cannot mount ", asked);
  if (IsWithin(asked, anchors.workspace) && !IsWithin(*real, anchors.workspace)) {
    return Error(
        asked,
        " is a link out of the workspace, which a workload could have made; name the real path");
  }
  RETURN_IF_ERROR(CheckMountable(*real));
  return PlannedMount{.path = *real, .writable = request.writable};
}

}  // namespace

bool MountPlan::Shows(const std::string& path) const {
  // A link's own path has no link in it, so the first that matches is the first on the way.
  for (const auto& [link, target] : links) {
    if (IsWithin(path, link)) return Shows(target + path.substr(link.size()));
  }
  if (const PlannedMount* mount = MountOf(path)) return mount->type == PlannedMount::Type::kHost;
  return image.empty() &&
         std::any_of(kSystemFolders.begin(), kSystemFolders.end(),
                     [&path](const char* folder) { return IsWithin(path, folder); });
}

const PlannedMount* MountPlan::MountOf(const std::string& path) const {
  const auto found =
      std::find_if(mounts.rbegin(), mounts.rend(),
                   [&path](const PlannedMount& mount) { return IsWithin(path, mount.path); });
  return found == mounts.rend() ? nullptr : &*found;
}

std::string MountPlan::PrivateFolderOf(const PlannedMount& mount) const {
  return absl::StrCat(private_folders, "/", &mount - mounts.data());
}

void MountPlan::Add(PlannedMount mount) {
  std::erase_if(mounts, [&mount](const PlannedMount& other) { return other.path == mount.path; });
  const auto place = std::ranges::find_if(
      mounts, [&mount](const PlannedMount& other) { return other.path > mount.path; });
  mounts.insert(place, std::move(mount));
}

void MountPlan::Pin(const std::string& path) {
  const PlannedMount* mount = MountOf(path);
  if (mount == nullptr || !mount->writable || !mount->tree.valid() || mount->path == path) return;
  const auto pins = [&path](const Fence& fence) {
    return fence.type == Fence::Type::kPinned && fence.path == path;
  };
  if (std::ranges::any_of(fences, pins)) return;
  Pin(ParentOf(path));
  fences.push_back({Fence::Type::kPinned, path, true});
}

bool MountPlan::Protect(const std::string& path, Fence::Type how, const std::string& git_folder) {
  const PlannedMount* mount = MountOf(path);
  const auto covers = [&path](const Fence& fence) {
    return IsWithin(path, fence.path) &&
           (fence.type == Fence::Type::kDecoy ||
            (fence.guards_host && fence.type != Fence::Type::kPinned));
  };
  if (mount == nullptr || !mount->writable || mount->type != PlannedMount::Type::kHost ||
      std::ranges::any_of(fences, covers))
    return false;
  if (mount->path != path) Pin(ParentOf(path));
  fences.push_back({how, path, true, git_folder});
  return true;
}

absl::StatusOr<Fd> CloneFor(const MountPlan& mount_plan, const std::string& path, bool writable) {
  return CloneHostTree(path, writable,
                       mount_plan.maps_owner ? std::optional(mount_plan.uid) : std::nullopt);
}

std::string ExpandMountPath(absl::string_view path, const Caller& caller, const Anchors& anchors) {
  const pk_anchor anchor = ConsumeAnchor(path);
  if (anchor == PK_AT_ROOT) return std::string(path);
  return AbsolutePath(absl::StripPrefix(path, "/"),
                      anchor == PK_AT_HOME ? caller.home : anchors.workspace);
}

absl::StatusOr<Anchors> ChooseAnchors(const Caller& caller, const std::string& workspace) {
  const std::optional<std::string> real = RealPath(workspace.empty() ? "." : workspace);
  if (!real)
    return ErrnoError("cannot use the workspace ", Quoted(workspace.empty() ? "." : workspace));
  if (!IsFolder(*real)) return Error("the workspace ", *real, " is not a folder");
  RETURN_IF_ERROR(CheckMountable(*real));
  const passwd* account = getpwuid(caller.uid);
  const bool holds_home =
      *real == "/home" || (account != nullptr && IsWithin(account->pw_dir, *real));
  if (workspace.empty() && (holds_home || HoldsSystemFolder(*real))) {
    return Error("the workload would get all of ", *real,
                 "; start in a project's folder, or say that you mean it with --workspace");
  }
  return Anchors{*real, ChooseHome(caller, *real)};
}

absl::StatusOr<std::vector<PlannedMount>> ListMounts(const Caller& caller, const Anchors& anchors,
                                                     const Policy& policy) {
  std::map<std::string, PlannedMount> mounts;
  for (const std::string& path :
       std::initializer_list<std::string>{"/tmp", "/var/tmp", "/dev/shm", anchors.home}) {
    mounts[path] = {.type = PlannedMount::Type::kPrivate, .path = path, .writable = true};
  }
  for (const MountRequest& request : policy.mounts) {
    if (request.optional && !RealPath(ExpandMountPath(request.path, caller, anchors))) continue;
    ASSIGN_OR_RETURN(PlannedMount mount, request.where.Place(PlanMount(request, caller, anchors)));
    if (request.optional && IsWithin(mount.path, anchors.workspace)) continue;
    if (mount.path == anchors.workspace)
      return request.where.Error(
          "the workspace is mounted already; --workspace-mode sets its access");
    mounts[mount.path] = std::move(mount);
  }
  mounts[anchors.workspace] = {.path = anchors.workspace,
                               .writable = policy.workspace_mode != WorkspaceMode::kReadOnly};

  std::vector<PlannedMount> listed;
  listed.reserve(mounts.size());
  for (auto& [path, mount] : mounts) listed.push_back(std::move(mount));
  return listed;
}

absl::StatusOr<MountPlan> PlanMounts(const Caller& caller, const Anchors& anchors,
                                     const Policy& policy, const std::string& sandbox,
                                     const std::string& image, std::optional<uid_t> user) {
  const bool root = caller.uid == 0 || user;
  const uid_t mapped_id = user.value_or(kUnprivilegedId);
  MountPlan mount_plan{.anchors = anchors,
                       .uid = root ? mapped_id : caller.uid,
                       .gid = root ? mapped_id : caller.gid,
                       .groups = root ? std::vector<gid_t>() : caller.groups,
                       .user = root ? "picket" : caller.name,
                       .hostname = sandbox.substr(0, 63),
                       .image = image,
                       .inner_root = policy.root,
                       .maps_owner = root,
                       .etc = policy.etc};
  ASSIGN_OR_RETURN(mount_plan.mounts, ListMounts(caller, anchors, policy));
  const std::string state = RealPath(caller.state.path()).value_or(caller.state.path());
  for (PlannedMount& mount : mount_plan.mounts) {
    if (mount.type != PlannedMount::Type::kHost) continue;
    if (IsWithin(mount.path, state))
      return Error(mount.path, " is in Picket's state folder, which no workload may see");
    ASSIGN_OR_RETURN(mount.tree, CloneFor(mount_plan, mount.path, mount.writable));
  }
  if (mount_plan.Shows(state))
    mount_plan.mounts.push_back({.type = PlannedMount::Type::kHidden, .path = state});
  return mount_plan;
}

}  // namespace picket
