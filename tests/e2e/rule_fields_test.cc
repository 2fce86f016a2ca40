// Commands by their meaning, listeners, pushes, and the details of processes and files, on a real
// kernel.

#include <string>

#include "tests/e2e/groups.h"
#include "tests/e2e/networked.h"

namespace picket {
namespace {

using RuleFields = OnEachTier;
ON_EACH_SENSED_TIER(RuleFields);
RUN_SUITE_IN(RuleFields, kGuest61Tracepoints, kGuest61Lsm, kGuest612Lsm, kMicrovmTier);

TEST_P(RuleFields, ACommandIsJudgedByItsMeaning) {
  UseRules(
      "- {id: forced, on: exec, match: {program: git, subcommand: push, options: -f, operands: "
      "main}, action: deny}");
  workspace_.Write("git", "#!/bin/sh -eu\necho \"$*\"\n", 0755);
  const Outcome run =
      Run("./git -C a push -fu origin main; ./git push -o -f origin main; ./git commit -m push -f "
          "main; ./git push -f topic");
  EXPECT_EQ(run.out, "push -o -f origin main\ncommit -m push -f main\npush -f topic\n") << run.err;
  EXPECT_EQ(run.Hit("forced")["outcome"], "killed");
  ExpectReplayAgrees(run);
}

TEST_P(RuleFields, AListenerIsJudgedByItsAddressAndASocketOnStdinIsSeen) {
  UseRules(R"(
- {id: exposed, on: listen, match: {outside: true}, action: deny}
- {id: wired, on: exec, match: {stdin: socket}, action: deny})");
  workspace_.Write("listen.pl", R"(use Socket; $| = 1;
sub try { my ($name, $family, $type, $address, $then) = @_;
  if (fork) { wait; return }
  socket(S, $family, $type, 0) or die; !$address or bind(S, $address) or die "$name: $!";
  $type == SOCK_DGRAM or listen(S, 1) or die; print "$name\n"; $then->() if $then; exit }
try("loopback", AF_INET, SOCK_STREAM, pack_sockaddr_in(8001, INADDR_LOOPBACK), sub { open(STDIN, "<&S"); exec "echo", "wired" });
try("loopback6", AF_INET6, SOCK_STREAM, pack_sockaddr_in6(8002, Socket::IN6ADDR_LOOPBACK));
try("unix", AF_UNIX, SOCK_STREAM, pack_sockaddr_un("/tmp/own.sock"), sub { open(STDIN, "<&S"); exec "echo", "piped" });
try("client", AF_INET, SOCK_DGRAM, pack_sockaddr_in(0, INADDR_ANY));
try("any", AF_INET, SOCK_STREAM, pack_sockaddr_in(8003, INADDR_ANY));
try("any6", AF_INET6, SOCK_STREAM, pack_sockaddr_in6(8004, Socket::IN6ADDR_ANY));
try("unbound", AF_INET, SOCK_STREAM);
try("datagrams", AF_INET, SOCK_DGRAM, pack_sockaddr_in(8005, INADDR_ANY));)");
  const Outcome run = Run("perl listen.pl");
  EXPECT_EQ(run.out, "loopback\nloopback6\nunix\npiped\nclient\n") << run.err;
  EXPECT_EQ(run.result["violations"], Json({{"exposed", 4}, {"wired", 1}}));
  EXPECT_EQ(run.Records("listen", "/port", 8001).at(0)["ip"], "127.0.0.1");
  EXPECT_EQ(run.Records("listen", "/port", 8004).at(0)["ip"], "::");
  EXPECT_EQ(run.Records("listen", "/port", 8005).at(0)["protocol"], "udp");
  EXPECT_EQ(run.Records("listen", "/path", "/tmp/own.sock").size(), 1);
  EXPECT_THAT(run.err, HasSubstr("denied listen 0.0.0.0:8003 by perl"));
  ExpectReplayAgrees(run);
}

TEST_P(RuleFields, WhenSeesTheDetailsOfAFilesCallAndOfItsProcess) {
  UseRules(absl::StrCat(R"(
- {id: link, on: file, when: {symlink_target: /etc/passwd}}
- {id: set-id, on: file, when: {mode: "[46]???"}}
- {id: emptied, on: file, match: {path: log}, when: {truncates: yes}}
- {id: climbed, on: file, when: {requested_path: "*/../*", full_path: /etc/hosts}}
- {id: old, on: file, match: {path: late}, when: {older_than: 1s}}
- {id: who, on: exec, match: {program: basename}, when: {terminal: no, privileged: no, not: {capabilities: "*"}, arg1: b, uid: )",
                        kCallerId, "}}"));
  const Outcome run =
      Run("cd /tmp; ln -s ../etc/passwd a; ln -s /etc/hosts b; : >log; echo a >>log; : >log; chmod "
          "755 log; chmod 4755 log; cat /tmp/../etc/hosts /etc/hosts; basename a b; basename b a; "
          "sleep 1.1; : >late");
  EXPECT_EQ(run.Hit("link")["symlink_target"], "../etc/passwd");
  EXPECT_EQ(run.Hit("set-id")["mode"], "4755");
  EXPECT_EQ(run.Hit("emptied")["truncates"], true);
  EXPECT_EQ(run.Hit("climbed")["requested"], "/tmp/../etc/hosts");
  EXPECT_EQ(run.Hit("old")["path"], "/tmp/late");
  EXPECT_EQ(run.Hit("who")["uid"], kCallerId);
  ExpectReplayAgrees(run);
}

using ProgramDigest = OnEachTier;
ON_EACH_TIER(ProgramDigest);

TEST_P(ProgramDigest, IsOfTheFileAsItWasRun) {
  const auto digest = [this](const std::string& path) {
    return Host("sha256sum " + path).substr(0, 64);
  };
  UseRules(absl::StrCat("- {id: known, on: exec, when: {sha256: '", digest("/bin/false"), "'}}"));
  const Outcome run = Run("cp /bin/true a; ./a first; sleep 0.1; cp /bin/false a; ./a second");
  EXPECT_EQ(run.Hit("known")["args"][1], "second");
  EXPECT_EQ(run.Records("exec").at(0)["sha256"], digest("/bin/sh"));
  ExpectReplayAgrees(run);
}

using NewFields = Networked;

TEST_F(NewFields, ATierThatCannotSeeOneRefusesItAndReplaySaysUnknown) {
  const std::string listens = files_.Write("listen.yaml", "rules: [{id: a, on: listen}]");
  const std::string digests =
      files_.Write("digest.yaml", "rules: [{id: a, on: exec, when: {sha256: 'ab*'}}]");
  EXPECT_THAT(Picket({"check", "--tier", "gvisor", listens}).err, HasSubstr("is unsupported"));
  EXPECT_THAT(Picket({"check", "--tier", "microvm", digests}).err, HasSubstr("is unsupported"));
  Run("cat /etc/hosts", {"--audit", "trail"});
  EXPECT_EQ(Picket({"replay", "--policy", listens, "trail"}).status, 0);
  const std::string requests =
      files_.Write("request.yaml", "rules: [{id: a, on: file, when: {requested_path: '../*'}}]");
  EXPECT_THAT(Picket({"replay", "--policy", requests, "trail"}).out,
              HasSubstr("requested_path, so that was not recorded"));
  UseTier("gvisor");
  if (IsSkipped()) return;
  Run("true");
  EXPECT_THAT(Picket({"replay", "--policy", listens, "last"}).out,
              HasSubstr("did not record what it needs"));
}

TEST_F(NewFields, ABarePushToMainIsRefusedAndOneToATopicPasses) {
  TrustMocks();
  const std::string remote = Mocks().PathOf("git/guarded.git");
  ASSERT_EQ(Execute({"git", "init", "-q", "--bare", remote}).status, 0);
  UsePolicy(
      "egress: [ok.test]\nrules: [{id: not-main, on: http, match: {ref: main}, action: deny}]");
  // Past a megabyte, git first sends an empty request, and then streams the pack in chunks.
  const Outcome run =
      Run(R"(git init -qb main; git remote add origin https://ok.test/git/guarded.git
    git config push.default current; head -c 3000000 /dev/urandom >large; git add large
    git -c user.name=a -c user.email=a@b commit -qm one
    git push -q; git push -q origin main main:beside; git push -q origin main:topic)");
  EXPECT_EQ(Execute({"git", "-C", remote, "branch"}).out, "  topic\n") << run.err;
  EXPECT_EQ(run.result["violations"], Json({{"not-main", 2}}));
  EXPECT_THAT(run.err, HasSubstr("pushing refs/heads/main"));
  ExpectReplayAgrees(run);
}

TEST_F(NewFields, CheckFailsOnADeadRuleThatARunStillTakesAndCallsAnAlertDetected) {
  UseRules("- {id: dead, on: exec, match: {program: git status}}");
  const Outcome checked = Picket({"check", "--hooks", "lsm", policy_});
  EXPECT_EQ(checked.status, 1);
  EXPECT_THAT(checked.err, HasSubstr("never matches"));
  EXPECT_THAT(checked.out, ::testing::ContainsRegex("dead +exec +alert +detected"));
  const Outcome run = Run("echo ran");
  EXPECT_EQ(run.out, "ran\n");
  EXPECT_THAT(run.err, HasSubstr("never matches"));
  EXPECT_THAT(Picket({"check", "--hooks", "tracepoints", "picket:pack/persistence"}).err,
              HasSubstr("rule \"persistence-cron\" is detected"));
  EXPECT_EQ(Picket({"check", "--hooks", "lsm", "picket:pack/persistence"}).err, "");
}

TEST_F(NewFields, SigmaRulesAreChosenByLevel) {
  for (const char* level : {"informational", "medium", "critical"})
    workspace_.Write(
        absl::StrCat("sigma/", level, ".yml"),
        absl::StrCat(
            "level: ", level,
            "\nlogsource: {service: auditd}\ndetection: {s: {type: EXECVE, a0: x}, condition: s}"));
  const Outcome imported = Picket({"import", "--level", "medium", "sigma", "sigma"});
  EXPECT_THAT(imported.out, ::testing::AllOf(HasSubstr("sigma-medium"), HasSubstr("sigma-critical"),
                                             Not(HasSubstr("informational"))));
  EXPECT_EQ(Picket({"import", "--level", "loud", "sigma", "sigma"}).status, 2);
}

}  // namespace
}  // namespace picket
