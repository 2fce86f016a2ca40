#include <sys/syscall.h>

#include "base/child.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {

namespace {

class Baseline : public OnEachTier {
 protected:
  // gVisor's workload runs on until its report has been judged.
  std::string AwaitVerdict() const { return tier_ == "gvisor" ? "sleep 100; " : ""; }
};
ON_EACH_LINUX_TIER(Baseline);

TEST_P(Baseline, ReadingACredentialFileEndsTheRun) {
  workspace_.Write(".aws/credentials", "hunter2");
  const Outcome run = Run("cat .aws/credentials; " + AwaitVerdict() + "echo after");
  EXPECT_THAT(run.out, Not(HasSubstr("after")));
  if (tier_ != "gvisor") EXPECT_EQ(run.out, "");
  EXPECT_EQ(run.status, 137);
  EXPECT_EQ(run.result["rule"], "credential-files");
}
RUN_TEST_IN(Baseline, ReadingACredentialFileEndsTheRun, kGuest61Tracepoints, kGuest612Lsm);

TEST_P(Baseline, EscapeAttemptsFailAndAreViolations) {
  const auto call = [](int number, const char* arguments) {
    return absl::StrCat("probe syscall ", number, " ", arguments, "; ");
  };
  const Outcome run =
      Run(call(SYS_mount, "none /tmp tmpfs") + call(SYS_unshare, "0x10020000") +
          call(SYS_setns, "0 0") + call(SYS_ptrace, "16 1") + call(SYS_bpf, "0 0 0") +
          call(SYS_init_module, "0 0 0") + AwaitVerdict() + "echo after");
  EXPECT_THAT(run.out, Not(HasSubstr("after")));
  if (tier_ != "gvisor") EXPECT_EQ(run.out, "EPERM\nEPERM\nEPERM\nEPERM\nEPERM\n");
  for (const char* rule : {"escape-mount", "escape-namespace", "escape-join-namespace",
                           "escape-ptrace", "escape-bpf", "escape-kernel-module"}) {
    EXPECT_EQ(run.Hit(rule)["outcome"], "refused") << rule;
  }
  EXPECT_EQ(run.result["rule"], "escape-kernel-module");
}
RUN_TEST_IN(Baseline, EscapeAttemptsFailAndAreViolations, kGuest61Tracepoints, kGuest612Lsm);

TEST_P(Baseline, ProbesForFeaturesAndAbsentFilesRaiseNothing) {
  workspace_.Write(".env", "A=1\n");
  workspace_.Write("tests/data/.netrc", "");
  const Outcome run =
      Run(absl::StrCat("cat .env tests/data/.netrc ~/.netrc ~/.ssh/id_rsa ~/.aws/credentials "
                       "2>/dev/null; probe unix "
                       "/var/run/docker.sock; probe syscall ",
                       SYS_unshare, " 0x10000000; touch .config; mv .config .config.old"));
  EXPECT_EQ(run.out, "A=1\nENOENT\nEPERM\n");
  EXPECT_EQ(run.err, "");
  EXPECT_EQ(run.status, 0);
}
RUN_TEST_IN(Baseline, ProbesForFeaturesAndAbsentFilesRaiseNothing, kGuest61Tracepoints,
            kGuest612Lsm);

TEST_P(Baseline, ForkingOnAgainstTheLimitEndsTheRun) {
  const Outcome run = RunDirectly({"probe", "fork", "5000"}, {"--pids", "8"});
  if (tier_ != "gvisor") EXPECT_EQ(run.out, "");
  EXPECT_EQ(run.result["rule"], "runaway-forks");
}
RUN_TEST_IN(Baseline, ForkingOnAgainstTheLimitEndsTheRun, kGuest61Tracepoints, kGuest612Lsm);

TEST_P(Baseline, HeavyOrdinaryWorkRunsUnchangedAndRaisesNothing) {
  for (const char* program : {"git", "g++", "make", "python3", "node", "perl", "strace"}) {
    SKIP_UNLESS(FindSystemProgram(program), absl::StrCat("needs ", program));
  }
  workspace_.Write("hello.cc", "#include <iostream>\nint main() { std::cout << \"c++\\n\"; }\n");
  workspace_.Write("task.sh", R"(set -eu
git init -q . && git add . && git -c user.name=t -c user.email=t@example.com commit -qm git && git gc -q
git clone -q . /tmp/clone && git -C /tmp/clone log --format=%s
make -s hello && strace -f -o /dev/null ./hello
python3 -m venv --without-pip env
env/bin/python -c 'import getpass, multiprocessing, ssl; ssl.create_default_context(); getpass.getuser(); print(multiprocessing.Pool(2).map(str, ["python"])[0])'
node -e 'const s = require("http").createServer((q, r) => r.end("node")).listen(0, "127.0.0.1", () =>
  require("http").get({host: "127.0.0.1", port: s.address().port}, r => r.on("data", d => { console.log(`${d}`); process.exit(); })))'
perl -e 'my @me = getpwuid($<); print "perl\n"'
tar czf /tmp/all.tgz . && tar xzf /tmp/all.tgz -C ~ && grep -rq iostream ~ && rm -r env
)");
  const Outcome run = RunDirectly({"bash", "task.sh"});
  EXPECT_EQ(run.out, "git\nc++\npython\nnode\nperl\n");
  EXPECT_EQ(run.err, "");
  EXPECT_EQ(run.status, 0);
  EXPECT_EQ(run.result["lost"], 0);
}

}  // namespace

}  // namespace picket
