#include "sandbox-launcher/origins/git_index.h"

#include <linux/limits.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>

#include "absl/strings/match.h"

namespace picket {
namespace {

uint32_t BigEndianAt(absl::string_view bytes, size_t start, size_t size) {
  uint32_t number = 0;
  for (const char byte : bytes.substr(start, size))
    number = number << 8 | static_cast<uint8_t>(byte);
  return number;
}

// An index can be far larger than is worth holding.
class IndexWindow {
 public:
  explicit IndexWindow(int file) : file_(file) {}

  // Returns what follows: enough for any entry whose path could be opened, unless the file ends.
  absl::string_view Rest() {
    constexpr size_t kLongestEntry = PATH_MAX + 128;
    if (end_ - start_ < kLongestEntry && !ended_) {
      std::memmove(buffer_.data(), buffer_.data() + start_, end_ - start_);
      end_ -= std::exchange(start_, 0);
      const ssize_t size = read(file_, buffer_.data() + end_, buffer_.size() - end_);
      ended_ = size <= 0;
      end_ += std::max<ssize_t>(size, 0);
    }
    return {buffer_.data() + start_, end_ - start_};
  }
  void Skip(size_t size) { start_ = std::min(start_ + size, end_); }

 private:
  int file_;
  std::string buffer_ = std::string(64 << 10, '\0');
  size_t start_ = 0;
  size_t end_ = 0;
  bool ended_ = false;
};

// Version 4 gives each path as the number of bytes to drop from the one before, then the rest.
size_t ReadDropCount(absl::string_view entry, size_t& at) {
  size_t count = 0;
  for (; at < entry.size() && count <= PATH_MAX; count = (count + 1) << 7) {
    const auto byte = static_cast<uint8_t>(entry[at++]);
    count |= byte & 0x7f;
    if (byte < 0x80) break;
  }
  return count;
}

}  // namespace

bool ListIndex(int file, size_t id_size, const IndexVisitor& visit) {
  constexpr size_t kHeaderSize = 12;
  constexpr size_t kModeAt = 24;
  constexpr size_t kIdAt = 40;
  constexpr uint32_t kSubmoduleMode = 0160000;
  constexpr uint32_t kHasMoreFlags = 0x4000;
  constexpr uint32_t kMostEntries = 10'000'000;
  IndexWindow window(file);
  const absl::string_view header = window.Rest();
  if (header.size() < kHeaderSize || !absl::StartsWith(header, "DIRC")) return false;
  const bool shares_prefixes = BigEndianAt(header, 4, 4) == 4;
  const uint32_t count = std::min(BigEndianAt(header, 8, 4), kMostEntries);
  window.Skip(kHeaderSize);
  std::string path;
  for (uint32_t i = 0; i < count; ++i) {
    const absl::string_view entry = window.Rest();
    size_t at = kIdAt + id_size + 2;
    if (entry.size() < at) return false;
    if ((BigEndianAt(entry, at - 2, 2) & kHasMoreFlags) != 0) at += 2;
    const size_t dropped = shares_prefixes ? ReadDropCount(entry, at) : path.size();
    const size_t end = entry.find('\0', at);
    const uint32_t mode = BigEndianAt(entry, kModeAt, 4);
    if (end == absl::string_view::npos || dropped > path.size() || path.size() > PATH_MAX ||
        mode == 0)
      return false;
    path.resize(path.size() - dropped);
    path.append(entry.data() + at, end - at);
    window.Skip(shares_prefixes ? end + 1 : (end + 8) & ~size_t{7});
    if (!path.empty()) visit(path, mode == kSubmoduleMode);
  }
  // Only a table of offsets can come before the extension that links to a shared index.
  if (const absl::string_view rest = window.Rest();
      rest.size() >= 8 && absl::StartsWith(rest, "IEOT"))
    window.Skip(8 + size_t{BigEndianAt(rest, 4, 4)});
  return absl::StartsWith(window.Rest(), "link");
}

}  // namespace picket
