#include "policy/address.h"

#include <arpa/inet.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "policy/quantity.h"

namespace picket {

namespace {
constexpr std::array<uint8_t, 12> kMappedPrefix = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
}

std::optional<Address> Address::Parse(absl::string_view text) {
  const std::string terminated(text);
  Address address;
  if (inet_pton(AF_INET6, terminated.c_str(), address.bytes.data()) == 1) return address;
  std::copy(kMappedPrefix.begin(), kMappedPrefix.end(), address.bytes.begin());
  if (inet_pton(AF_INET, terminated.c_str(), &address.bytes[kMappedPrefix.size()]) == 1)
    return address;
  return std::nullopt;
}

bool Address::is_v4() const {
  return std::equal(kMappedPrefix.begin(), kMappedPrefix.end(), bytes.begin());
}

std::string Address::ToString() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(is_v4() ? AF_INET : AF_INET6, &bytes[is_v4() ? kMappedPrefix.size() : 0],
                   text.data(), text.size());
}

absl::StatusOr<Cidr> Cidr::Parse(absl::string_view text) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits('/', 1));
  const std::optional<Address> address = Address::Parse(parts.first);
  const int width = absl::StrContains(parts.first, ':') ? 128 : 32;
  int length = width;
  if (!address || (absl::StrContains(text, '/') && !absl::SimpleAtoi(parts.second, &length)) ||
      length < 0 || length > width) {
    return Error(Quoted(text), " is not an address range; write one like 10.0.0.0/8 or fd00::/8");
  }
  Cidr cidr;
  for (int bit = 0; bit < length + 128 - width; ++bit)
    cidr.mask.bytes[bit / 8] |= 0x80 >> (bit % 8);
  for (size_t i = 0; i < cidr.mask.bytes.size(); ++i)
    cidr.address.bytes[i] = address->bytes[i] & cidr.mask.bytes[i];
  return cidr;
}

bool Cidr::Contains(const Address& other) const {
  for (size_t i = 0; i < mask.bytes.size(); ++i) {
    if ((other.bytes[i] & mask.bytes[i]) != address.bytes[i]) return false;
  }
  return true;
}

absl::StatusOr<PortRange> PortRange::Parse(absl::string_view text) {
  const size_t dash = text.find('-');
  const auto first = ParseCount(text.substr(0, dash), 0, 65535);
  const auto last = ParseCount(text.substr(dash + 1), 0, 65535);
  if (!first.ok() || !last.ok() || *first > *last) {
    return Error(Quoted(text), " is not a port; write one like 443, or a range like 8000-8999");
  }
  return PortRange{static_cast<uint16_t>(*first), static_cast<uint16_t>(*last)};
}

std::string CanonicalHost(absl::string_view host) {
  return absl::AsciiStrToLower(absl::StripSuffix(host, "."));
}

}  // namespace picket
