// Parses DNS queries and builds replies, as far as a sandbox's resolver needs.
#ifndef PICKET_GATEWAY_DNS_DNS_MESSAGE_H_
#define PICKET_GATEWAY_DNS_DNS_MESSAGE_H_

#include <optional>
#include <string>

#include "policy/address.h"

namespace picket {

struct DnsQuery {
  std::string name;  // canonical, with odd bytes escaped
  uint16_t type = 0;
  std::string question;  // the header and the question, as they came
};

std::optional<DnsQuery> ParseDnsQuery(absl::string_view message);

// Builds the reply to a query. `code` is an ns_rcode.
std::string DnsReply(const DnsQuery& query, int code,
                     const std::optional<Address>& answer = std::nullopt);

}  // namespace picket

#endif  // PICKET_GATEWAY_DNS_DNS_MESSAGE_H_
