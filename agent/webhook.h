// Sends one record to a webhook.
#ifndef PICKET_AGENT_WEBHOOK_H_
#define PICKET_AGENT_WEBHOOK_H_

#include <string>

#include "base/status.h"

namespace picket {

absl::Status PostToWebhook(const std::string& url, const std::string& line);

}  // namespace picket

#endif  // PICKET_AGENT_WEBHOOK_H_
