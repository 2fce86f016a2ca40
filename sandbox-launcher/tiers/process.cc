#include "sandbox-launcher/tiers/process.h"

#include <sched.h>
#include <unistd.h>

#include <memory>

#include "sandbox-launcher/mounts/root.h"
#include "sandbox-launcher/tiers/spawn.h"

namespace picket {
namespace {

absl::Status BecomeInit(const TierRequest& request) {
  const MountPlan& mount_plan = request.mount_plan;
  RETURN_IF_ERROR(Check(unshare(CLONE_NEWCGROUP), "cannot make a cgroup namespace"));
  RETURN_IF_ERROR(Check(sethostname(mount_plan.hostname.data(), mount_plan.hostname.size()),
                        "cannot set the host name"));
  RETURN_IF_ERROR(RaiseInterface("lo"));
  ASSIGN_OR_RETURN(const std::string root, BuildRoot(mount_plan, request.cgroup, request.stage));
  // A container can have a /proc only if its maker sees one whole.
  RETURN_IF_ERROR(EnterRoot(root, !mount_plan.inner_root));
  if (!mount_plan.inner_root)
    RETURN_IF_ERROR(DropPrivileges(mount_plan.uid, mount_plan.gid, mount_plan.groups));
  return ExecWith(request, {request.control}, kInitPath, {"picket-init"});
}

}  // namespace

absl::Status ProcessTier::CheckAvailable(const Caller& /*caller*/) const {
  for (const char* name : {"mnt", "pid", "net", "ipc", "uts", "cgroup"}) {
    if (access(absl::StrCat("/proc/self/ns/", name).c_str(), F_OK) != 0)
      return Error("this kernel was built without ", name, " namespaces");
  }
  return absl::OkStatus();
}

absl::Status ProcessTier::StartInit(const TierRequest& request) {
  constexpr uint64_t kNamespaces =
      CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS;
  return SpawnInCgroup(kNamespaces, request, [&request] { return BecomeInit(request); }).status();
}

std::unique_ptr<Tier> MakeProcessTier() { return std::make_unique<ProcessTier>(); }

}  // namespace picket
