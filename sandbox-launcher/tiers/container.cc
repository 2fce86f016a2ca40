// The container tier: runc makes the namespaces and drops the privileges.
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <set>

#include "base/child.h"
#include "base/files.h"
#include "base/json.h"
#include "sandbox-launcher/inherited.h"
#include "sandbox-launcher/init/protocol.h"
#include "sandbox-launcher/mounts/root.h"
#include "sandbox-launcher/tiers/spawn.h"
#include "sandbox-launcher/tiers/tier.h"

namespace picket {

namespace {

// Init installs the seccomp program, and the supervisor sets the limits, as on every tier.
Json OciConfig(const TierRequest& request, const std::string& root) {
  Json capabilities;
  for (const char* set : {"bounding", "effective", "inheritable", "permitted", "ambient"})
    capabilities[set] = Json::array();
  Json namespaces;
  for (const char* type : {"mount", "pid", "network", "ipc", "uts", "cgroup"})
    namespaces.push_back({{"type", type}});
  const Json process = {{"user",
                         {{"uid", request.mount_plan.uid},
                          {"gid", request.mount_plan.gid},
                          {"additionalGids", request.mount_plan.groups}}},
                        {"args", Json::array({kInitPath})},
                        {"env", Json::array({"HOME=/"})},
                        {"cwd", "/"},
                        {"capabilities", capabilities},
                        {"noNewPrivileges", true}};
  const Json proc = {{"destination", "/proc"},
                     {"type", "proc"},
                     {"source", "proc"},
                     {"options", {"nosuid", "nodev", "noexec"}}};
  // Given a bind mount there, runc leaves /dev as it was built.
  const Json devices = {{"destination", "/dev"},
                        {"type", "bind"},
                        {"source", root + "/dev"},
                        {"options", Json::array({"rbind"})}};
  return {{"ociVersion", "1.0.2"},
          {"root", {{"path", root}}},
          {"hostname", request.mount_plan.hostname},
          {"process", process},
          {"mounts", Json::array({proc, devices})},
          {"linux",
           {{"cgroupsPath", request.cgroup.OciPath()},
            {"namespaces", namespaces},
            {"maskedPaths", kMaskedProcFiles}}}};
}

// The bundle and runc's state live in this mount namespace, and vanish with it.
absl::Status BecomeRunc(const TierRequest& request, const std::string& runc) {
  ASSIGN_OR_RETURN(const std::string root,
                   BuildRoot(request.mount_plan, request.cgroup, request.stage));
  RETURN_IF_ERROR(
      ReplaceFile(request.stage + "/config.json", ToLine(OciConfig(request, root)), 0600));
  return ExecWith(
      request, {request.control}, runc,
      {"runc", "--root", request.stage + "/state", "run", "--detach", "--no-new-keyring",
       "--preserve-fds", "1", "--bundle", request.stage, NameOf(request.cgroup.path())});
}

class ContainerTier : public Tier {
 public:
  absl::Status CheckAvailable(const Caller& /*caller*/) const override {
    if (runc_) return absl::OkStatus();
    return Error(
        "the container tier needs runc, which is not installed; install it (apt-get install runc), "
        "or choose --tier process");
  }

  absl::Status StartInit(const TierRequest& request) override {
    groups_.insert(request.mount_plan.groups.begin(), request.mount_plan.groups.end());
    groups_.insert(request.mount_plan.gid);
    // When runc leaves, init becomes this process's child.
    RETURN_IF_ERROR(Check(prctl(PR_SET_CHILD_SUBREAPER, 1), "cannot adopt the container"));
    ASSIGN_OR_RETURN(const pid_t runc, Spawn(CLONE_NEWNS, request, [&request, path = *runc_] {
                       return BecomeRunc(request, path);
                     }));
    const int status = WaitFor(runc);
    return status == 0 ? absl::OkStatus() : Error("runc failed with status ", status);
  }

  // runc takes a group's number for a name first, and looks that up in the image's /etc/group.
  absl::Status Locate(pid_t init, const Cgroup& cgroup) override {
    ASSIGN_OR_RETURN(const std::vector<gid_t> groups, ReadGroups(init));
    for (const gid_t group : groups) {
      if (!groups_.contains(group))
        return Error("runc put the workload in group ", group, ", which is not the caller's");
    }
    return Tier::Locate(init, cgroup);
  }

 private:
  std::set<gid_t> groups_;
  std::optional<std::string> runc_ = FindSystemProgram("runc");
};

}  // namespace

std::unique_ptr<Tier> MakeContainerTier() { return std::make_unique<ContainerTier>(); }

}  // namespace picket
