// Errors as values.
#ifndef PICKET_BASE_STATUS_H_
#define PICKET_BASE_STATUS_H_

#include <cerrno>
#include <cstring>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

#define RETURN_IF_ERROR(expression)                                         \
  do {                                                                      \
    if (absl::Status status_ = (expression); !status_.ok()) return status_; \
  } while (false)

#define PICKET_JOIN_INNER(a, b) a##b
#define PICKET_JOIN(a, b) PICKET_JOIN_INNER(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): the target may be a declaration.
#define ASSIGN_OR_RETURN(target, expression)                                                \
  auto PICKET_JOIN(result_, __LINE__) = (expression);                                       \
  if (!PICKET_JOIN(result_, __LINE__).ok()) return PICKET_JOIN(result_, __LINE__).status(); \
  target = *std::move(PICKET_JOIN(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)

namespace picket {

template <typename... Parts>
absl::Status Error(const Parts&... parts) {
  return absl::FailedPreconditionError(absl::StrCat(parts...));
}

// "<parts>: <what errno means>", with the code that errno maps to.
template <typename... Parts>
absl::Status ErrnoError(const Parts&... parts) {
  const int error = errno == 0 ? EIO : errno;
  return {absl::ErrnoToStatusCode(error), absl::StrCat(parts..., ": ", std::strerror(error))};
}

// For calls that return a negative number and set errno.
template <typename... Parts>
absl::Status Check(long result, const Parts&... parts) {
  return result < 0 ? ErrnoError(parts...) : absl::OkStatus();
}

}  // namespace picket

#endif  // PICKET_BASE_STATUS_H_
