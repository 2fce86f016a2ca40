// The gvisor tier: runsc gives the workload a kernel of its own, in user space.
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "base/child.h"
#include "base/files.h"
#include "base/text.h"
#include "control/gvisor/trace_event_source.h"
#include "policy/compile/egress_rules.h"
#include "policy/syscalls.h"
#include "sandbox-launcher/mounts/root.h"
#include "sandbox-launcher/origins/content_origins.h"
#include "sandbox-launcher/tiers/escape_rules.h"
#include "sandbox-launcher/tiers/gvisor/mounted_marks.h"
#include "sandbox-launcher/tiers/spawn.h"

namespace picket {
namespace {

constexpr const char* kTraceSocket = "@picket-trace";
constexpr absl::Duration kTimeout = absl::Seconds(60);

Json OciMounts(const MountPlan& mount_plan, const std::string& outer) {
  const std::string jail = kJail;
  Json mounts;
  for (const auto& [path, type] :
       {std::pair("/proc", "proc"), {"/dev", "dev"}, {"/dev/pts", "devpts"}})
    mounts.push_back({{"destination", jail + path}, {"type", type}});
  // gVisor caches its root, but looks at these afresh, as files that the host may change need.
  for (const PlannedMount& mount : mount_plan.mounts) {
    if (!mount.tree.valid() && !IsWithin(mount.path, "/dev")) continue;
    mounts.push_back({{"destination", jail + mount.path},
                      {"type", "bind"},
                      {"source", absl::StrCat(outer, jail, mount.path)},
                      {"options", {"rbind", mount.writable ? "rw" : "ro"}}});
  }
  return mounts;
}

// Init is root there, and so out of the workload's reach.
Json OciConfig(const MountPlan& mount_plan, const std::string& outer) {
  Json capabilities;
  for (const char* set : {"bounding", "effective", "permitted"})
    capabilities[set] = {"CAP_DAC_OVERRIDE", "CAP_KILL",        "CAP_SETGID",
                         "CAP_SETPCAP",      "CAP_SETUID",      "CAP_SYS_CHROOT",
                         "CAP_SYS_PTRACE",   "CAP_SYS_RESOURCE"};
  Json namespaces;
  for (const char* type : {"mount", "pid", "ipc", "uts"}) namespaces.push_back({{"type", type}});
  return {{"ociVersion", "1.0.2"},
          {"root", {{"path", outer}}},
          {"hostname", mount_plan.hostname},
          {"process",
           {{"user", {{"uid", 0}, {"gid", 0}, {"additionalGids", mount_plan.groups}}},
            {"args", Json::array({absl::StrCat(kJail, kInitPath)})},
            {"env", Json::array({"HOME=/"})},
            {"cwd", "/"},
            {"capabilities", capabilities}}},
          {"mounts", OciMounts(mount_plan, outer)},
          {"linux", {{"namespaces", namespaces}}}};
}

class GvisorTier : public Tier {
 public:
  absl::Status Adapt(Policy& policy) const override {
    policy.hooks = HookSet::kTrace;
    // Its file server has the bundle's root at /root, and reopens files by their descriptors'
    // numbers, which is all that a failed call shows.
    AddEscapeRules({.files = {absl::StrCat("/root", kJail, "/**"), "/{1,2,3,4,5,6,7,8,9}*"}},
                   policy);
    return absl::OkStatus();
  }

  absl::Status CheckAvailable(const Caller& /*caller*/) const override {
    if (runsc_) return absl::OkStatus();
    return Error(
        "the gvisor tier needs runsc of July 2024 or later; install it (scripts/install-packages "
        "tiers, or apt-get install -t bookworm-backports runsc)");
  }

  absl::Status Prepare(const TierPlan& plan) override {
    for (const PlannedMount& mount : plan.mount_plan.mounts) {
      if (!IsUtf8(mount.path))
        return Error("the gvisor tier cannot use ", Quoted(mount.path),
                     ", whose name is not UTF-8: gVisor can neither mount such a path nor report "
                     "what happens in it; rename the folder, or choose another tier");
    }
    if (plan.mount_plan.refuses_root)
      return Error(
          "gVisor serves files as root, whom the file system of the workspace or of a mount "
          "refuses; choose another tier or, for FUSE, mount it with -o allow_root");
    if (plan.caller.served && plan.policy.workspace_mode == WorkspaceMode::kReview)
      return Error(
          "gVisor makes files as root, which a review through the service does not admit; choose "
          "another tier, or use sudo");
    if (plan.policy.oom_kill == OomKill::kProcess)
      plan.reporter.Tell(
          "warning: gVisor cannot kill one process for want of memory, so the memory limit ends "
          "the whole sandbox");
    plan.policy.oom_kill = OomKill::kSandbox;
    memory_ = plan.policy.limits.memory.value_or(0);
    // gVisor numbers its processors from 0.
    cpu_set_t& processors = plan.workload.settings.inherited.processors;
    const int count = CPU_COUNT(&processors);
    CPU_ZERO(&processors);
    for (int processor = 0; processor < count; ++processor) CPU_SET(processor, &processors);
    plan.workload.settings.enters_jail = true;
    // Init counts, as it does in a cgroup, but is of another user.
    plan.workload.settings.most_processes =
        std::max<int64_t>(1, plan.policy.limits.pids.value_or(0) - 1);
    parts_.host_ports = plan.policy.host_ports;
    parts_.has_main_command = !plan.workload.arguments.empty();
    for (const Rule& rule : plan.policy.rules) {
      if (rule.kind == PK_SYSCALL)
        parts_.named_syscalls.merge(SyscallsOf(rule).value_or(std::set<int>()));
    }
    ASSIGN_OR_RETURN(parts_.marks, FindMountedMarks(plan.policy, plan.mount_plan));
    for (const MountedMark& mark : parts_.marks)
      plan.reporter.Tell(absl::StrCat("marked ", mark.name, " from the start, since ", mark.path,
                                      " is mounted and gVisor could miss a read of it"));
    return absl::OkStatus();
  }

  std::optional<Json> DescribeRuntime() const override {
    return Json{{"name", "runsc"}, {"network", "host"}};
  }

  std::vector<Rule> SensorRules(const Policy& policy) const override {
    return RuntimeRules(policy);
  }

  // Each of the workload's tasks takes a few of the host's.
  Limits HostLimits(const Limits& limits) const override {
    Limits host = limits;
    host.memory = limits.memory.value_or(0) + (64 << 20);
    host.pids = std::min<int64_t>(4 * limits.pids.value_or(0) + 512, 4'000'000);
    return host;
  }

  absl::Status StartInit(const TierRequest& request) override {
    ASSIGN_OR_RETURN(network_, NetworkNamespace::Create());
    Fd listener;
    RETURN_IF_ERROR(network_.Visit([&listener]() -> absl::Status {
      ASSIGN_OR_RETURN(listener, ListenAt(kTraceSocket, SOCK_SEQPACKET));
      return absl::OkStatus();
    }));
    // When runsc leaves, gVisor's kernel and file server become this process's children.
    RETURN_IF_ERROR(Check(prctl(PR_SET_CHILD_SUBREAPER, 1), "cannot adopt the sandbox"));
    ASSIGN_OR_RETURN(const pid_t runsc,
                     SpawnInCgroup(CLONE_NEWNS, request, [&] { return BecomeRunsc(request); }));
    RETURN_IF_ERROR(AwaitInput(listener.get(), runsc, kTimeout));
    ASSIGN_OR_RETURN(parts_.stream, Own(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC),
                                        "cannot hear gVisor"));
    // Runsc waits for the handshake, so its mounts are still there to be held.
    ASSIGN_OR_RETURN(mounts_, Open(absl::StrCat("/proc/", runsc, "/ns/mnt"), O_RDONLY));
    ASSIGN_OR_RETURN(
        root_,
        Open(absl::StrCat("/proc/", runsc, "/root", request.stage, "/outer", kJail), O_PATH));
    std::array<char, 256> greeting{};
    RETURN_IF_ERROR(
        Check(read(parts_.stream.get(), greeting.data(), greeting.size()), "cannot hear gVisor"));
    RETURN_IF_ERROR(WriteAll(parts_.stream.get(), kTraceHandshake));
    if (const int status = WaitFor(runsc); status != 0)
      return Error("runsc failed with status ", status);
    ASSIGN_OR_RETURN(parts_.root, OpenRoot());
    event_source_ = std::make_unique<TraceEventSource>(std::move(parts_));
    return absl::OkStatus();
  }

  absl::Status Locate(pid_t init, const Cgroup& cgroup) override {
    RETURN_IF_ERROR(cgroup.CheckMember(init));
    return network_.AddAliases();
  }

  absl::StatusOr<Fd> OpenRoot() const override { return Open(PathOfFd(root_.get()), O_PATH); }
  absl::Status UseCommittedFiles(const MountPlan& mount_plan,
                                 const CommittedFiles& committed) override {
    ASSIGN_OR_RETURN(Fd root, OpenRoot());
    origins_.emplace(SandboxFiles(std::move(root), mount_plan, committed));
    event_source_->FindOriginsWith(std::bind_front(&ContentOrigins::Of, &*origins_));
    return absl::OkStatus();
  }

  EventSource* event_source() override { return event_source_.get(); }

 private:
  // The bundle and runsc's state live in this mount namespace, and vanish with it.
  absl::Status BecomeRunsc(const TierRequest& request) const {
    RETURN_IF_ERROR(network_.Enter());
    ASSIGN_OR_RETURN(const std::string outer,
                     BuildJailedRoot(request.mount_plan, request.cgroup, request.stage));
    RETURN_IF_ERROR(ReplaceFile("config.json", ToLine(OciConfig(request.mount_plan, outer)), 0600));
    RETURN_IF_ERROR(
        ReplaceFile("trace.json", ToLine(TraceConfig(kTraceSocket, parts_.named_syscalls)), 0600));
    // gVisor tells its workload of as much memory as runsc finds there, and runtimes size their
    // heaps by that.
    RETURN_IF_ERROR(
        ReplaceFile("meminfo", absl::StrCat("MemTotal: ", memory_ >> 10, " kB\n"), 0644));
    RETURN_IF_ERROR(Check(mount("meminfo", "/proc/meminfo", nullptr, MS_BIND, nullptr),
                          "cannot tell gVisor the memory limit"));
    return ExecWith(request, {request.control}, *runsc_,
                    {"runsc", "--root=" + request.stage + "/state", "--platform=systrap",
                     "--network=host", "--ignore-cgroups", "--overlay2=none", "--directfs=false",
                     "--pod-init-config=" + request.stage + "/trace.json", "run", "--detach",
                     "--pass-fd=3:3", "--bundle=" + request.stage, NameOf(request.cgroup.path())});
  }

  std::optional<std::string> runsc_ = FindSystemProgram("runsc");
  TraceEventSource::Parts parts_;
  int64_t memory_ = 0;
  Fd mounts_;
  Fd root_;
  std::optional<ContentOrigins> origins_;
  std::unique_ptr<TraceEventSource> event_source_;
};

}  // namespace

std::unique_ptr<Tier> MakeGvisorTier() { return std::make_unique<GvisorTier>(); }

}  // namespace picket
