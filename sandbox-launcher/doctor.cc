#include "sandbox-launcher/doctor.h"

#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "agent/agent.h"
#include "agent/config.h"
#include "agent/hook_set.h"
#include "agent/sensor_objects.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/strength.h"
#include "sandbox-launcher/cgroup_layout.h"
#include "sandbox-launcher/host_mount.h"
#include "sandbox-launcher/tiers/tier.h"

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

}  // namespace

namespace {

Finding ExamineSensor(std::optional<HookSet> wanted) {
  LogToStderr();
  const absl::StatusOr<HookSet> hooks = ChooseHooks(wanted);
  if (!hooks.ok()) return From("sensor", hooks.status(), "");
  if (*hooks == HookSet::kLsm)
    return From(
        "sensor", SensorObjects::Try(*hooks),
        "lsm: files, connects and execs are prevented; execs by their arguments are stopped");
  const std::string cause = wanted ? "the configuration says so" : std::string(TryLsm().message());
  return From(
      "sensor", SensorObjects::Try(*hooks),
      absl::StrCat("tracepoints: IP connects are prevented; execs, reads and Unix connects "
                   "stopped; file changes detected, unless a mount prevents them. No LSM hooks: ",
                   cause));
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
  if (geteuid() != 0) {
    findings.push_back({"sensor", false, "only root can try it; run: sudo picket doctor"});
    return findings;
  }
  const absl::StatusOr<AgentConfig> config = LoadAgentConfig(state, "");
  findings.push_back(From(
      "configuration", config.status(),
      config.ok() ? "the node's policy has " + Counted(config->policy.rules.size(), "rule") : ""));
  findings.push_back(ExamineSensor(config.ok() ? config->hooks : std::nullopt));
  findings.push_back(From("state folder", state.Prepare(), state.path()));
  return findings;
}

}  // namespace picket
