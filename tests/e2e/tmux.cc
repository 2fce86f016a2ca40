#include "tests/e2e/tmux.h"

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/time/clock.h"

namespace picket {

Tmux::Tmux(std::string socket, std::function<std::unique_ptr<Process>(const Words&)> start)
    : socket_(std::move(socket)),
      start_(std::move(start)),
      server_(start_({"tmux", "-u", "-S", socket_, "-f", "/dev/null", "-D"})) {
  EXPECT_TRUE(Eventually([this] { return std::filesystem::exists(socket_); }));
  Command({"new-session", "-d", "-x", "200", "-y", "50", "env", "PS1=ready> ", "bash", "--norc"});
  EXPECT_TRUE(Shows("ready>"));
}

// The hang-up ends whatever a failed test has left running.
Tmux::~Tmux() {
  Command({"kill-server"});
  server_->Wait();
}

// An agent takes an Enter that comes with the text for a part of what was pasted.
void Tmux::Enter(const std::string& text) const {
  Command({"send-keys", "-l", text});
  EXPECT_TRUE(Shows(text));
  absl::SleepFor(absl::Milliseconds(300));
  Press("Enter");
}

::testing::AssertionResult Tmux::Shows(const std::string& text) const {
  std::string screen;
  const bool shown = Eventually([&] {
    screen = Screen();
    if (absl::StrContains(screen, text)) return true;
    absl::SleepFor(absl::Milliseconds(50));
    return false;
  });
  return shown ? ::testing::AssertionSuccess() : ::testing::AssertionFailure() << screen;
}

std::string Tmux::Command(Words words) const {
  words.insert(words.begin(), {"tmux", "-u", "-S", socket_});
  return start_(words)->Wait().out;
}

}  // namespace picket
