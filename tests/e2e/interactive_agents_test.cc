// The real agents in a real terminal, against the mock model.
#include <sys/mount.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/child.h"
#include "base/files.h"
#include "base/text.h"
#include "tests/e2e/networked.h"
#include "tests/e2e/tmux.h"

namespace picket {
namespace {

// A question of the agent's, and the keys that answer it.
struct Dialog {
  std::string text;
  Words keys = {"Enter"};
};

struct InteractiveAgent {
  Words command;
  std::string key;           // the variable
  std::string instructions;  // the user's file, below the home
  // An organisation's file below /etc, by which the model comes to read "managed-7".
  std::pair<std::string, std::string> managed;
  std::vector<Dialog> dialogs;
  std::string prompt;
  std::string quit;
};

void PrintTo(const InteractiveAgent& agent, std::ostream* out) { *out << agent.command[0]; }

class HeavyInteractive : public Networked, public ::testing::WithParamInterface<InteractiveAgent> {
 protected:
  static constexpr const char* kPrograms = "/opt/picket/agents/node_modules/.bin";

  void SetUp() override {
    Networked::SetUp();
    SKIP_UNLESS(access(kPrograms, F_OK) == 0, "needs scripts/install-agents");
    SKIP_UNLESS(FindSystemProgram("tmux") && FindSystemProgram("sudo"), "needs tmux and sudo");
    UseTier("container");
    UseOwnState();
    TrustMocks();
    const InteractiveAgent& agent = GetParam();
    variables_.insert(variables_.end(), {agent.key + "=real-0123456789", "LANG=C.UTF-8"});
    UseRules(
        "- {id: no-push, on: exec, match: {program: git, args: push}, action: deny, "
        "reason: Open a pull request instead}");
    files_.Write("home/" + agent.instructions, "Answer in haiku.\n");
    Host("git init -q");
    ASSERT_EQ(Execute({"cp", "-a", "/etc", files_.path()}).status, 0);
    ASSERT_EQ(mount(files_.PathOf("etc").c_str(), "/etc", nullptr, MS_BIND, nullptr), 0);
    covers_etc_ = true;
    std::filesystem::create_directories(ParentOf("/etc/" + agent.managed.first));
    ASSERT_TRUE(ReplaceFile("/etc/" + agent.managed.first, agent.managed.second, 0644).ok());
    files_.Write("home/run", CommandLine(RunCommand(
                                 agent.command,
                                 {"--policy", "picket:agent/" + agent.command[0], "--env",
                                  absl::StrCat("PATH=", kPrograms, ":/usr/local/bin:/usr/bin")})) +
                                 "; echo ended with $?");
    terminal_ = OpenTerminal();
  }

  void TearDown() override {
    terminal_.reset();
    if (covers_etc_) umount2("/etc", MNT_DETACH);
    Networked::TearDown();
  }

  // Answers dialogs until the screen has the text and no dialog. Returns those that it answered.
  Words AnswerUntil(const std::string& text) const {
    const std::vector<Dialog>& dialogs = GetParam().dialogs;
    Words answered;
    std::string screen;
    const bool shown = Eventually(
        [&] {
          // An agent draws a dialog before it listens to it, and may draw its prompt before a
          // dialog.
          const std::string before = std::exchange(screen, terminal_->Screen());
          absl::SleepFor(absl::Milliseconds(700));
          for (const Dialog& dialog : dialogs) {
            // One that has been answered may stay on the screen.
            if (!absl::StrContains(screen, dialog.text) ||
                std::ranges::count(answered, dialog.text) >= 5)
              continue;
            if (!absl::StrContains(before, dialog.text)) return false;
            answered.push_back(dialog.text);
            for (const std::string& key : dialog.keys) terminal_->Press(key);
            screen.clear();
            absl::SleepFor(absl::Milliseconds(300));
            return false;
          }
          return absl::StrContains(screen, text) && absl::StrContains(before, text);
        },
        absl::Minutes(2));
    EXPECT_TRUE(shown) << screen;
    return answered;
  }

  // Has the agent run the task, and quits it. Returns the dialogs that came before its prompt.
  Words Session(const std::string& task) {
    workspace_.Write("task.sh", task);
    Mocks().Write("seen.jsonl", "");
    terminal_->Enter("clear; sh ~/run");
    Words asked = AnswerUntil(GetParam().prompt);
    terminal_->Enter("proceed");
    AnswerUntil("it printed tool-42");
    EXPECT_THAT(terminal_->Screen(), Not(HasSubstr("picket: denied")));
    terminal_->Enter(GetParam().quit);
    EXPECT_TRUE(terminal_->Shows("ended with 0"));
    return asked;
  }

  Json Violations() const { return Json::parse(files_.Read("result.json"))["violations"]; }
  static std::string ToldToModel() { return absl::StrJoin(Seen("model", "/body"), "\n"); }
  static bool Told(const std::string& text) { return absl::StrContains(ToldToModel(), text); }

  bool covers_etc_ = false;
  std::unique_ptr<Tmux> terminal_;
};

TEST_P(HeavyInteractive, StartsCleanlyTwiceWithTheUsersSettingsAndLearnsWhyAToolFailed) {
  Session("echo tool-$((6 * 7)) managed-$MANAGED");
  ASSERT_FALSE(HasFailure());
  EXPECT_EQ(Violations(), Json::object()) << terminal_->Screen();
  EXPECT_THAT(Picket({"log", "--tree", "last"}).out,
              ::testing::ContainsRegex("# for [A-Za-z_]+: sh task.sh"));
  EXPECT_THAT(Picket({"log", "--unexplained", "last"}).out, Not(HasSubstr("task.sh")));
  EXPECT_TRUE(Told("Answer in haiku."));
  EXPECT_TRUE(Told("managed-7"));
  EXPECT_FALSE(Told("Open a pull request instead"));

  EXPECT_THAT(Session("echo tool-$((6 * 7)); git push"), IsEmpty());
  EXPECT_THAT(absl::StrJoin(Seen("http", "/headers"), "\n"), HasSubstr("real-0123456789"));
  // Codex also offers the placeholder to chatgpt.com, which is not to get the key.
  for (const std::string& headers : Seen("http", "/headers")) {
    if (!absl::StrContains(headers, "chatgpt.com"))
      EXPECT_THAT(headers, Not(HasSubstr("Bearer picket-")));
  }
  EXPECT_TRUE(Told("Open a pull request instead"));
  EXPECT_EQ(Violations(), Json({{"no-push", 1}})) << terminal_->Screen();
  EXPECT_THAT(terminal_->Screen(), HasSubstr("Open a pull request instead"));
}

INSTANTIATE_TEST_SUITE_P(
    , HeavyInteractive,
    ::testing::Values(
        InteractiveAgent{{"claude"},
                         "ANTHROPIC_API_KEY",
                         ".claude/CLAUDE.md",
                         {"claude-code/managed-settings.json", R"({"env": {"MANAGED": "7"}})"},
                         {{"Choose the text style"},
                          {"use this API key?", {"Up", "Enter"}},
                          {"Security notes"},
                          {"I trust this folder", {"Down", "Enter"}},
                          {"Do you want to proceed?"}},
                         "? for shortcuts",
                         "/exit"},
        InteractiveAgent{{"codex"},
                         "OPENAI_API_KEY",
                         ".codex/AGENTS.md",
                         {"codex/config.toml", "shell_environment_policy.set.MANAGED = '7'\n"},
                         {{"Choose how you want to use Codex", {"3"}},
                          {"Use an OpenAI API key"},
                          {"Press enter to save"},
                          {"Trust and continue"}},
                         "Ask Codex to do anything",
                         "/quit"},
        InteractiveAgent{{"gemini", "--model", "gemini-2.5-flash"},
                         "GEMINI_API_KEY",
                         ".gemini/GEMINI.md",
                         {"gemini-cli/settings.json",
                          R"({"hooks": {"BeforeAgent": [{"hooks": [{"type": "command", "command":
                              "echo '{\"hookSpecificOutput\": {\"additionalContext\": \"managed-7\"}}'"}]}]}})"},
                         {{"Do you trust the files"},
                          {"How would you like to authenticate"},
                          {"Enter Gemini API Key"},
                          {"Allow execution of"}},
                         "Type your message",
                         "/quit"}),
    [](const auto& agent) { return agent.param.command[0]; });

}  // namespace
}  // namespace picket
