// Follows what a workload's output does to the caller's terminal, so that Picket knows when it can
// print there, and can put the terminal back after a kill.
#ifndef PICKET_SANDBOX_LAUNCHER_SUPERVISOR_TERMINAL_MODES_H_
#define PICKET_SANDBOX_LAUNCHER_SUPERVISOR_TERMINAL_MODES_H_

#include <set>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace picket {

class TerminalModes {
 public:
  void Follow(absl::string_view output);

  // Whether the output so far ends inside an escape sequence or a character.
  bool IsMidSequence() const { return state_ != State::kText || continuation_bytes_ > 0; }
  // Whether a program is drawing the screen itself, so that another's text would damage it. A
  // shell's prompt or a progress bar is only an unfinished line.
  bool IsFullScreen() const;

  // `lines`, which end in a newline, placed above any unfinished line, which is then drawn again.
  std::string Above(const std::string& lines, size_t columns) const;
  bool IsMidLine() const { return line_width_ > 0; }

  // What returns the terminal to its usual modes, and what then sets the program's again.
  std::string Undo() const;
  std::string Redo() const;

 private:
  enum class State { kText, kEscape, kControl, kString };

  void FollowText(char byte);
  void FollowEscape(char byte);
  void FollowControl(char last);
  void AddToLine(absl::string_view bytes);

  State state_ = State::kText;
  std::string sequence_;  // what has come of it, after ESC [
  int continuation_bytes_ = 0;

  std::string line_;       // since the last newline, with only the sequences that draw
  size_t line_width_ = 0;  // at most

  std::set<int> changed_modes_;  // the private modes of xterm that differ from the usual
  std::vector<std::string> keyboard_stack_;  // the sequences that pushed kitty's key encodings
  // Each of these is the sequence that is in force, or empty for the usual.
  std::string other_keys_;
  std::string scroll_region_;
  std::string cursor_shape_;
  std::string keypad_;
  bool has_style_ = false;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SUPERVISOR_TERMINAL_MODES_H_
