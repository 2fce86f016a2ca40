#include "gateway/tcp/packet.h"

#include <netinet/ip_icmp.h>

#include <cstring>

namespace picket {

namespace {

template <typename T>
std::string BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

// Headers have an even size.
uint16_t Checksum(const std::string& bytes) {
  uint32_t sum = 0;
  for (size_t i = 0; i + 1 < bytes.size(); i += 2)
    sum += static_cast<uint8_t>(bytes[i]) << 8 | static_cast<uint8_t>(bytes[i + 1]);
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return htons(static_cast<uint16_t>(~sum));
}

// The kernel fills in this header's checksum.
std::string Packet(uint32_t from, uint32_t to, uint8_t protocol, const std::string& payload) {
  iphdr ip{};
  ip.version = IPVERSION;
  ip.ihl = sizeof(ip) / 4;
  ip.tot_len = htons(sizeof(ip) + payload.size());
  ip.ttl = IPDEFTTL;
  ip.protocol = protocol;
  ip.saddr = from;
  ip.daddr = to;
  return BytesOf(ip) + payload;
}

std::string TcpPacket(uint32_t from, uint32_t to, tcphdr tcp, const std::string& options) {
  tcp.doff = (sizeof(tcp) + options.size()) / 4;
  tcp.check = 0;
  const std::string pseudo_header =
      BytesOf(from) + BytesOf(to) + BytesOf(htons(IPPROTO_TCP)) + BytesOf(htons(tcp.doff * 4));
  tcp.check = Checksum(pseudo_header + BytesOf(tcp) + options);
  return Packet(from, to, IPPROTO_TCP, BytesOf(tcp) + options);
}

}  // namespace

std::optional<Syn> Syn::Parse(absl::string_view packet) {
  Syn syn;
  if (packet.copy(reinterpret_cast<char*>(&syn.ip_), sizeof(iphdr)) < sizeof(iphdr))
    return std::nullopt;
  packet.remove_prefix(std::min<size_t>(syn.ip_.ihl * 4, packet.size()));
  if (packet.copy(reinterpret_cast<char*>(&syn.tcp_), sizeof(tcphdr)) < sizeof(tcphdr))
    return std::nullopt;
  const size_t size = syn.tcp_.doff * 4;
  if (size < sizeof(tcphdr) || size > packet.size()) return std::nullopt;
  syn.options_ = std::string(packet.substr(sizeof(tcphdr), size - sizeof(tcphdr)));
  return syn;
}

std::string Syn::Again() const { return TcpPacket(ip_.saddr, ip_.daddr, tcp_, options_); }

std::string Syn::Reset() const {
  tcphdr reset{};
  reset.source = tcp_.dest;
  reset.dest = tcp_.source;
  reset.ack_seq = htonl(ntohl(tcp_.seq) + 1);
  reset.rst = reset.ack = 1;
  return TcpPacket(ip_.daddr, ip_.saddr, reset, "");
}

std::string Syn::Unreachable(uint8_t icmp_code) const {
  icmphdr icmp{};
  icmp.type = ICMP_DEST_UNREACH;
  icmp.code = icmp_code;
  icmp.checksum = Checksum(BytesOf(icmp) + Again());
  return Packet(ip_.daddr, ip_.saddr, IPPROTO_ICMP, BytesOf(icmp) + Again());
}

}  // namespace picket
