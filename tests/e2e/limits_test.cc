#include "base/child.h"
#include "base/files.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {

namespace {

class Limit : public OnEachTier {
 protected:
  static void ExpectNamed(const Outcome& run, const std::string& limit) {
    EXPECT_THAT(run.err, HasSubstr("picket: the " + limit + " limit"));
    EXPECT_EQ(run.Records("limit", "/limit", limit).size(), 1U);
    EXPECT_EQ(run.result["limits_hit"], Json::array({limit}));
  }
};
ON_EACH_LINUX_TIER(Limit);
RUN_SUITE_IN(Limit, WithContainer(kGuest61Tracepoints));
using CgroupLimit = OnEachTier;
ON_EACH_TIER(CgroupLimit);
RUN_SUITE_IN(CgroupLimit, WithContainer(kGuest61Tracepoints));

TEST_P(Limit, TimeEndsTheRun) {
  const Outcome run = Run("trap '' TERM; sleep 100; echo late", {"--timeout", "0.3s"});
  EXPECT_EQ(run.status, 124);
  EXPECT_EQ(run.result["reason"], "timeout");
  EXPECT_EQ(run.out, "");
  ExpectNamed(run, "timeout");
}

TEST_P(Limit, CpuTimeIsCountedOverAllProcesses) {
  UsePolicy("limits: {cpu_time: 1.5s}");
  const Outcome run = Run("(while :; do :; done) & sleep 100");
  EXPECT_EQ(run.status, 137);
  EXPECT_EQ(run.result["limit"], "cpu_time");
  EXPECT_GE(run.result["resources"]["cpu_ns"], 1'500'000'000);
  ExpectNamed(run, "cpu_time");
}

TEST_P(Limit, MemoryEndsTheWholeSandbox) {
  EXPECT_EQ(Run("probe allocate 16", {"--memory", "64m"}).out, "ok\n");
  const Outcome run = Run("probe allocate 200; sleep 100", {"--memory", "64m"});
  EXPECT_EQ(run.out, "");
  EXPECT_EQ(run.status, 137);
  EXPECT_EQ(run.result["limit"], "memory");
  ExpectNamed(run, "memory");
}
RUN_TEST_IN(Limit, MemoryEndsTheWholeSandbox, kMicrovmTier);

TEST_P(Limit, APolicyLetsTheKernelKillOnlyTheGreedyProcess) {
  UsePolicy("sandbox: {oom_kill: process}");
  const Outcome run = Run("probe allocate 200; echo went on after $?", {"--memory", "64m"});
  // All of gVisor's memory is its kernel's.
  EXPECT_EQ(run.out, tier_ == "gvisor" ? "" : "went on after 137\n");
  EXPECT_EQ(run.status, tier_ == "gvisor" ? 137 : 0);
  ExpectNamed(run, "memory");
}
RUN_TEST_IN(Limit, APolicyLetsTheKernelKillOnlyTheGreedyProcess, kMicrovmSlow);

TEST_P(Limit, CachesAreNotMemoryAndAreGoneAfterwards) {
  UseOwnState();
  const Outcome run = Run("for f in ~/a /tmp/b; do head -c 80M /dev/zero >$f; done; echo stored",
                          {"--memory", "64m"});
  EXPECT_EQ(run.out, "stored\n") << run.err;
  EXPECT_THAT(ListFolder(state_ + "/private"), IsEmpty());
}

using HeavyRuntime = OnEachTier;
ON_EACH_LINUX_TIER(HeavyRuntime);

TEST_P(HeavyRuntime, JavaSizesItselfByTheLimits) {
  SKIP_UNLESS(FindSystemProgram("javac"), "needs a JDK");
  workspace_.Write("Size.java", R"(class Size { public static void main(String[] a) {
    var r = Runtime.getRuntime();
    System.out.println(r.availableProcessors() + " " + (r.maxMemory() <= 256 << 20)); } })");
  EXPECT_EQ(Run("nproc; java Size.java", {"--cpus", "1", "--memory", "256m"}).out, "1\n1 true\n");
}

TEST_P(CgroupLimit, RuntimesCanReadTheMemoryLimitButNotRaiseIt) {
  EXPECT_EQ(Run("cd /sys/fs/cgroup; for f in memory.max memory/memory.limit_in_bytes; do echo 1G > "
                "$f; cat $f; done",
                {"--memory", "64m"})
                .out,
            "67108864\n");
}

TEST_P(Limit, ProcessesPastTheLimitAreRefused) {
  const Outcome run = RunDirectly({"probe", "fork", "30"}, {"--pids", "10"});
  EXPECT_EQ(run.out, "9\nok\n");
  ExpectNamed(run, "pids");
}
RUN_TEST_IN(Limit, ProcessesPastTheLimitAreRefused, kMicrovmTier);

TEST_P(Limit, DiskCountsGrowthWhereverItIsWritten) {
  workspace_.Write("there", std::string(8 << 20, 'x'));
  const Words limit = {"--disk", "4MiB"};
  EXPECT_EQ(Run("for i in 1 2 3; do head -c 3M there >f; ln f g; rm f g; done", limit).status, 0);
  for (const char* script : {"head -c 3M there >/tmp/f; head -c 3M there >g",
                             "exec 3>h; rm h; cat there >&3; sleep 100"}) {
    const Outcome run = Run(script, limit);
    EXPECT_EQ(run.status, 137) << script;
    ExpectNamed(run, "disk");
  }
}

TEST_P(Limit, CpusThrottleTheWorkload) {
  const Outcome run = Run("timeout 1 sh -c 'while :; do :; done'; true", {"--cpus", "0.2"});
  EXPECT_EQ(run.status, 0);
  ExpectNamed(run, "cpus");
}

}  // namespace

}  // namespace picket
