#include "sandbox-launcher/tiers/microvm/tunnel.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include <array>
#include <cstring>
#include <string>

#include "base/files.h"

namespace picket {

namespace {

constexpr const char* kTunnelName = "picket";
constexpr int kTunnelMtu = 65000;

absl::Status SetAddress(const std::string& device, unsigned long which, const char* text) {
  ifreq request{};
  device.copy(request.ifr_name, IFNAMSIZ - 1);
  const sockaddr_in address{.sin_family = AF_INET, .sin_addr = {inet_addr(text)}};
  std::memcpy(&request.ifr_addr, &address, sizeof(address));
  return Check(ioctl(Fd(socket(AF_INET, SOCK_DGRAM, 0)).get(), which, &request),
               "cannot set an address of ", device);
}

absl::Status SplitLoopback(bool is_guest) {
  constexpr const char* kHalf = "255.128.0.0";
  if (!is_guest) RETURN_IF_ERROR(SetAddress("lo", SIOCSIFADDR, "127.128.0.1"));
  // The alias first, since a primary address takes its secondaries with it.
  if (is_guest) RETURN_IF_ERROR(SetAddress("lo:1", SIOCSIFNETMASK, kHalf));
  RETURN_IF_ERROR(SetAddress("lo", SIOCSIFNETMASK, kHalf));
  RETURN_IF_ERROR(
      SetAddress(kTunnelName, SIOCSIFADDR, is_guest ? "127.127.0.1" : "127.255.255.254"));
  RETURN_IF_ERROR(SetAddress(kTunnelName, SIOCSIFDSTADDR, is_guest ? "127.128.0.1" : "127.0.0.1"));
  return SetAddress(kTunnelName, SIOCSIFNETMASK, kHalf);
}

}  // namespace

absl::StatusOr<Fd> OpenTunnel(const NetworkNamespace& space, TunnelEnd end) {
  Fd tunnel;
  RETURN_IF_ERROR(space.Visit([&]() -> absl::Status {
    ASSIGN_OR_RETURN(tunnel, Open("/dev/net/tun", O_RDWR | O_NONBLOCK));
    ifreq request{};
    std::string(kTunnelName).copy(request.ifr_name, IFNAMSIZ - 1);
    request.ifr_flags = IFF_TUN | IFF_NO_PI;
    RETURN_IF_ERROR(Check(ioctl(tunnel.get(), TUNSETIFF, &request), "cannot make a tunnel device"));
    request.ifr_mtu = kTunnelMtu;
    RETURN_IF_ERROR(Check(ioctl(Fd(socket(AF_INET, SOCK_DGRAM, 0)).get(), SIOCSIFMTU, &request),
                          "cannot set the tunnel's MTU"));
    // These settings are this namespace's own.
    RETURN_IF_ERROR(WriteExisting(
        absl::StrCat("/proc/sys/net/ipv4/conf/", kTunnelName, "/route_localnet"), "1"));
    RETURN_IF_ERROR(SplitLoopback(end == TunnelEnd::kGuest));
    return RaiseInterface(kTunnelName);
  }));
  return tunnel;
}

absl::string_view ReadPacket(const Fd& tunnel) {
  static std::array<char, kTunnelMtu> packet;
  while (true) {
    const ssize_t size = read(tunnel.get(), packet.data(), packet.size());
    if (size <= 0) return "";
    // IPv6 only looks for routers there.
    if (packet[0] >> 4 == 4) return {packet.data(), static_cast<size_t>(size)};
  }
}

}  // namespace picket
