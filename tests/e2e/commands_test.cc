#include <sys/stat.h>

#include "absl/strings/match.h"
#include "base/child.h"
#include "base/files.h"
#include "base/text.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {

namespace {

class Commands : public EndToEnd {
 protected:
  static Words AsUser(const std::string& uid, const Words& arguments) {
    Words command = {"setpriv", "--reuid", uid, "--regid", uid, "--clear-groups", PICKET_PROGRAM};
    command.insert(command.end(), arguments.begin(), arguments.end());
    return command;
  }

  // Runs the command where `source` covers `target`, which nobody else sees.
  Outcome WithCovered(const std::string& source, const std::string& target, Words command) const {
    command.insert(command.begin(),
                   {"unshare", "--mount", "sh", "-c",
                    R"(mount --bind "$0" "$1" && shift && exec "$@")", source, target});
    return Execute(command);
  }
};

TEST_F(Commands, ARunThatCannotStartSaysWhyOnceAndStartsNothing) {
  const std::string broken =
      files_.Write("broken.yaml", "rules:\n- {id: a, on: exec, acton: kill}");
  for (const auto& [flags, cause] : std::vector<std::pair<Words, std::string>>{
           {{"--policy", broken}, "broken.yaml:2:21: unknown key"},
           {{"--policy", "absent.yaml"}, "absent.yaml: No such file"},
           {{"--root"}, "needs the microvm tier"},
           {{"--memory", "lots"}, "--memory: \"lots\" is not a size"},
           {{"--mount", "/no/such"}, "/no/such: No such file"},
           {{"--workspace", "/"}, "narrower"},
           {{"--name", "../x"}, "--name"},
           {{"--audit", "/no/such/copy"}, "--audit"},
           {{"--alow", "ok.test"}, "unknown option --alow"}}) {
    const Outcome run = Run("touch stamp", flags);
    EXPECT_EQ(run.status, 125) << cause;
    EXPECT_THAT(run.err,
                ::testing::AllOf(HasSubstr(cause), ::testing::MatchesRegex("picket: [^\n]*\n")));
    EXPECT_THAT(TextOf(run.result, "error"), HasSubstr(cause));
    EXPECT_FALSE(workspace_.Has("stamp"));
  }
}

TEST_F(Commands, AMissingRuntimeOrKernelFeatureIsNamedAndNothingWeakerIsUsed) {
  tier_ = "container";
  const std::string empty = ParentOf(files_.Write("empty/nothing", ""));
  const std::string runc = RealPath(FindSystemProgram("runc").value_or("")).value_or("");
  SKIP_UNLESS(!runc.empty(), "needs runc");
  const Outcome no_runc =
      WithCovered(files_.Write("plain", ""), runc, RunCommand({"touch", "stamp"}));
  EXPECT_EQ(no_runc.status, 125);
  EXPECT_THAT(no_runc.err, HasSubstr("apt-get install runc"));
  EXPECT_THAT(WithCovered(files_.PathOf("plain"), runc, {PICKET_PROGRAM, "doctor"}).out,
              ::testing::ContainsRegex("GAP +container tier"));

  UseOwnState();
  const Outcome no_btf = WithCovered(empty, "/sys/kernel/btf", RunCommand({"touch", "stamp"}));
  EXPECT_EQ(no_btf.status, 125);
  EXPECT_THAT(no_btf.err, HasSubstr("no BTF"));
  EXPECT_FALSE(workspace_.Has("stamp"));
}

TEST_F(Commands, DoctorLoadsTheSensorAndProvokesADenial) {
  const Outcome doctor = Picket({"doctor", "--json"});
  EXPECT_THAT(doctor.out, HasSubstr(R"({"check":"denial","ok":true)"));
  EXPECT_THAT(doctor.out, HasSubstr(R"({"check":"sensor","ok":true)"));
  EXPECT_EQ(doctor.status, 0) << doctor.out;
}
RUN_TEST_IN(Commands, DoctorLoadsTheSensorAndProvokesADenial, kGuest61Tracepoints, kGuest61Lsm,
            kGuest612Lsm);

TEST_F(Commands, WithoutRootRunElevatesItselfAndKeepsTheCallersVariables) {
  SKIP_UNLESS(FindSystemProgram("sudo"), "needs sudo");
  variables_ = {"TOKEN=hunter2"};
  const Words run = {PICKET_PROGRAM, "run", "--env", "TOKEN", "--result",
                     "result.json",  "--",  "sh",    "-c",    "id -u; echo $TOKEN; exit 9"};
  const Scratch roots;
  const Outcome refused = WithCovered(roots.Write("nobody-may", "Defaults !fqdn, !syslog\n", 0440),
                                      "/etc/sudoers", AsUser("4321", {run.begin() + 1, run.end()}));
  EXPECT_EQ(refused.status, 125);
  EXPECT_THAT(workspace_.Read("result.json"), HasSubstr("needs root"));

  const Outcome granted = AsCaller(run);
  EXPECT_EQ(granted.out, "4321\nhunter2\n") << granted.err;
  EXPECT_EQ(granted.status, 9);
  EXPECT_THAT(workspace_.Read("result.json"), HasSubstr(state_));
}

TEST_F(Commands, ATrailIsReadableByItsCallerAloneAndWritableByNoUser) {
  const std::string trail = TextOf(Run("true", {"--name", "theirs"}).result, "trail");
  EXPECT_THAT(Picket({"log", "theirs"}).out, HasSubstr("end with status 0"));
  EXPECT_THAT(Picket({"ps", "--since", "1h"}).out, HasSubstr("theirs"));
  EXPECT_THAT(Execute(AsUser("4322", {"log", "theirs"})).err, HasSubstr("Permission denied"));
  EXPECT_THAT(Execute(AsUser("4322", {"ps", "--all"})).out, Not(HasSubstr("theirs")));
  EXPECT_NE(AsCaller({"truncate", "-s0", trail}).status, 0);
}

TEST_F(Commands, ALinkThatTheWorkloadPlantsDoesNotSteerRootsFiles) {
  const std::string victim = files_.Write("victim", "intact");
  EXPECT_EQ(
      Run("ln -s " + victim + " copy; ln -s " + files_.path() + " out", {"--audit", "copy"}).status,
      0);
  EXPECT_THAT(workspace_.Read("copy"), HasSubstr("\"type\":\"end\""));
  EXPECT_THAT(Run("true", {"--audit", "out/victim"}).err, HasSubstr("link"));
  EXPECT_THAT(Run("echo x > out/victim", {"--mount", "out:rw"}).err,
              HasSubstr("link out of the workspace"));
  EXPECT_EQ(files_.Read("victim"), "intact");
}

TEST_F(Commands, AWorkloadsTextStaysText) {
  UseRules("- {id: any, on: exec, match: {program: 'true'}}");
  const Outcome run = RunDirectly({"true", "\x1b[2J\npicket: forged \xff"});
  EXPECT_EQ(run.Hit("any")["args_base64"][1], "G1sySgpwaWNrZXQ6IGZvcmdlZCD/");
  for (const std::string& shown :
       {run.err, Picket({"log", "last"}).out, Picket({"ps", "--all"}).out}) {
    EXPECT_THAT(shown,
                ::testing::AllOf(HasSubstr("\\x1b[2J\\npicket: forged"), Not(HasSubstr("\x1b"))));
  }
}

TEST_F(Commands, LogFollowsALiveRunAndANameIsUsedByOneAtATime) {
  const auto process =
      Start("echo up; until test -e go; do sleep 0.05; done; cat go", {"--name", "live"});
  ASSERT_TRUE(process->Prints("up"));
  EXPECT_THAT(Run("touch stamp", {"--name", "live"}).err, HasSubstr("running already"));
  EXPECT_THAT(Picket({"resume", "live"}).err, HasSubstr("not frozen"));
  Process log({PICKET_PROGRAM, "log", "--follow", "live"}, "/", Environment());
  ASSERT_TRUE(log.Prints("exec sleep"));
  workspace_.Write("go", "");
  EXPECT_THAT(log.Wait().out, ::testing::ContainsRegex("exec cat go.*end with status 0"));
  const std::string first = TextOf(Finish(*process).result, "trail");
  EXPECT_NE(TextOf(Run("true", {"--name", "live"}).result, "trail"), first);
  EXPECT_FALSE(workspace_.Has("stamp"));
  EXPECT_EQ(Picket({"kill", "live"}).status, 1);
}

TEST_F(Commands, CheckTellsAFindingFromMisuse) {
  const std::string rule =
      "rules: [{id: keep, on: file, match: {path: .env}, action: deny, examples: {hit: [{path: ";
  const Outcome fine =
      Picket({"check", "--hooks", "tracepoints", files_.Write("fine.yaml", rule + ".env}]}}]")});
  EXPECT_EQ(fine.status, 0);
  EXPECT_THAT(fine.out, ::testing::ContainsRegex("keep +file +deny +stopped .read., detected"));
  EXPECT_THAT(fine.err, HasSubstr("warning"));
  EXPECT_EQ(Picket({"check", files_.Write("wrong.yaml", rule + "other}]}}]")}).status, 1);
  EXPECT_THAT(Picket({"check", files_.PathOf("fine.yaml")}).out,
              ::testing::ContainsRegex(UsesLsm() ? "keep +file +deny +prevented.*with lsm"
                                                 : "with tracepoints"));
  EXPECT_EQ(Picket({"check"}).status, 2);
  EXPECT_EQ(Picket({"chek"}).status, 2);
}

}  // namespace

}  // namespace picket
