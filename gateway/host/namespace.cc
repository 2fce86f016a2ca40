#include "gateway/host/namespace.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/ipv6.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <cstring>

#include "base/files.h"

namespace picket {
namespace {

constexpr const char* kOwnNamespace = "/proc/thread-self/ns/net";

absl::Status AddAliasesHere() {
  ifreq alias{};
  std::memcpy(alias.ifr_name, "lo:1", 5);
  const sockaddr_in ipv4{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK + 1)}};
  std::memcpy(&alias.ifr_addr, &ipv4, sizeof(ipv4));
  RETURN_IF_ERROR(Check(ioctl(Fd(socket(AF_INET, SOCK_DGRAM, 0)).get(), SIOCSIFADDR, &alias),
                        "cannot add an address to loopback"));
  in6_ifreq ipv6{.ifr6_prefixlen = 128, .ifr6_ifindex = 1};
  inet_pton(AF_INET6, "fd70:6963:6b65:7401::1", &ipv6.ifr6_addr);
  // IPv6 may be switched off.
  ioctl(Fd(socket(AF_INET6, SOCK_DGRAM, 0)).get(), SIOCSIFADDR, &ipv6);
  return absl::OkStatus();
}

}  // namespace

absl::Status RaiseInterface(const std::string& name) {
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_flags = IFF_UP | IFF_RUNNING;
  return Check(ioctl(Fd(socket(AF_INET, SOCK_DGRAM, 0)).get(), SIOCSIFFLAGS, &request),
               "cannot bring up ", name);
}

absl::StatusOr<NetworkNamespace> NetworkNamespace::Of(pid_t member) {
  NetworkNamespace space;
  ASSIGN_OR_RETURN(space.own_, Open(kOwnNamespace, O_RDONLY));
  ASSIGN_OR_RETURN(space.sandbox_, Open(absl::StrCat("/proc/", member, "/ns/net"), O_RDONLY));
  return space;
}

absl::StatusOr<NetworkNamespace> NetworkNamespace::Create() {
  NetworkNamespace space;
  ASSIGN_OR_RETURN(space.own_, Open(kOwnNamespace, O_RDONLY));
  RETURN_IF_ERROR(Check(unshare(CLONE_NEWNET), "cannot make a network namespace"));
  absl::StatusOr<Fd> made = Open(kOwnNamespace, O_RDONLY);
  const absl::Status raised = RaiseInterface("lo");
  RETURN_IF_ERROR(
      Check(setns(space.own_.get(), CLONE_NEWNET), "cannot leave the sandbox's network"));
  RETURN_IF_ERROR(raised);
  ASSIGN_OR_RETURN(space.sandbox_, std::move(made));
  return space;
}

absl::Status NetworkNamespace::Enter() const {
  return Check(setns(sandbox_.get(), CLONE_NEWNET), "cannot enter the sandbox's network");
}

absl::Status NetworkNamespace::Visit(const std::function<absl::Status()>& work) const {
  RETURN_IF_ERROR(Enter());
  absl::Status status = work();
  RETURN_IF_ERROR(Check(setns(own_.get(), CLONE_NEWNET), "cannot leave the sandbox's network"));
  return status;
}

absl::Status NetworkNamespace::AddAliases() const { return Visit(AddAliasesHere); }

}  // namespace picket
