#include "gateway/host/sockets.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/ipv6.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "bpf/abi.h"
#include "gateway/gateway.h"

namespace picket {
namespace {

absl::StatusOr<Fd> Socket(int family, int type, int protocol = 0) {
  return Own(socket(family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol), "cannot make a socket");
}

template <typename T>
absl::Status Set(const Fd& socket, int level, int option, const T& value) {
  return Check(setsockopt(socket.get(), level, option, &value, sizeof(value)),
               "cannot set up a socket");
}

absl::StatusOr<Fd> SocketOn(int interface, int type, int protocol = 0) {
  ASSIGN_OR_RETURN(Fd made, Socket(AF_INET, type, protocol));
  RETURN_IF_ERROR(Set(made, SOL_SOCKET, SO_BINDTOIFINDEX, interface));
  return made;
}

absl::Status Filter(const Fd& socket, std::vector<sock_filter> program) {
  return Set(socket, SOL_SOCKET, SO_ATTACH_FILTER,
             sock_fprog{static_cast<uint16_t>(program.size()), program.data()});
}

absl::Status Bind(const Fd& socket, uint32_t address, uint16_t port) {
  const sockaddr_in own{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(address)}};
  return Check(bind(socket.get(), reinterpret_cast<const sockaddr*>(&own), sizeof(own)),
               "cannot listen on port ", port);
}

constexpr uint32_t kWholePacket = ~0U;
constexpr uint32_t kFlagsOffset = 13;
constexpr sock_filter kLoadMark =
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(SKF_AD_OFF + SKF_AD_MARK));
constexpr int kQueueBytes = 4 << 20;

// Makes the raw socket that receives the workload's SYNs to the gateway's port, and sends them
// again with kReleasedSynMark.
absl::StatusOr<Fd> SynSocket(int interface, uint16_t port) {
  ASSIGN_OR_RETURN(Fd syns, SocketOn(interface, SOCK_RAW, IPPROTO_TCP));
  RETURN_IF_ERROR(
      Filter(syns, {BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0),
                    BPF_STMT(BPF_LD | BPF_H | BPF_IND, offsetof(tcphdr, dest)),
                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, port, 0, 6),
                    BPF_STMT(BPF_LD | BPF_B | BPF_IND, kFlagsOffset),
                    BPF_STMT(BPF_ALU | BPF_AND | BPF_K, TH_SYN | TH_ACK),
                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TH_SYN, 0, 3), kLoadMark,
                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kReleasedSynMark, 1, 0),
                    BPF_STMT(BPF_RET | BPF_K, kWholePacket), BPF_STMT(BPF_RET | BPF_K, 0)}));
  RETURN_IF_ERROR(Set(syns, IPPROTO_IP, IP_HDRINCL, 1));
  RETURN_IF_ERROR(Set(syns, SOL_SOCKET, SO_MARK, kReleasedSynMark));
  RETURN_IF_ERROR(Set(syns, SOL_SOCKET, SO_RCVBUFFORCE, kQueueBytes));
  return syns;
}

// Makes the listening socket, which drops every SYN that lacks kReleasedSynMark.
absl::StatusOr<Fd> Listener(int interface, uint16_t port) {
  ASSIGN_OR_RETURN(Fd listener, SocketOn(interface, SOCK_STREAM));
  RETURN_IF_ERROR(
      Filter(listener, {BPF_STMT(BPF_LD | BPF_B | BPF_ABS, kFlagsOffset),
                        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, TH_SYN, 0, 2), kLoadMark,
                        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kReleasedSynMark, 0, 1),
                        BPF_STMT(BPF_RET | BPF_K, kWholePacket), BPF_STMT(BPF_RET | BPF_K, 0)}));
  RETURN_IF_ERROR(Bind(listener, INADDR_ANY, port));
  RETURN_IF_ERROR(Check(listen(listener.get(), SOMAXCONN), "cannot listen"));
  return listener;
}

absl::StatusOr<std::vector<Fd>> GatewaySockets(int interface, uint16_t port) {
  std::vector<Fd> sockets(3);
  Fd& dns = sockets[0];
  ASSIGN_OR_RETURN(dns, SocketOn(interface, SOCK_DGRAM));
  RETURN_IF_ERROR(Set(dns, IPPROTO_IP, IP_PKTINFO, 1));
  RETURN_IF_ERROR(Set(dns, SOL_SOCKET, SO_RCVBUFFORCE, kQueueBytes));
  RETURN_IF_ERROR(Bind(dns, INADDR_ANY, port));

  ASSIGN_OR_RETURN(sockets[1], SynSocket(interface, port));
  ASSIGN_OR_RETURN(sockets[2], Listener(interface, port));
  return sockets;
}

absl::StatusOr<std::vector<Fd>> ClientSockets() {
  std::vector<Fd> sockets(1);
  ASSIGN_OR_RETURN(sockets[0], Socket(AF_INET, SOCK_STREAM));
  if (absl::StatusOr<Fd> ipv6 = Socket(AF_INET6, SOCK_STREAM); ipv6.ok())
    sockets.push_back(*std::move(ipv6));
  return sockets;
}

absl::StatusOr<std::vector<Fd>> Inside(
    const NetworkNamespace& space, const std::function<absl::StatusOr<std::vector<Fd>>()>& make) {
  std::vector<Fd> sockets;
  RETURN_IF_ERROR(space.Visit([&]() -> absl::Status {
    ASSIGN_OR_RETURN(sockets, make());
    return absl::OkStatus();
  }));
  return sockets;
}

}  // namespace

absl::StatusOr<std::vector<Fd>> MakeGatewaySockets(const NetworkNamespace& space, int interface,
                                                   uint16_t port) {
  return Inside(space, [=] { return GatewaySockets(interface, port); });
}

absl::StatusOr<std::vector<Fd>> MakeClientSockets(const NetworkNamespace& space) {
  return Inside(space, ClientSockets);
}

absl::StatusOr<Fd> ListenOnLoopback(uint16_t port) {
  ASSIGN_OR_RETURN(Fd listener, Socket(AF_INET, SOCK_STREAM));
  RETURN_IF_ERROR(Set(listener, SOL_SOCKET, SO_REUSEADDR, 1));
  RETURN_IF_ERROR(Bind(listener, INADDR_LOOPBACK, port));
  RETURN_IF_ERROR(Check(listen(listener.get(), SOMAXCONN), "cannot listen on port ", port));
  return listener;
}

}  // namespace picket
