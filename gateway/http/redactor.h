// Replaces secrets' values with asterisks in what goes to a workload.
#ifndef PICKET_GATEWAY_HTTP_REDACTOR_H_
#define PICKET_GATEWAY_HTTP_REDACTOR_H_

#include <span>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "gateway/plan.h"

namespace picket {

// Shorter values are not redacted: they turn up by chance, and redacting them would garble ordinary
// replies.
inline constexpr size_t kShortestRedacted = 8;

// Returns the texts to redact: each value as it is, and as it appears at any offset in Base64, as
// in Basic authentication.
std::vector<std::string> RedactedFormsOf(std::span<const Secret> secrets);

// Reads one message in pieces. What it returns, joined, has the same length as what it was given.
class Redactor {
 public:
  explicit Redactor(std::span<const std::string> echoes) : echoes_(echoes) {}

  // Returns the redacted piece, but holds back a tail that could be the start of a text to redact.
  std::string Add(absl::string_view piece);
  // Like Add, for the message's last piece, so nothing is held back. Another message may follow.
  std::string Finish(absl::string_view piece = "");

  size_t held() const { return held_.size(); }

 private:
  std::span<const std::string> echoes_;
  std::string held_;
  std::string starred_;  // `held_` as it will be passed on, since echoes may overlap
};

}  // namespace picket

#endif  // PICKET_GATEWAY_HTTP_REDACTOR_H_
