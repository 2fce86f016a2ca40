#include "audit/trail/progress.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>

#include "base/event_loop.h"
#include "base/files.h"
#include "base/text.h"

namespace picket {

namespace {

class Progress {
 public:
  Progress(const std::string& name, int64_t total)
      : name_(Printable(name).substr(0, 50)), total_(total) {}
  Progress(const Progress&) = delete;
  ~Progress() { Show(""); }

  void Add(int64_t bytes) {
    done_ += bytes;
    if (bytes == 0) return Show("");
    if (MonotonicNow() < next_) return;
    next_ = MonotonicNow() + absl::Milliseconds(200);
    Show(absl::StrCat("picket: ", name_, ": ", std::min<int64_t>(100, 100 * done_ / total_), "%"));
  }

 private:
  void Show(const std::string& line) {
    if (std::exchange(shown_, !line.empty()) || shown_)
      WriteAll(STDERR_FILENO, absl::StrCat("\r\033[K", line, "\r")).IgnoreError();
  }

  const std::string name_;
  const int64_t total_;
  int64_t done_ = 0;
  bool shown_ = false;
  absl::Duration next_ = MonotonicNow() + absl::Milliseconds(500);
};

}  // namespace

ByteSource WithProgress(ByteSource source, const std::string& name, int64_t total) {
  if (total <= 0 || isatty(STDERR_FILENO) == 0) return source;
  return [source = std::move(source),
          progress = std::make_shared<Progress>(name, total)](std::span<char> buffer) {
    absl::StatusOr<size_t> count = source(buffer);
    progress->Add(static_cast<int64_t>(count.value_or(0)));
    return count;
  };
}

}  // namespace picket
