#include "gateway/http/push_reader.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <re2/re2.h>

#include <algorithm>

namespace picket {

bool PushReader::Add(absl::string_view bytes) {
  constexpr size_t kLongestCommands = 1 << 20;
  constexpr size_t kSizeDigits = 4;
  // Two object IDs and a ref. The first command has capabilities after a zero byte.
  static const LazyRE2 kCommand = {R"(^[[:xdigit:]]+ [[:xdigit:]]+ ([^\x00\n]*))", RE2::Latin1};
  body_.append(bytes.data(), bytes.size());
  while (position_ < kLongestCommands) {
    const absl::string_view rest = absl::string_view(body_).substr(position_);
    if (rest.size() < kSizeDigits) return true;
    const absl::string_view digits = rest.substr(0, kSizeDigits);
    size_t size = 0;
    if (!std::ranges::all_of(digits, absl::ascii_isxdigit) || !absl::SimpleHexAtoi(digits, &size))
      break;
    is_whole_ = size == 0;
    if (size <= kSizeDigits) break;
    if (rest.size() < size) return true;
    const std::string line(rest.substr(kSizeDigits, size - kSizeDigits));
    position_ += size;
    std::string ref;
    // A signed push has its commands in a certificate, whose lines git joins before it reads them.
    if (line.starts_with("push-cert")) break;
    if (!RE2::PartialMatch(line, *kCommand, &ref)) {
      if (line.starts_with("shallow ")) continue;
      break;
    }
    ref_bytes_ += ref.size() + kSizeDigits;
    if (ref_bytes_ > kMostRefBytes) break;
    refs_.push_back(std::move(ref));
  }
  return false;
}

}  // namespace picket
