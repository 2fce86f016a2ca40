#include "gateway/tcp/sniff.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace picket {

Protocol Sniff(absl::string_view bytes) {
  constexpr size_t kLongestMethod = 32;
  constexpr size_t kLongestLine = 1 << 16;
  constexpr absl::string_view kHttp2 = "PRI * HTTP/2.0\r\n";
  if (absl::StartsWith(bytes, "\x16\x03")) return Protocol::kTls;
  if (absl::StartsWith(bytes, kHttp2)) return Protocol::kHttp2;
  if (bytes == "\x16" || absl::StartsWith(kHttp2, bytes)) return Protocol::kUndecided;

  const Protocol unfinished = bytes.size() < kLongestLine ? Protocol::kUndecided : Protocol::kHttp;
  absl::string_view line = absl::StripLeadingAsciiWhitespace(bytes);
  const size_t end = line.find('\n');
  line = line.substr(0, end);
  const auto in_method = [](char c) { return absl::ascii_isalpha(c) || c == '-' || c == '_'; };
  const size_t method = std::find_if_not(line.begin(), line.end(), in_method) - line.begin();
  if (method > kLongestMethod || (method < line.size() && !absl::ascii_isspace(line[method])))
    return Protocol::kOther;
  const absl::string_view target = absl::StripLeadingAsciiWhitespace(line.substr(method));
  if (absl::StartsWith(target, "/") || absl::StartsWithIgnoreCase(target, "http://") ||
      absl::StrContains(absl::AsciiStrToUpper(target), "HTTP/"))
    return Protocol::kHttp;
  return end == absl::string_view::npos ? unfinished : Protocol::kOther;
}

}  // namespace picket
