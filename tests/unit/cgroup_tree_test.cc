#include "control/cgroup_tree.h"

#include <gmock/gmock.h>

#include <filesystem>

#include "control/freezer.h"
#include "tests/support/scratch.h"

namespace picket {
namespace {

TEST(CgroupTree, OnlyAGroupThatIsEmptyOrGoneCountsAsEmpty) {
  const Scratch tree;
  tree.Write("busy/cgroup.events", "populated 1\nfrozen 0\n");
  tree.Write("idle/cgroup.events", "populated 0\nfrozen 0\n");
  std::filesystem::create_directories(tree.PathOf("unreadable/cgroup.events"));
  EXPECT_TRUE(IsPopulated(tree.PathOf("busy")));
  EXPECT_FALSE(IsPopulated(tree.PathOf("idle")));
  EXPECT_FALSE(IsPopulated(tree.PathOf("gone")));
  EXPECT_TRUE(IsPopulated(tree.PathOf("unreadable")));
  EXPECT_FALSE(
      AwaitCgroupEvent(tree.PathOf("unreadable"), "populated", 0, absl::ZeroDuration()).ok());
}

TEST(Freezer, ThawsOnlyWhenNoReasonIsLeft) {
  const Scratch group;
  group.Write("cgroup.freeze", "0");
  uint32_t shared = 0;
  const Freezer agent(group.path(), shared);
  const Freezer supervisor(group.path(), shared);
  ASSERT_TRUE(agent.Freeze(FreezeReason::kTrail).ok());
  ASSERT_TRUE(supervisor.Freeze(FreezeReason::kRule).ok());
  ASSERT_TRUE(supervisor.Thaw(FreezeReason::kRule).ok());
  EXPECT_EQ(group.Read("cgroup.freeze"), "1");
  ASSERT_TRUE(agent.Thaw(FreezeReason::kTrail).ok());
  EXPECT_EQ(group.Read("cgroup.freeze"), "0");
}

}  // namespace
}  // namespace picket
