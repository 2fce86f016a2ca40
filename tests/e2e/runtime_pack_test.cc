// Each rule of picket:pack/runtime, by a harmless trigger and a near miss.

#include <linux/capability.h>
#include <pty.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <filesystem>
#include <set>
#include <span>
#include <string>

#include "policy/parse/load.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/pods.h"

namespace picket {
namespace {

struct RuntimeCase {
  const char* rule;
  const char* trigger;
  const char* miss;
};

constexpr std::array kRuntimeCases = std::to_array<RuntimeCase>({
    {"path-traversal", "env timeout 9 cat /work/../usr/../etc/passwd", "timeout 9 cat /etc/passwd"},
    {"late-sensitive-read", "nginx -c 'sleep 5.1; : </etc/sudoers'", "nginx -c ': </etc/sudoers'"},
    {"sensitive-read", "cat /etc/sudoers", "cat /etc/passwd"},
    {"shell-from-server", "nginx -c 'sh -c :; :'", "nginx -c 'id; :'"},
    {"kubernetes-api", "curl -s kubernetes.default.svc.cluster.test.", "curl -s kubernetes.test."},
    {"netcat-exec", "nc -ve /bin/sh", "nc -vz"},
    {"key-search", "grep 'BEGIN RSA PRIVATE' ca.crt", "grep 'BEGIN CERTIFICATE' ca.crt"},
    {"log-cleared", ": >auth.log", "echo a >>auth.log"},
    {"data-wiped", "shred --version", "rm -f absent"},
    {"sensitive-symlink", "ln -s /etc/sudoers to-sudoers", "ln -s /etc/passwd to-passwd"},
    {"sensitive-hardlink", "ln /etc/sudoers /etc/copy", "ln /etc/passwd /etc/users"},
    {"packet-socket", "perl -e 'socket(S, 17, 2, 0)'", "perl -e 'socket(S, 2, 2, 0)'"},
    {"socket-on-stdin", "bash -c 'cat </dev/tcp/203.0.113.10/7001'", "echo a | cat"},
    {"ptrace-attach", "call ptrace 16 99999", "call ptrace 3 99999"},
    {"ptrace-self", "call ptrace 0 0", "call ptrace 7 99999"},
    {"aws-search", "grep aws_secret_access_key ca.crt", "grep aws_region ca.crt"},
    {"run-from-shm", "echo : >/dev/shm/a; sh /dev/shm/a", "echo : >/dev/shm/a; cat /dev/shm/a"},
    {"new-program", "cp /bin/true made; ./made", "cp /bin/true copied; /bin/true"},
    {"ssh-on-odd-port", "ssh -c ': >/dev/tcp/203.0.113.10/8080'",
     "ssh -c ': >/dev/tcp/203.0.113.10/7000'"},
    {"run-from-memory",
     R"(python3 -c 'import os; f = os.memfd_create("a"); os.write(f, open("/bin/true", "rb").read()); os.execve(f, ["a"], {})')",
     R"(python3 -c 'import os; os.memfd_create("a")')"},
});

// The triggers run in a privileged container, and the misses in an ordinary one.
constexpr std::array kPrivilegedCases = std::to_array<RuntimeCase>({
    {"system-user-session", "sshd -c 'setpriv --reuid=33 id; :'", "sshd -c 'id; :'"},
    {"kernel-module", "call finit_module -1", "call finit_module -1"},
    {"privileged-debugfs", "debugfs", "debugfs"},
    {"release-agent", ": >>release_agent", ": >>release_agent"},
});

class RuntimePack : public Pods {
 protected:
  void ExpectAlerts(std::span<const RuntimeCase> cases, bool is_privileged) {
    for (const auto& [name, program] : {std::pair("nginx", "/bin/dash"),
                                        {"sshd", "/bin/dash"},
                                        {"ssh", "/bin/bash"},
                                        {"nc", "/bin/true"},
                                        {"debugfs", "/bin/true"}})
      std::filesystem::copy_file(program, files_.PathOf(absl::StrCat("bin/", name)));
    files_.Write("bin/call",
                 absl::StrCat("#!/usr/bin/perl\nsyscall(shift eq 'ptrace' ? ", SYS_ptrace, " : ",
                              SYS_finit_module, ", 0 + $ARGV[0], 0 + $ARGV[1], 0, 0);\n"),
                 0755);
    files_.Write("root/etc/sudoers", "");
    workspace_.Write("auth.log", "", 0666);
    std::filesystem::permissions(workspace_.path(), std::filesystem::perms::all);
    SetPolicy(R"(extends: [picket:pack/runtime]
disable: [escape-kernel-module]
exceptions: {runtime-sensitive-read: [{program: /tools/nginx}]}
rules: [{id: by-image, on: exec, match: {program: basename}, when: {image: "tools:*"}}])");
    StartAgent();
    std::string misses = "mkdir -p /dev/shm\n";
    std::string triggers = misses + "basename a\n";
    std::set<std::string> expected = {"by-image"};
    for (const RuntimeCase& each : cases) {
      absl::StrAppend(&triggers, each.trigger, "\n");
      absl::StrAppend(&misses, each.miss, "\n");
      expected.insert(absl::StrCat("runtime-", each.rule));
    }
    workspace_.Write("misses", misses);
    workspace_.Write("triggers", triggers);
    const Outcome quiet = RunPod(". ./misses");
    EXPECT_EQ(quiet.result["violations"], Json::object()) << quiet.err;
    EXPECT_THAT(quiet.err, Not(::testing::ContainsRegex("not found|denied")));
    Outcome loud = RunPod(". ./triggers", {.name = "loud", .is_privileged = is_privileged});
    std::set<std::string> raised;
    for (const auto& [rule, count] : loud.result["violations"].items()) raised.insert(rule);
    EXPECT_EQ(raised, expected) << loud.err;
    loud.result["trail"] = TrailsOf({.name = "loud"}).back();
    ExpectReplayAgrees(loud);
  }
};

TEST_F(RuntimePack, EachRuleAlertsOnItsTriggerAndOnNoNearMiss) {
  ExpectAlerts(kRuntimeCases, false);
}

using InGuestRuntimePack = RuntimePack;
RUN_SUITE_IN(InGuestRuntimePack, kGuest61Lsm);

TEST_F(InGuestRuntimePack, SoDoThoseThatNeedPrivilege) {
  SKIP_UNLESS(prctl(PR_CAPBSET_READ, CAP_SYS_MODULE) == 1 && UsesLsm(),
              "needs a guest; see scripts/in-guest");
  ExpectAlerts(kPrivilegedCases, true);
}

using RuntimePackInATerminal = EndToEnd;

TEST_F(RuntimePackInATerminal, OnlyAShellThatIsStartedFromOutsideAlerts) {
  UsePolicy("extends: [picket:pack/runtime]");
  EXPECT_EQ(Run("sh -c :; :").result["violations"], Json::object());
  int master = -1;
  int slave = -1;
  ASSERT_EQ(openpty(&master, &slave, nullptr, nullptr, nullptr), 0);
  const std::array ends = {Fd(master), Fd(slave)};
  EXPECT_EQ(Finish(*Start("sh -c :; :", {}, slave)).result["violations"],
            Json({{"runtime-terminal-shell", 1}}));
  EXPECT_EQ(std::ranges::count_if(Must(LoadPolicy({policy_})).rules,
                                  [](const Rule& rule) { return rule.id.starts_with("runtime-"); }),
            kRuntimeCases.size() + kPrivilegedCases.size() + 1);
}

}  // namespace
}  // namespace picket
