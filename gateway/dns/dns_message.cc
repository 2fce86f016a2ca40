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

RecordSet ParseDnsAnswers(absl::string_view reply) {
  HEADER header{};
  if (reply.size() < sizeof(header)) return {};
  std::memcpy(&header, reply.data(), sizeof(header));
  const auto* bytes = reinterpret_cast<const unsigned char*>(reply.data());
  size_t at = sizeof(header);
  const auto skip_name_and = [&](size_t fixed) {
    const int length = at < reply.size() ? dn_skipname(bytes + at, bytes + reply.size()) : -1;
    at += length + fixed;
    return length >= 0 && at <= reply.size();
  };
  if (ntohs(header.qdcount) != 1 || !skip_name_and(NS_QFIXEDSZ)) return {};
  const size_t start = at;
  const uint16_t count = ntohs(header.ancount);
  for (uint16_t i = 0; i < count; ++i) {
    if (!skip_name_and(NS_RRFIXEDSZ)) return {};
    at += bytes[at - 2] << 8 | bytes[at - 1];
  }
  if (at > reply.size()) return {};
  return {static_cast<int>(header.rcode), count, std::string(reply.substr(start, at - start))};
}

std::string DnsReply(const DnsQuery& query, const RecordSet& records) {
  HEADER asked{};
  std::memcpy(&asked, query.question.data(), sizeof(asked));
  HEADER header{};
  header.id = asked.id;
  header.rd = asked.rd;
  header.qr = header.aa = header.ra = 1;
  header.rcode = records.code;
  header.qdcount = htons(1);
  header.ancount = htons(records.count);
  std::string reply = query.question + records.bytes;
  std::memcpy(reply.data(), &header, sizeof(header));
  return reply;
}

std::string DnsReply(const DnsQuery& query, int code, const std::optional<Address>& answer) {
  if (!answer) return DnsReply(query, RecordSet{code});
  constexpr char kSecondsToLive = 10;
  const char size = answer->is_v4() ? 4 : 16;
  // The name points back to the question's.
  std::string record = {'\xc0', NS_HFIXEDSZ,    0, answer->is_v4() ? char{ns_t_a} : char{ns_t_aaaa},
                        0,      ns_c_in,        0, 0,
                        0,      kSecondsToLive, 0, size};
  record.append(answer->bytes.end() - size, answer->bytes.end());
  return DnsReply(query, RecordSet{code, 1, record});
}

void FitDatagram(const DnsQuery& query, std::string& reply) {
  constexpr char kTruncated = 2;  // a bit of the header's third byte
  if (reply.size() <= NS_PACKETSZ) return;
  reply = DnsReply(query, ns_r_noerror);
  reply[2] |= kTruncated;
}

}  // namespace picket
