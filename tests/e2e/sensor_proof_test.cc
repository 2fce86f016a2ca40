// No workload starts unless the sensor has been seen to enforce in its cgroup.

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <bpf/bpf.h>
#include <fcntl.h>

#include <csignal>
#include <filesystem>

#include "agent/api/sandbox_registry.h"
#include "base/files.h"
#include "control/cgroup.h"
#include "control/cgroup_tree.h"
#include "policy/compile/compile.h"
#include "sensor/sensor.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

using CgroupNamespace = OnEachTier;
RUN_SUITE_IN(CgroupNamespace, kGuest61Tracepoints, WithContainer(kGuest612LsmSlow));
ON_EACH_TIER(CgroupNamespace);

// As in a dev container: the top of what it sees is two levels down, and holds its processes.
TEST_P(CgroupNamespace, RulesAndLimitsHoldInsideOne) {
  UseOwnState();
  Cgroup outer(Must(FindCgroupLayout()), absl::StrCat("picket-test-", getpid()));
  ASSERT_TRUE(outer.Create({}).ok());
  const std::string top = outer.path() + "/container";
  ASSERT_TRUE(MakeFolder(top, 0755).ok());
  if (!Must(FindCgroupLayout()).hybrid())
    ASSERT_TRUE(WriteExisting(outer.path() + "/cgroup.subtree_control", "+memory +pids").ok());
  const auto inside = [&](const Words& command) {
    Words words = {
        "sh", "-c", R"(echo $$ >"$0/cgroup.procs" && exec unshare --cgroup --mount "$@")",
        top,  "sh", "-c",
        R"(
      findmnt -rn -t cgroup,cgroup2 -o TARGET,FSTYPE,FS-OPTIONS | while read -r place type options
      do umount "$place" && mount -t "$type" -o "$options" "$type" "$place"; done
      exec "$@")",  "sh"};
    words.insert(words.end(), command.begin(), command.end());
    return words;
  };
  EXPECT_THAT(Execute(inside({PICKET_PROGRAM, "doctor", "--json"})).out,
              HasSubstr(R"({"check":"denial","ok":true)"));

  // A fresh container, since doctor may have rearranged the first.
  RemoveCgroups({top}).IgnoreError();
  ASSERT_TRUE(MakeFolder(top, 0755).ok());
  UseRules("- {id: no, on: exec, match: {program: touch}, action: kill}");
  Process process(inside(RunCommand({"sh", "-c", "/bin/touch stamp; echo survived"})),
                  workspace_.path(), Environment());
  const Outcome run = Finish(process);
  EXPECT_EQ(run.status, 137) << run.err;
  EXPECT_EQ(run.out, "");
  EXPECT_FALSE(workspace_.Has("stamp"));
  // Its agent is in that cgroup.
  TearDown();
}

using SensorProof = OnEachTier;
RUN_SUITE_IN(SensorProof, kGuest61Tracepoints, kGuest612Lsm);
INSTANTIATE_TEST_SUITE_P(, SensorProof, ::testing::Values("process", "container", "gvisor"),
                         [](const auto& tier) { return std::string(tier.param); });

// The agent inherits a sensor whose hooks are no longer attached.
TEST_P(SensorProof, NothingStartsUnderASensorThatJudgesNothing) {
  UseOwnState();
  const StateFolder state(state_);
  ASSERT_TRUE(state.Prepare().ok());
  std::vector<Fd> held;
  {
    const SensorObjects objects = Must(SensorObjects::Load(state, TestedHooks()));
    Json note = Json::parse(Must(ReadFile(state_ + "/sensor.json")));
    const Json ids = note["ids"];
    for (const auto& [name, id] : ids.items()) {
      if (name.starts_with("link ")) note["ids"].erase(name);
      if (name.starts_with("map ")) held.emplace_back(bpf_map_get_fd_by_id(id));
      if (name.starts_with("program ")) held.emplace_back(bpf_prog_get_fd_by_id(id));
    }
    ASSERT_TRUE(ReplaceFile(state_ + "/sensor.json", note.dump(), 0644).ok());
  }
  ASSERT_TRUE(
      WriteRegistryEntry(state, {"earlier", state_ + "/none", {state_ + "/no-cgroup"}}).ok());

  const Outcome run = Run("touch stamp");
  EXPECT_EQ(run.status, 125);
  EXPECT_THAT(run.err, HasSubstr("the sensor does not enforce"));
  EXPECT_FALSE(workspace_.Has("stamp"));
}

// Each of these guests is booted so that another set of hooks is the strongest that holds.
using HookChoice = EndToEnd;
RUN_SUITE_IN(HookChoice, kGuest61Lsm, kGuestFmodRet, kGuestPreempting, kGuestNewest, kGuestArm64);

TEST_F(HookChoice, TheTrialPicksTheStrongestSetThatHolds) {
  UseOwnState();
  std::filesystem::remove(state_ + "/agent.yaml");
  workspace_.Write("photo", "");
  UseRules("- {id: keep, on: file, match: {path: '**/photo', access: delete}, action: deny}");
  const Outcome run = Run("rm photo");
  ASSERT_FALSE(run.trail.empty()) << run.err;
  EXPECT_EQ(run.trail[0]["sensor"], NameIn(kHookSetNames, TestedHooks()));
  EXPECT_EQ(run.StrengthOf("keep"), UsesLsm() ? "prevented" : "detected");
  EXPECT_EQ(workspace_.Has("photo"), UsesLsm());
}

TEST_F(HookChoice, OneThatDoesNotHoldIsNotUsedOnRequest) {
  UseOwnState();
  const bool preempts = absl::StrContains(Must(ReadFile("/proc/cmdline")), "preempt=full");
  for (const HookSet hooks : {HookSet::kLsm, HookSet::kFmodRet}) {
    if (UsesLsm() && hooks >= TestedHooks()) continue;
    const std::string setting = "hooks: " + NameIn(kHookSetNames, hooks);
    ASSERT_TRUE(ReplaceFile(state_ + "/agent.yaml", setting, 0644).ok());
    const Outcome run = Run("touch stamp");
    EXPECT_THAT(run.err,
                HasSubstr(preempts && hooks == HookSet::kFmodRet ? "skips such a program"
                                                                 : "the configuration asks for"));
  }
  EXPECT_FALSE(workspace_.Has("stamp"));
}

using Binding = EndToEnd;
RUN_SUITE_IN(Binding, kGuest612Lsm);

TEST_F(Binding, OneThatFailsLeavesTheEarlierInForce) {
  const auto sensor =
      Must(Sensor::Create(Must(SensorObjects::Attach(TestedHooks())), [](const EventView&) {}));
  Cgroup cgroup(Must(FindCgroupLayout()), absl::StrCat("picket-test-", getpid()));
  ASSERT_TRUE(cgroup.Create({}).ok());
  const Tables tables = Must(
      Compile(Must(PolicyFrom("rules: [{id: no, on: exec, match: {program: touch}, action: deny}]"))
                  .rules));
  const auto first = Must(sensor->Bind({.cgroup = cgroup.path(), .tables = tables.bytes}));
  EXPECT_FALSE(sensor->Bind({.cgroup = cgroup.path(), .tables = tables.bytes}).ok());
  Execute({"sh", "-c", R"(echo $$ >"$0/cgroup.procs"; exec /bin/touch stamp)", cgroup.path()});
  EXPECT_FALSE(workspace_.Has("stamp"));
}

}  // namespace
}  // namespace picket
