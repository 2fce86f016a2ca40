#include "gateway/http/byte_range.h"

#include <re2/re2.h>

#include <algorithm>

#include "absl/strings/numbers.h"

namespace picket {

namespace {

std::optional<uint64_t> RangeBound(const std::string& digits) {
  uint64_t bound = 0;
  return absl::SimpleAtoi(digits, &bound) ? std::optional(bound) : std::nullopt;
}

}  // namespace

std::optional<ByteRange> ByteRange::Parse(const std::string& header, uint64_t margin) {
  static const RE2 kRange(R"((?i)bytes=(\d{0,18})-(\d{0,18}))");
  std::string first;
  std::string last;
  if (!RE2::FullMatch(header, kRange, &first, &last)) return std::nullopt;
  ByteRange range;
  range.first_ = RangeBound(first);
  range.last_ = RangeBound(last);
  range.margin_ = margin;
  const bool valid =
      range.first_ ? range.last_.value_or(UINT64_MAX) >= *range.first_ : range.last_.has_value();
  return valid ? std::optional(range) : std::nullopt;
}

std::string ByteRange::Widened() const {
  return absl::StrCat("bytes=", first_ ? absl::StrCat(*first_ - std::min(*first_, margin_)) : "",
                      "-", last_ ? absl::StrCat(*last_ + margin_) : "");
}

absl::StatusOr<BodySlice> ByteRange::SliceOf(const std::string& content_range) const {
  static const RE2 kContentRange(R"((?i)bytes (\d{1,18})-(\d{1,18})/(\d{1,18}))");
  uint64_t sent_first = 0;
  uint64_t sent_last = 0;
  uint64_t total = 0;
  if (!RE2::FullMatch(content_range, kContentRange, &sent_first, &sent_last, &total) ||
      sent_first > sent_last || sent_last >= total)
    return Error("its Content-Range is malformed");
  const uint64_t first = first_ ? *first_ : total - std::min(total, last_.value_or(0));
  const uint64_t last = std::min(first_ ? last_.value_or(total) : total, total - 1);
  if (first >= total) return BodySlice{.content_range = absl::StrCat("bytes */", total)};
  if (sent_first > first - std::min(first, margin_) ||
      sent_last < std::min(last + margin_, total - 1))
    return Error("it is not the range that was asked for");
  return BodySlice{first - sent_first, last - first + 1,
                   absl::StrCat("bytes ", first, "-", last, "/", total)};
}

}  // namespace picket
