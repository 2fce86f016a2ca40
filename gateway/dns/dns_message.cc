#include "gateway/dns/dns_message.h"

#include <arpa/nameser.h>
#include <netinet/in.h>
#include <resolv.h>

#include <cstring>

namespace picket {

std::optional<DnsQuery> ParseDnsQuery(absl::string_view message) {
  HEADER header{};
  if (message.size() < sizeof(header)) return std::nullopt;
  std::memcpy(&header, message.data(), sizeof(header));
  if (header.qr != 0 || header.opcode != ns_o_query || ntohs(header.qdcount) != 1)
    return std::nullopt;
  const auto* bytes = reinterpret_cast<const unsigned char*>(message.data());
  std::array<char, NS_MAXDNAME> name{};
  const int length =
      dn_expand(bytes, bytes + message.size(), bytes + sizeof(header), name.data(), name.size());
  const size_t end = sizeof(header) + length + NS_QFIXEDSZ;
  if (length < 0 || end > message.size()) return std::nullopt;
  const unsigned char* type = bytes + end - NS_QFIXEDSZ;
  return DnsQuery{CanonicalHost(name.data()), static_cast<uint16_t>(type[0] << 8 | type[1]),
                  std::string(message.substr(0, end))};
}

std::string DnsReply(const DnsQuery& query, int code, const std::optional<Address>& answer) {
  HEADER asked{};
  std::memcpy(&asked, query.question.data(), sizeof(asked));
  HEADER header{};
  header.id = asked.id;
  header.rd = asked.rd;
  header.qr = header.aa = header.ra = 1;
  header.rcode = code;
  header.qdcount = htons(1);
  header.ancount = htons(answer ? 1 : 0);
  std::string reply = query.question;
  std::memcpy(reply.data(), &header, sizeof(header));
  if (!answer) return reply;
  constexpr char kSecondsToLive = 10;
  const char size = answer->is_v4() ? 4 : 16;
  // The name points back to the question's.
  reply += {'\xc0', NS_HFIXEDSZ,    0, answer->is_v4() ? char{ns_t_a} : char{ns_t_aaaa},
            0,      ns_c_in,        0, 0,
            0,      kSecondsToLive, 0, size};
  reply.append(answer->bytes.end() - size, answer->bytes.end());
  return reply;
}

}  // namespace picket
