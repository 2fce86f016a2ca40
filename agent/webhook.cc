#include "agent/webhook.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "agent/http_client.h"

namespace picket {

absl::Status PostToWebhook(const std::string& url, const std::string& line) {
  constexpr int kTries = 6;
  const HttpClient::Request request{.url = url,
                                    .headers = {"Content-Type: application/json"},
                                    .body = line,
                                    .timeout = absl::Seconds(10)};
  for (int tries = 1;; ++tries) {
    const HttpClient::Result result = HttpClient::Fetch(request);
    if (!result.IsTransient() || tries == kTries) return result.outcome;
    absl::SleepFor(std::max(result.retry_after, absl::Milliseconds(125 << tries)));
  }
}

}  // namespace picket
