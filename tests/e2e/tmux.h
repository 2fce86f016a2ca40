// A real terminal with the caller's interactive shell in it.
#ifndef PICKET_TESTS_E2E_TMUX_H_
#define PICKET_TESTS_E2E_TMUX_H_

#include <functional>
#include <memory>
#include <string>

#include "tests/e2e/harness.h"

namespace picket {

class Tmux {
 public:
  // `start` runs a command as the caller.
  Tmux(std::string socket, std::function<std::unique_ptr<Process>(const Words&)> start);
  ~Tmux();

  // Types the text, and then Enter once the text shows.
  void Enter(const std::string& text) const;
  // By tmux's name for it, such as C-z.
  void Press(const std::string& key) const { Command({"send-keys", key}); }
  std::string Screen() const { return Command({"capture-pane", "-pJ"}); }
  // Waits for the text.
  ::testing::AssertionResult Shows(const std::string& text) const;
  // Expands one of tmux's formats, such as #{alternate_on}.
  std::string State(const std::string& format) const { return Command({"display", "-p", format}); }

 private:
  std::string Command(Words words) const;

  std::string socket_;
  std::function<std::unique_ptr<Process>(const Words&)> start_;
  std::unique_ptr<Process> server_;
};

}  // namespace picket

#endif  // PICKET_TESTS_E2E_TMUX_H_
