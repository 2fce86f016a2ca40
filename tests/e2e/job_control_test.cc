// A run as a job of an interactive shell, in a real terminal and through sudo.
#include "base/child.h"
#include "base/text.h"
#include "tests/e2e/harness.h"
#include "tests/e2e/tmux.h"

namespace picket {
namespace {

class Job : public OnEachTier {
 protected:
  void SetUp() override {
    OnEachTier::SetUp();
    SKIP_UNLESS(FindSystemProgram("tmux") && FindSystemProgram("sudo"), "needs tmux and sudo");
  }

  void Launch(const std::string& script) {
    workspace_.Write("job", script);
    files_.Write("home/run", "exec " + CommandLine(RunCommand({"bash", "job"})));
    terminal_ = OpenTerminal();
    terminal_->Enter("sh ~/run");
  }

  static constexpr const char* kModes = "#{alternate_on} #{cursor_flag} #{mouse_any_flag}";
  static constexpr const char* kFullScreen =
      R"(printf '\e[?1049h\e[?25l\e[?1002h'; stty raw -echo; )";
  std::unique_ptr<Tmux> terminal_;
};
ON_EACH_LINUX_TIER(Job);

TEST_P(Job, CtrlZSuspendsTheWholeSandboxAndFgResumesIt) {
  Launch("(while :; do echo >>ticks; sleep 0.02; done) & echo started; read line; echo got $line");
  ASSERT_TRUE(terminal_->Shows("started"));
  terminal_->Press("C-z");
  ASSERT_TRUE(terminal_->Shows("Stopped"));
  terminal_->Enter("a=$(wc -l <ticks); sleep 0.3; echo ticks=$(($(wc -l <ticks) - a))");
  EXPECT_TRUE(terminal_->Shows("ticks=0"));
  terminal_->Enter("fg");
  const size_t ticks = workspace_.Read("ticks").size();
  EXPECT_TRUE(Eventually([&] { return workspace_.Read("ticks").size() > ticks + 5; }));
  terminal_->Enter("back");
  EXPECT_TRUE(terminal_->Shows("got back"));
}

TEST_P(Job, AProgramThatStopsItselfGivesTheTerminalBack) {
  Launch("echo started; kill -STOP $$; echo resumed");
  ASSERT_TRUE(terminal_->Shows("Stopped"));
  terminal_->Enter("fg");
  EXPECT_TRUE(terminal_->Shows("resumed"));
}

TEST_P(Job, AfterAKillTheScreenTheCursorAndTheMouseAreAsBefore) {
  UseRules("- {id: stop, on: exec, match: {program: id}, action: kill}");
  Launch(absl::StrCat(kFullScreen, "echo drawn; ", Await("go"), "id; sleep 100"));
  ASSERT_TRUE(terminal_->Shows("drawn"));
  EXPECT_EQ(terminal_->State(kModes), "1 0 1\n");
  workspace_.Write("go", "");
  ASSERT_TRUE(terminal_->Shows("1 violation"));
  EXPECT_EQ(terminal_->State(kModes), "0 1 0\n");
  terminal_->Enter("echo $((6 * 7))nd");
  EXPECT_TRUE(terminal_->Shows("42nd"));
}

TEST_P(Job, ADenialWaitsForAFullScreenProgramAndIsInTheTitleMeanwhile) {
  UseRules("- {id: no-id, on: exec, match: {program: id}, action: alert, reason: Who asks}");
  Launch(absl::StrCat(kFullScreen, "echo drawn; sleep 0.2; id >/dev/null; ", Await("go"),
                      R"(printf '\e[?1002l\e[?25h\e[?1049l')"));
  ASSERT_TRUE(
      Eventually([this] { return terminal_->State("#{pane_title}").starts_with("picket: "); }));
  EXPECT_THAT(terminal_->Screen(), ::testing::AllOf(HasSubstr("drawn"), Not(HasSubstr("picket"))));
  workspace_.Write("go", "");
  EXPECT_TRUE(terminal_->Shows("Who asks"));
  EXPECT_TRUE(terminal_->Shows("1 violation"));
}

}  // namespace
}  // namespace picket
