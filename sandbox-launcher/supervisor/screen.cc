#include "sandbox-launcher/supervisor/screen.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include <thread>

#include "absl/time/clock.h"
#include "base/text.h"
#include "sandbox-launcher/supervisor/relay.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

namespace {

bool WriteToTerminal(absl::string_view bytes) {
  return WriteWhenReady(STDOUT_FILENO, bytes).empty();
}

}  // namespace

absl::StatusOr<std::shared_ptr<Screen>> Screen::Start(Fd master) {
  std::shared_ptr<Screen> screen(new Screen(std::move(master)));
  ASSIGN_OR_RETURN(screen->wake_,
                   Own(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd"));
  const ServedRights served;
  // Detached, because nothing interrupts a write to a terminal that has stalled.
  std::thread([screen] { screen->Run(); }).detach();
  return screen;
}

void Screen::Run() {
  std::vector<char> buffer(1 << 16);
  for (bool open = true; open;) {
    const ssize_t size = read(master_.get(), buffer.data(), buffer.size());
    const bool idle = size < 0 && (errno == EAGAIN || errno == EINTR);
    std::string output(buffer.data(), std::max<ssize_t>(size, 0));
    std::unique_lock held(lock_);
    modes_.Follow(output);
    // What the workload wrote before it was frozen comes first.
    if (idle || !should_leave_) output += FollowRequest();
    output +=
        has_left_ || !(modes_.IsFullScreen() || modes_.IsMidSequence()) ? TakeLines() : Announce();
    held.unlock();
    open = WriteToTerminal(output) && (idle || size > 0);
    held.lock();
    leave_written_ = has_left_;
    ended_ = !open;
    changed_.notify_all();
    held.unlock();
    if (!idle) continue;
    std::array<pollfd, 2> sources = {{{master_.get(), POLLIN, 0}, {wake_.get(), POLLIN, 0}}};
    poll(sources.data(), sources.size(), -1);
    eventfd_t ignored = 0;
    eventfd_read(wake_.get(), &ignored);
  }
}

std::string Screen::FollowRequest() {
  if (std::exchange(has_left_, should_leave_) == should_leave_) return "";
  if (!has_left_) return modes_.Redo();
  return modes_.Undo() + (modes_.IsMidLine() ? "\r\n" : "");
}

std::string Screen::TakeLines() {
  std::string text = std::exchange(has_title_, false) ? "\x1b[23;2t" : "";
  if (lines_.empty()) return text;
  for (const std::string& line : std::exchange(lines_, {}))
    absl::StrAppend(&text, "picket: ", Printable(line), "\r\n");
  announced_ = 0;
  if (has_left_) return text;
  if (finished_) {
    text.insert(0, modes_.IsMidLine() ? "\r\n" : "");
    modes_.Follow("\n");
    return text;
  }
  winsize size{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return modes_.Above(text, size.ws_col);
}

// By the window's title, which is saved first, and now and then by a desktop notification and the
// bell. A terminal ignores those that it lacks.
std::string Screen::Announce() {
  constexpr absl::Duration kQuietTime = absl::Seconds(30);
  if (modes_.IsMidSequence() || std::exchange(announced_, lines_.size()) == lines_.size())
    return "";
  const std::string text = "picket: " + Printable(lines_.back().substr(0, 200));
  std::string output =
      absl::StrCat(std::exchange(has_title_, true) ? "" : "\x1b[22;2t", "\x1b]2;", text, "\a");
  if (absl::Now() - last_bell_ < kQuietTime) return output;
  last_bell_ = absl::Now();
  return absl::StrCat(output, "\x1b]9;", text, "\a\a");
}

void Screen::Tell(std::string line) {
  const std::scoped_lock held(lock_);
  lines_.push_back(std::move(line));
  if (finished_) WriteToTerminal(TakeLines());
  eventfd_write(wake_.get(), 1);
}

void Screen::Leave() {
  std::unique_lock held(lock_);
  should_leave_ = true;
  eventfd_write(wake_.get(), 1);
  changed_.wait_for(held, std::chrono::seconds(1), [this] { return leave_written_ || ended_; });
}

bool Screen::Return() {
  const std::scoped_lock held(lock_);
  eventfd_write(wake_.get(), 1);
  return std::exchange(should_leave_, false) && modes_.IsFullScreen();
}

absl::Status Screen::Finish(absl::Time deadline, bool reset) {
  std::unique_lock held(lock_);
  const auto has_ended = [this] { return ended_; };
  if (deadline == absl::InfiniteFuture()) changed_.wait(held, has_ended);
  if (!ended_ && !changed_.wait_until(held, absl::ToChronoTime(deadline), has_ended))
    return OutputDropped();
  finished_ = true;
  should_leave_ |= reset;
  const std::string undo = FollowRequest();
  WriteToTerminal(undo + TakeLines());
  return absl::OkStatus();
}

}  // namespace picket
