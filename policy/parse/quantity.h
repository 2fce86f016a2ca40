// Sizes, durations and counts as people write them.
#ifndef PICKET_POLICY_PARSE_QUANTITY_H_
#define PICKET_POLICY_PARSE_QUANTITY_H_

#include <cstdint>
#include <string>

#include "absl/time/time.h"
#include "base/status.h"

namespace picket {

// "512m", "512MiB", "1.5 G" count in 1024s; "512MB" in 1000s; a bare number is bytes.
absl::StatusOr<int64_t> ParseSize(absl::string_view text);
// "90s", "1.5h", "1h30m", "2 days"; a bare number is seconds. Always positive.
absl::StatusOr<absl::Duration> ParseDuration(absl::string_view text);
absl::StatusOr<int64_t> ParseCount(absl::string_view text, int64_t least, int64_t most);
// "2", "0.5" or "500m".
absl::StatusOr<double> ParseCpus(absl::string_view text);

std::string FormatSize(int64_t bytes);

}  // namespace picket

#endif  // PICKET_POLICY_PARSE_QUANTITY_H_
