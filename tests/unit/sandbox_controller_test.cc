// The controller against a cgroup made of plain files, and a sensor's state in plain memory.

#include "control/sandbox_controller.h"

#include <gmock/gmock.h>

#include <filesystem>

#include "tests/support/scratch.h"

namespace picket {
namespace {

using ::testing::ElementsAre;

class Controller : public ::testing::Test {
 protected:
  SandboxController& Make(bool kills_later = false, bool has_engine = false) {
    cgroup_.Write("cgroup.freeze", "0");
    cgroup_.Write("cgroup.kill", "0");
    cgroup_.Write("cgroup.events", "populated 1\nfrozen 1\n");
    controller_.emplace(SandboxController::Parts{
        .cgroup = cgroup_.path(),
        .rule_id = [](size_t rule) { return absl::StrCat("rule-", rule); },
        .take_snapshot = [this] { return SnapshotRecord{.truncated = IsFrozen()}; },
        .on_frozen =
            [this](size_t rule, const SnapshotRecord& snapshot) {
              EXPECT_EQ(snapshot.truncated, true) << "the snapshot was of a running sandbox";
              freezes_.push_back(rule);
            },
        .on_end = [this] { ends_++; },
        .find_other_cause =
            [this] {
              if (other_cause_) controller_->Kill(*other_cause_);
            },
        .kills_later = kills_later,
        .has_engine = has_engine});
    controller_->Attach(*state_);
    return *controller_;
  }

  bool IsFrozen() const { return cgroup_.Read("cgroup.freeze") == "1"; }
  bool IsKilled() const { return cgroup_.Read("cgroup.kill") == "1"; }

  Scratch cgroup_;
  std::unique_ptr<pk_sandbox> state_ = std::make_unique<pk_sandbox>();
  std::optional<SandboxController> controller_;
  std::optional<RunResult> other_cause_;
  std::vector<size_t> freezes_;
  int ends_ = 0;
};

TEST_F(Controller, TheFirstCauseOfAKillCounts) {
  SandboxController& controller = Make();
  controller.Kill(RunResult::ByLimit("timeout"));
  controller.KillByRule(3);
  EXPECT_TRUE(IsKilled());
  EXPECT_EQ(controller.result()->status, 124);
  EXPECT_EQ(ends_, 1);
}

TEST_F(Controller, ARuleThatIsHeardOfLateReplacesAPlainExit) {
  SandboxController& controller = Make(true);
  controller.Kill(RunResult::Exited(0));
  controller.KillByRule(3);
  EXPECT_EQ(controller.result()->rule, "rule-3");
  EXPECT_FALSE(IsKilled()) << "its owner shuts the runtime down first";
}

TEST_F(Controller, ItThawsOnlyWhenNoReasonIsLeft) {
  SandboxController& controller = Make();
  ASSERT_TRUE(controller.Freeze(FreezeReason::kTrail).ok());
  controller.FreezeByRule(1);
  ASSERT_TRUE(controller.Resume().ok());
  EXPECT_TRUE(IsFrozen());
  ASSERT_TRUE(controller.Thaw(FreezeReason::kTrail).ok());
  EXPECT_FALSE(IsFrozen());
}

TEST_F(Controller, ItFinishesAFreezeThatTheSensorBeganOnce) {
  SandboxController& controller = Make();
  state_->state = PK_FREEZING;
  state_->freeze_rule = 5;
  EXPECT_TRUE(controller.IsStopping());
  controller.FollowSensor();
  controller.FollowSensor();
  EXPECT_THAT(freezes_, ElementsAre(4));
  EXPECT_FALSE(controller.IsStopping());
}

TEST_F(Controller, ASandboxThatCannotBeFrozenIsKilled) {
  SandboxController& controller = Make();
  std::filesystem::remove(cgroup_.PathOf("cgroup.freeze"));
  controller.FreezeByRule(2);
  EXPECT_TRUE(IsKilled());
  EXPECT_EQ(controller.result()->rule, "rule-2");
  EXPECT_THAT(freezes_, ::testing::IsEmpty());
}

TEST_F(Controller, AKillWithoutARuleIsTheSensorsUnlessAnotherCauseIsFound) {
  state_->state = PK_KILLING;
  Make().FollowSensor();
  EXPECT_EQ(controller_->result()->reason, EndReason::kSupervisor);
  other_cause_ = RunResult::ByOperator("root");
  Make().FollowSensor();
  EXPECT_EQ(controller_->result()->by, "root");
}

TEST_F(Controller, AnEnginesPauseOutlastsPicketsFreezeButItsThawDoesNotEndThat) {
  SandboxController& controller = Make(false, true);
  cgroup_.Write("cgroup.freeze", "1");
  ASSERT_TRUE(controller.Freeze(FreezeReason::kPolicyChange).ok());
  ASSERT_TRUE(controller.Thaw(FreezeReason::kPolicyChange).ok());
  EXPECT_TRUE(IsFrozen());

  ASSERT_TRUE(controller.Freeze(FreezeReason::kTrail).ok());
  cgroup_.Write("cgroup.freeze", "0");
  controller.FollowSensor();
  EXPECT_TRUE(IsFrozen());
  ASSERT_TRUE(controller.Thaw(FreezeReason::kTrail).ok());
  EXPECT_FALSE(IsFrozen());
}

}  // namespace
}  // namespace picket
