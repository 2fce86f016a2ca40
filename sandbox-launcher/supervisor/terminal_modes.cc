#include "sandbox-launcher/supervisor/terminal_modes.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <bit>

namespace picket {

namespace {

constexpr char kEscapeByte = '\x1b';
constexpr size_t kLongestSequence = 128;
constexpr size_t kLongestLine = 4096;

constexpr std::array kOnByDefault = {7, 25};  // wrapping, and a visible cursor
constexpr std::array kOtherScreens = {47, 1047, 1049};
// Cursor keys, origin, the mouse and the focus; then what a line editor also uses, or a program for
// a moment: bracketed paste, synchronised output, and reports of the theme and the size.
constexpr std::array kFullScreenModes = {1, 6, 9, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 1016};
constexpr std::array kOtherModes = {2004, 2026, 2031, 2048};

template <size_t N>
bool IsAmong(int mode, const std::array<int, N>& modes) {
  return std::ranges::count(modes, mode) > 0;
}

std::string SetMode(int mode, bool usual) {
  return absl::StrCat("\x1b[?", mode, IsAmong(mode, kOnByDefault) == usual ? "h" : "l");
}

}  // namespace

void TerminalModes::Follow(absl::string_view output) {
  for (const char byte : output) {
    if (byte == kEscapeByte) {
      state_ = State::kEscape;
      continuation_bytes_ = 0;
      sequence_.clear();
    } else if (state_ == State::kText) {
      FollowText(byte);
    } else if (byte == '\x18' || (state_ == State::kString && byte == '\a')) {
      state_ = State::kText;
    } else if (state_ == State::kEscape) {
      FollowEscape(byte);
    } else if (state_ == State::kControl && byte >= '@') {
      state_ = State::kText;
      FollowControl(byte);
    } else if (state_ == State::kControl && sequence_.size() < kLongestSequence) {
      sequence_ += byte;
    }
  }
}

void TerminalModes::FollowText(char byte) {
  const int leading_ones = std::countl_one(static_cast<unsigned char>(byte));
  continuation_bytes_ =
      leading_ones == 1 ? std::max(continuation_bytes_ - 1, 0) : std::clamp(leading_ones - 1, 0, 3);
  if (byte == '\n') {
    line_.clear();
    line_width_ = 0;
  } else if (byte != '\a') {
    AddToLine({&byte, 1});
    if (byte == '\t' || !absl::ascii_iscntrl(byte)) line_width_ += byte == '\t' ? 8 : 1;
  }
}

void TerminalModes::AddToLine(absl::string_view bytes) {
  if (line_.size() < kLongestLine) {
    absl::StrAppend(&line_, bytes);
  } else {
    line_width_ = std::max(line_width_, kLongestLine);
  }
}

void TerminalModes::FollowEscape(char byte) {
  // A byte below this leads on to a final one, as in the choice of a character set.
  if (byte < '0') {
    sequence_ = byte;
    return;
  }
  state_ = State::kText;
  if (!sequence_.empty()) {
    has_style_ = true;
  } else if (byte == '[') {
    state_ = State::kControl;
  } else if (absl::StrContains("]PX^_", byte)) {
    state_ = State::kString;
  } else if (byte == '=' || byte == '>') {
    keypad_ = byte == '=' ? "\x1b=" : "";
  } else if (byte == 'c') {
    *this = {};
  }
}

void TerminalModes::FollowControl(char last) {
  const std::string whole = absl::StrCat("\x1b[", sequence_, std::string(1, last));
  const char kind = sequence_.empty() ? ';' : sequence_[0];
  const std::string rest = sequence_.empty() ? "" : sequence_.substr(1);
  if (kind == '?' && (last == 'h' || last == 'l')) {
    for (const absl::string_view number : absl::StrSplit(rest, ';')) {
      int mode = 0;
      if (!absl::SimpleAtoi(number, &mode)) continue;
      if (IsAmong(mode, kOnByDefault) == (last == 'h')) {
        changed_modes_.erase(mode);
      } else if (IsAmong(mode, kOnByDefault) || IsAmong(mode, kOtherScreens) ||
                 IsAmong(mode, kFullScreenModes) || IsAmong(mode, kOtherModes)) {
        changed_modes_.insert(mode);
      }
    }
  } else if (last == 'u' && kind == '>' && keyboard_stack_.size() < kLongestSequence) {
    keyboard_stack_.push_back(whole);
  } else if (last == 'u' && kind == '<') {
    size_t count = 0;
    if (!absl::SimpleAtoi(rest, &count)) count = 1;
    keyboard_stack_.resize(keyboard_stack_.size() - std::min(count, keyboard_stack_.size()));
  } else if (last == 'm' && kind == '>') {
    other_keys_ = rest == "4;1" || rest == "4;2" ? whole : "";
  } else if (last == 'r' && kind <= ';') {
    scroll_region_ = sequence_.empty() ? "" : whole;
  } else if (last == 'q' && absl::EndsWith(sequence_, " ")) {
    cursor_shape_ = sequence_ == " " || sequence_ == "0 " ? "" : whole;
  } else if (kind <= ';' && absl::StrContains("mCDGKP@", last)) {
    has_style_ |= last == 'm';
    AddToLine(whole);
  }
}

bool TerminalModes::IsFullScreen() const {
  return !keypad_.empty() || !keyboard_stack_.empty() ||
         std::ranges::any_of(changed_modes_, [](int mode) { return !IsAmong(mode, kOtherModes); });
}

std::string TerminalModes::Above(const std::string& lines, size_t columns) const {
  if (line_width_ == 0) return lines;
  // A line that has wrapped cannot be taken back.
  if (line_width_ >= columns) return "\r\n" + lines;
  return absl::StrCat("\r", std::string(line_width_, ' '), "\r", has_style_ ? "\x1b[m" : "", lines,
                      line_);
}

std::string TerminalModes::Undo() const {
  // CAN ends a sequence that was cut off.
  std::string undo = state_ != State::kText ? "\x18" : "";
  // Each of the two screens has a stack of its own.
  const std::string pop =
      keyboard_stack_.empty() ? "" : absl::StrCat("\x1b[<", keyboard_stack_.size(), "u");
  undo += pop;
  // Setting the region also moves the cursor, which is therefore saved.
  if (!scroll_region_.empty())
    undo +=
        "\x1b"
        "7\x1b[r\x1b"
        "8";
  for (const int mode : changed_modes_)
    absl::StrAppend(&undo, SetMode(mode, true), IsAmong(mode, kOtherScreens) ? pop : "");
  if (!other_keys_.empty()) undo += "\x1b[>4m";
  if (!cursor_shape_.empty()) undo += "\x1b[0 q";
  if (!keypad_.empty()) undo += "\x1b>";
  if (has_style_) undo += "\x1b[m\x1b(B";
  return undo;
}

std::string TerminalModes::Redo() const {
  std::string redo;
  for (const int mode : changed_modes_) redo += SetMode(mode, false);
  if (!scroll_region_.empty())
    absl::StrAppend(&redo,
                    "\x1b"
                    "7",
                    scroll_region_,
                    "\x1b"
                    "8");
  return absl::StrCat(redo, absl::StrJoin(keyboard_stack_, ""), other_keys_, cursor_shape_,
                      keypad_);
}

}  // namespace picket
