// Parses JSON that a workload or a host has written.
#ifndef PICKET_BASE_BOUNDED_JSON_H_
#define PICKET_BASE_BOUNDED_JSON_H_

#include "base/json.h"
#include "base/status.h"

namespace picket {

// Takes time in proportion to the text, and refuses more than 200 levels or a million values, so
// that the result is safe to copy and to print. Of two equal keys, the last counts.
absl::StatusOr<Json> ParseBoundedJson(absl::string_view text);

}  // namespace picket

#endif  // PICKET_BASE_BOUNDED_JSON_H_
