// Sends one record to a webhook.
#ifndef PICKET_AGENT_WEBHOOK_H_
#define PICKET_AGENT_WEBHOOK_H_

#include <string>

#include "base/status.h"

namespace picket {

// Posts one record, and waits. A failure that may go away is tried again a few times, no sooner
// than the server's Retry-After asks. Any other refusal, such as 401 or 404, is returned at once.
absl::Status PostToWebhook(const std::string& url, const std::string& line);

}  // namespace picket

#endif  // PICKET_AGENT_WEBHOOK_H_
