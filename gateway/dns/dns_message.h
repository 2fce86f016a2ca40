// Parses DNS queries and builds replies, as far as a sandbox's resolver needs.
#ifndef PICKET_GATEWAY_DNS_DNS_MESSAGE_H_
#define PICKET_GATEWAY_DNS_DNS_MESSAGE_H_

#include <arpa/nameser.h>

#include <optional>
#include <string>

#include "policy/address.h"

namespace picket {

struct DnsQuery {
  std::string name;  // canonical, with odd bytes escaped
  uint16_t type = 0;
  std::string question;  // the header and the question, as they came
};

// The answer section of a reply. Its names may point into the question before it.
struct RecordSet {
  int code = ns_r_servfail;
  uint16_t count = 0;
  std::string bytes;
};

std::optional<DnsQuery> ParseDnsQuery(absl::string_view message);
// A malformed reply counts as a server's failure.
RecordSet ParseDnsAnswers(absl::string_view reply);

// These build the reply to a query. `code` is an ns_rcode.
std::string DnsReply(const DnsQuery& query, int code,
                     const std::optional<Address>& answer = std::nullopt);
std::string DnsReply(const DnsQuery& query, const RecordSet& records);

// Cuts a reply that is too long for a datagram, so that the client asks again over TCP.
void FitDatagram(const DnsQuery& query, std::string& reply);

}  // namespace picket

#endif  // PICKET_GATEWAY_DNS_DNS_MESSAGE_H_
