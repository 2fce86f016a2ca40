// Sizes, durations and counts as people write them.
#ifndef PICKET_POLICY_PARSE_QUANTITY_H_
#define PICKET_POLICY_PARSE_QUANTITY_H_

#include <cstdint>
#include <string>

#include "absl/time/time.h"
#include "base/status.h"

namespace picket {

// Parses a size. "512m", "512MiB" and "1.5 G" count in 1024s, and "512MB" in 1000s. A bare number
// is bytes.
absl::StatusOr<int64_t> ParseSize(absl::string_view text);
// Parses a positive duration, such as "90s", "1.5h", "1h30m" or "2 days". A bare number is seconds.
absl::StatusOr<absl::Duration> ParseDuration(absl::string_view text);
absl::StatusOr<int64_t> ParseCount(absl::string_view text, int64_t least, int64_t most);
// Parses a number of tokens, such as "200000", "200,000", "500k" or "1.5M".
absl::StatusOr<int64_t> ParseTokens(absl::string_view text);

// Parses a number of CPUs, such as "2", "0.5" or "500m".
absl::StatusOr<double> ParseCpus(absl::string_view text);

std::string FormatSize(int64_t bytes);

}  // namespace picket

#endif  // PICKET_POLICY_PARSE_QUANTITY_H_
