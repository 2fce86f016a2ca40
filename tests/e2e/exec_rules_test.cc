#include <sys/syscall.h>

#include "base/files.h"
#include "base/text.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {

namespace {

using ExecRules = OnEachTier;
ON_EACH_SENSED_TIER(ExecRules);
RUN_SUITE_IN(ExecRules, kGuest61Tracepoints, kGuest612Lsm);

TEST_P(ExecRules, ADeniedProgramDoesNothingAndItsCallerGoesOn) {
  UseRules(
      "- {id: no-stamp, on: exec, match: {program: touch, args: {all: [stamp, [-a, -m]]}}, action: "
      "deny, reason: Ask first.}");
  const Outcome run = Run("touch -m stamp; echo $?; touch -m other");
  EXPECT_FALSE(workspace_.Has("stamp"));
  EXPECT_TRUE(workspace_.Has("other"));
  EXPECT_EQ(run.out, "137\n");
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.err, HasSubstr("picket: denied exec touch -m stamp, and killed the process (rule "
                                 "no-stamp): Ask first.\n"));
  const Json hit = run.Hit("no-stamp");
  EXPECT_EQ(hit["args"], Json({"touch", "-m", "stamp"}));
  EXPECT_EQ(hit["cwd"], workspace_.path());
  EXPECT_EQ(hit["outcome"], "killed");
  EXPECT_EQ(hit["process"]["parent"], RealPath("/bin/sh").value_or(""));
}

TEST_P(ExecRules, DenyingAllButTheCommandSparesTheRuntimesSetUp) {
  UseRules("- {id: only-sh, on: exec, except: [{program: /bin/sh}], action: kill}");
  EXPECT_EQ(Run("echo fine").out, "fine\n");
  EXPECT_EQ(Run("touch stamp").result["rule"], "only-sh");
  EXPECT_FALSE(workspace_.Has("stamp"));
}

TEST_P(ExecRules, ALinkAndAScriptMatchByTheirNames) {
  workspace_.Write("deploy.sh", "#!/bin/sh\necho deployed\n", 0755);
  ASSERT_EQ(symlink("/bin/echo", workspace_.PathOf("python3").c_str()), 0);
  UseRules(
      "- {id: link, on: exec, match: {program: python3}, action: deny}\n- {id: script, on: exec, "
      "match: {program: deploy.sh}, action: deny}");
  const Outcome run = Run("./python3 linked; ./deploy.sh; /bin/echo plain");
  EXPECT_EQ(run.out, "plain\n");
  EXPECT_EQ(run.Hit("link")["process"]["program"], RealPath("/bin/echo").value_or(""));
  EXPECT_EQ(run.Hit("script")["process"]["invoked_as"], workspace_.PathOf("deploy.sh"));
}

using ExecFields = EndToEnd;
RUN_SUITE_IN(ExecFields, kGuest61Tracepoints, kGuest612Lsm);

TEST_F(ExecFields, AncestrySurvivesADoubleFork) {
  UseRules(
      "- {id: under-xargs, on: exec, match: {program: touch, ancestor: xargs}, action: deny}\n- "
      "{id: child, on: exec, match: {parent: xargs}}");
  workspace_.Write("daemon",
                   "(setsid sh -c '" + Await("orphaned") + "/bin/touch stamp; echo > done' &)");
  const Outcome run = Run(
      "echo daemon | xargs sh; : >orphaned; until test -e done; do sleep 0.05; done; touch other");
  EXPECT_FALSE(workspace_.Has("stamp"));
  EXPECT_TRUE(workspace_.Has("other"));
  EXPECT_THAT(run.Hit("under-xargs")["process"]["ancestors"].dump(), HasSubstr("/xargs"));
  EXPECT_EQ(run.Hit("child")["args"], Json({"sh", "daemon"}));
}

TEST_F(ExecFields, AScriptIsKnownAsItWasTypedEvenThroughEnv) {
  workspace_.Write("bin/tool", "#!/usr/bin/env sh\necho ran $1; touch stamp; true\n", 0755);
  UseRules(
      "- {id: typed, on: exec, match: {command: 'tool publish*'}, action: deny}\n- {id: under, on: "
      "exec, match: {ancestor: tool}, action: deny}");
  EXPECT_EQ(Run("bin/tool publish now; bin/tool build; touch other").out, "ran build\n");
  EXPECT_FALSE(workspace_.Has("stamp"));
  EXPECT_TRUE(workspace_.Has("other"));
}

TEST_F(ExecFields, WrittenMeansMadeOrChangedInThisSandbox) {
  workspace_.Write("old.sh", "#!/bin/sh\necho old\n", 0755);
  workspace_.Write("edited.sh", "#!/bin/sh\n", 0755);
  UseRules("- {id: fresh, on: exec, match: {written: true}, action: deny}");
  const Outcome run =
      Run("./old.sh; cp /bin/echo a; mv a b; ./b copied; echo 'echo edited' >> edited.sh; "
          "./edited.sh; mkdir d; cp old.sh d/s; mv d e; e/s");
  EXPECT_EQ(run.out, "old\n");
  EXPECT_EQ(run.result["violations"]["fresh"], 3);
  EXPECT_EQ(Run("./b next-run").out, "next-run\n");
}

TEST_F(ExecFields, StdinIsAPipeOnlyWhereTheWorkloadOrItsCallerMadeOne) {
  UseRules("- {id: piped, on: exec, match: {program: sh, stdin: pipe}, action: deny}");
  workspace_.Write("input", "");
  EXPECT_EQ(Execute({"sh", "-c",
                     CommandLine(
                         RunCommand({"sh", "-c", "echo 'echo piped' | sh; sh -c 'echo direct'"})) +
                         " < input"})
                .out,
            "direct\n");
}

TEST_F(ExecFields, PaddingCannotPushAnArgumentOutOfSight) {
  UseRules(
      "- {id: force, on: exec, match: {program: touch, command: '* --no-such'}, action: deny}");
  const Outcome run = RunDirectly({"touch", "stamp", "--date", std::string(40'000, ' ')});
  EXPECT_FALSE(workspace_.Has("stamp"));
  EXPECT_EQ(run.Hit("force")["truncated"], Json::array({"args"}));
  EXPECT_EQ(run.status, 137);
  EXPECT_EQ(run.result["rule"], "force");
}

}  // namespace

}  // namespace picket
