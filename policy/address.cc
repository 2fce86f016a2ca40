#include "policy/address.h"

#include <arpa/inet.h>
#include <fnmatch.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "policy/parse/quantity.h"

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

bool Address::is_loopback() const { return is_v4() ? bytes[12] == 127 : *this == Parse("::1"); }

bool Address::is_internal() const {
  const auto ranges = [](std::initializer_list<const char*> texts) {
    std::vector<Cidr> parsed;
    for (const char* text : texts) parsed.push_back(Cidr::Parse(text).value());
    return parsed;
  };
  // 168.63.129.16 is Azure's own service. Outside 2000::/3, IPv6 has no public hosts.
  static const std::vector<Cidr> kInternal = ranges(
      {"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "168.63.129.16", "169.254.0.0/16",
       "172.16.0.0/12", "192.0.0.0/24", "192.168.0.0/16", "224.0.0.0/3", "2001::/32", "2002::/16"});
  static const Cidr kNat64 = Cidr::Parse("64:ff9b::/96").value();
  Address real = *this;
  if (kNat64.Contains(real))
    std::copy(kMappedPrefix.begin(), kMappedPrefix.end(), real.bytes.begin());
  if (!real.is_v4() && real.bytes[0] >> 5 != 1) return true;
  return std::any_of(kInternal.begin(), kInternal.end(),
                     [&real](const Cidr& range) { return range.Contains(real); });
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

absl::StatusOr<uint16_t> ParsePort(absl::string_view text) {
  const absl::StatusOr<int64_t> port = ParseCount(text, 1, 65535);
  if (!port.ok()) return Error(Quoted(text), " is not a port; write a number from 1 to 65535");
  return *port;
}

bool IsHostName(absl::string_view host) {
  for (const absl::string_view label : absl::StrSplit(host, '.')) {
    if (label.empty() || label.size() > 63 ||
        label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") !=
            absl::string_view::npos)
      return false;
  }
  return host.size() <= 253;
}

bool HostMatches(const std::string& pattern, const std::string& host) {
  return fnmatch(pattern.c_str(), host.c_str(), 0) == 0;
}

std::pair<std::string, std::string> SplitHostAndPort(absl::string_view text) {
  const size_t colon = text.rfind(':');
  absl::string_view port;
  if (colon != absl::string_view::npos && colon + 1 < text.size() &&
      (text.find(':') == colon || text[colon - 1] == ']')) {
    port = text.substr(colon + 1);
    text = text.substr(0, colon);
  }
  if (absl::StartsWith(text, "[") && absl::EndsWith(text, "]"))
    text = text.substr(1, text.size() - 2);
  return {std::string(text), std::string(port)};
}

std::string JoinHostAndPort(absl::string_view host, int port) {
  return absl::StrContains(host, ':') ? absl::StrCat("[", host, "]:", port)
                                      : absl::StrCat(host, ":", port);
}

std::string CanonicalHost(absl::string_view host) {
  return absl::AsciiStrToLower(absl::StripSuffix(host, "."));
}

}  // namespace picket
