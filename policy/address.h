// IP addresses and ranges. IPv4 is held mapped into IPv6, so either spelling meets the same rules.
#ifndef PICKET_POLICY_ADDRESS_H_
#define PICKET_POLICY_ADDRESS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "base/status.h"

namespace picket {

struct Address {
  std::array<uint8_t, 16> bytes{};

  static std::optional<Address> Parse(absl::string_view text);
  bool is_v4() const;
  bool is_loopback() const;
  // Whether the address is loopback, private, link-local, or otherwise not an ordinary host of the
  // internet.
  bool is_internal() const;
  std::string ToString() const;
  bool operator==(const Address&) const = default;
};

struct Cidr {
  Address address;
  Address mask;

  // Parses ADDRESS/BITS. A bare address is a range of one.
  static absl::StatusOr<Cidr> Parse(absl::string_view text);
  bool Contains(const Address& other) const;
};

struct PortRange {
  uint16_t first = 0;
  uint16_t last = 0;

  // Parses "443" or "8000-8999".
  static absl::StatusOr<PortRange> Parse(absl::string_view text);
};

// Returns the name in lower case, without a trailing dot.
std::string CanonicalHost(absl::string_view host);

// Whether it is a canonical name: labels of letters, digits, `-` and `_`.
bool IsHostName(absl::string_view host);

// Matches a canonical name against a pattern in which `*` is any text.
bool HostMatches(const std::string& pattern, const std::string& host);

// Splits "HOST", "HOST:PORT", "IPV6" or "[IPV6]:PORT". The port is empty where there is none.
std::pair<std::string, std::string> SplitHostAndPort(absl::string_view text);
std::string JoinHostAndPort(absl::string_view host, int port);

absl::StatusOr<uint16_t> ParsePort(absl::string_view text);

}  // namespace picket

#endif  // PICKET_POLICY_ADDRESS_H_
