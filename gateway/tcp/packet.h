// The packets with which the gateway answers a workload's SYN in the way that the real host did.
#ifndef PICKET_GATEWAY_TCP_PACKET_H_
#define PICKET_GATEWAY_TCP_PACKET_H_

#include <netinet/ip.h>
#include <netinet/tcp.h>

#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace picket {

class Syn {
 public:
  // Parses a whole IPv4 packet.
  static std::optional<Syn> Parse(absl::string_view packet);

  // Returns the destination address, in host order.
  uint32_t destination() const { return ntohl(ip_.daddr); }
  // A retransmission has the same ID, and the SYN of another connection does not.
  uint64_t id() const { return uint64_t{ip_.daddr} << 32 | tcp_.seq; }

  // Each returns a whole packet. Loopback leaves checksums out, so even the repeated SYN needs a
  // new one.
  std::string Again() const;
  std::string Reset() const;
  std::string Unreachable(uint8_t icmp_code) const;

 private:
  iphdr ip_{};
  tcphdr tcp_{};
  std::string options_;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_TCP_PACKET_H_
