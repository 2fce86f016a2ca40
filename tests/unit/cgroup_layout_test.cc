#include "control/cgroup_layout.h"

#include <gmock/gmock.h>

#include "control/systemd_scope.h"
#include "tests/support/scratch.h"

namespace picket {

namespace {

TEST(CgroupLayout, OnPureV2SandboxesGoAtTheTop) {
  const CgroupLayout layout = Must(ParseCgroupLayout(
      "30 1 0:2 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw\n", "0::/user.slice/a.scope\n"));
  EXPECT_FALSE(layout.hybrid());
  EXPECT_EQ(layout.unified, "/sys/fs/cgroup");
  EXPECT_EQ(layout.unified_level, 0);
}

TEST(CgroupLayout, OnHybridSandboxesGoBelowTheCallersGroups) {
  const CgroupLayout layout = Must(
      ParseCgroupLayout("30 1 0:2 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
                        "31 1 0:3 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
                        "32 1 0:4 /box /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n",
                        "2:memory:/box/job\n1:cpu,cpuacct:/\n0::/a/b\n"));
  EXPECT_EQ(layout.unified, "/sys/fs/cgroup/unified/a/b");
  EXPECT_EQ(layout.unified_level, 2);
  EXPECT_EQ(layout.legacy.at("cpu"), "/sys/fs/cgroup/cpu,cpuacct");
  EXPECT_EQ(layout.legacy.at("memory"), "/sys/fs/cgroup/memory/job");
}

TEST(CgroupLayout, AScopeGoesInTheCallersSliceOfTheSystemsManager) {
  EXPECT_EQ(SliceOf("/user.slice/user-7.slice/user@7.service/app.slice/a.scope"), "user-7.slice");
  EXPECT_EQ(SliceOf("/ci.slice/runner.service"), "ci.slice");
  EXPECT_EQ(SliceOf("/init.scope"), "system.slice");
}

TEST(CgroupLayout, AHostWithoutV2IsToldHowToGetIt) {
  EXPECT_THAT(std::string(ParseCgroupLayout(
                              "32 1 0:4 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n",
                              "2:memory:/\n")
                              .status()
                              .message()),
              ::testing::HasSubstr("unified_cgroup_hierarchy"));
}

}  // namespace

}  // namespace picket
