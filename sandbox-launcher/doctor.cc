#include "sandbox-launcher/doctor.h"

#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "agent/api/config.h"
#include "base/files.h"
#include "base/text.h"
#include "control/cgroup.h"
#include "control/systemd_scope.h"
#include "gateway/confine.h"
#include "policy/compile/compile.h"
#include "policy/compile/strength.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/service/client.h"
#include "sandbox-launcher/tiers/tier.h"
#include "sensor/hook_set.h"
#include "sensor/sensor.h"

namespace picket {

namespace {

Finding From(std::string name, const absl::Status& status, const std::string& when_ok) {
  return {std::move(name), status.ok(), status.ok() ? when_ok : std::string(status.message())};
}

Finding ExamineKernel() {
  utsname system{};
  uname(&system);
  const std::vector<std::string> parts = absl::StrSplit(system.release, absl::ByAnyChar(".-"));
  std::pair version(0, 0);
  const bool parsed = parts.size() > 1 && absl::SimpleAtoi(parts[0], &version.first) &&
                      absl::SimpleAtoi(parts[1], &version.second);
  const bool recent = parsed && version >= std::pair(6, 1);
  return {"kernel", recent,
          absl::StrCat("Linux ", system.release, recent ? "" : "; install 6.1 or later")};
}

Finding ExamineSeccomp() {
  const uint32_t action = SECCOMP_RET_ERRNO;
  return From("seccomp",
              Check(syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action),
                    "use a kernel built with CONFIG_SECCOMP_FILTER"),
              "syscall rules by name and flags are prevented");
}

void ExamineCgroups(std::vector<Finding>& findings) {
  const absl::StatusOr<CgroupLayout> layout = FindCgroupLayout();
  findings.push_back(
      From("cgroups", layout.status(),
           layout.ok() && layout->hybrid() ? "hybrid: v2 beside v1 controllers" : "pure v2"));
  if (!layout.ok()) return;
  for (const std::string controller : {"memory", "pids", "cpu"}) {
    findings.push_back(From(controller + " limit", CheckController(*layout, controller),
                            layout->legacy.contains(controller) ? "cgroup v1" : "cgroup v2"));
  }
}

// Picket makes its own namespaces as root, so only a workload's meet this restriction of Ubuntu's.
void ExamineUserNamespaces(std::vector<Finding>& findings) {
  constexpr const char* kSetting = "apparmor_restrict_unprivileged_userns";
  if (ReadFile(absl::StrCat("/proc/sys/kernel/", kSetting)).value_or("") != "1\n") return;
  findings.push_back({"user namespaces", false,
                      absl::StrCat("AppArmor restricts them (kernel.", kSetting,
                                   "), so under nested_namespaces a browser can make its own "
                                   "sandbox only with an AppArmor profile that allows userns. "
                                   "Nothing else in Picket is affected"),
                      true});
}

// Binds a cgroup as a run does, which fails unless a test process is denied in it.
absl::Status TryDenial(SensorObjects objects) {
  ASSIGN_OR_RETURN(const auto sensor, Sensor::Create(std::move(objects), [](const EventView&) {}));
  const std::string name = absl::StrCat("picket-doctor-", arc4random());
  ASSIGN_OR_RETURN(CgroupLayout layout, ClaimCgroupLayout(name, "Picket's test of a denial"));
  Cgroup cgroup(std::move(layout), name);
  RETURN_IF_ERROR(cgroup.Create({}));
  ASSIGN_OR_RETURN(const Tables none, Compile({}));
  return sensor->Bind({.cgroup = cgroup.path(), .tables = none.bytes}).status();
}

std::string DescribeHooks(HookSet hooks, bool configured) {
  if (CanRefuse(hooks))
    return absl::StrCat(
        NameIn(kHookSetNames, hooks),
        ": files, connects and execs are prevented; execs by their arguments are stopped");
  return absl::StrCat(
      "tracepoints: IP connects are prevented; execs, reads and Unix connects stopped; file "
      "changes detected, unless a mount prevents them. No LSM hooks: ",
      configured ? "the configuration says so"
                 : absl::StrCat(TryHooks(HookSet::kLsm).message(),
                                ". No fmod_ret hooks: ", TryHooks(HookSet::kFmodRet).message()));
}

void ExamineSensor(std::optional<HookSet> wanted, std::vector<Finding>& findings) {
  LogToStderr();
  const absl::StatusOr<HookSet> hooks = ChooseHooks(wanted);
  absl::StatusOr<SensorObjects> objects =
      hooks.ok() ? SensorObjects::Attach(*hooks) : hooks.status();
  findings.push_back(From("sensor", objects.status(),
                          hooks.ok() ? DescribeHooks(*hooks, wanted.has_value()) : ""));
  if (objects.ok())
    findings.push_back(From("denial", TryDenial(*std::move(objects)),
                            "a test process in a new cgroup was denied a connection and a file"));
}

}  // namespace

std::vector<Finding> ExamineHost(const Caller& caller) {
  const StateFolder& state = caller.state;
  std::vector<Finding> findings = {ExamineKernel(), ExamineSeccomp()};
  ExamineCgroups(findings);
  for (size_t tier = 0; tier < kLaunchedTierNames.size(); ++tier) {
    findings.push_back(From(absl::StrCat(kTierNames[tier], " tier"),
                            MakeTier(static_cast<TierName>(tier))->CheckAvailable(caller),
                            "available"));
    findings.back().optional = static_cast<TierName>(tier) > TierName::kContainer;
  }
  ExamineUserNamespaces(findings);
  if (geteuid() != 0) {
    findings.push_back(From("service", ConnectToService(state).status(), "you need no sudo"));
    findings.back().optional = true;
    findings.push_back({"sensor", false, "only root can try it; run: sudo picket doctor"});
    return findings;
  }
  const absl::StatusOr<AgentConfig> config = LoadAgentConfig(state, "");
  findings.push_back(From(
      "configuration", config.status(),
      config.ok() ? "the node's policy has " + Counted(config->policy.rules.size(), "rule") : ""));
  if (config.ok() && config->admit.admits_anyone())
    findings.push_back(
        From("landlock", CheckLandlock(), "confines the gateways of admitted users"));
  ExamineSensor(config.ok() ? config->hooks : std::nullopt, findings);
  findings.push_back(From("state folder", state.Prepare(), state.path()));
  return findings;
}

}  // namespace picket
