// The gateway: a process that carries all of one sandbox's traffic to the outside.
#ifndef PICKET_GATEWAY_GATEWAY_H_
#define PICKET_GATEWAY_GATEWAY_H_

namespace picket {

// The argument with which a supervisor runs Picket as a gateway.
inline constexpr const char* kGatewayCommand = "--gateway";
// The gateway's socket to its supervisor, whose first message is to_gateway::Start.
inline constexpr int kGatewayControlFd = 3;

// The descriptors that come with to_gateway::Start, in order. A pod's gateway outlives its agent,
// and gets one more: a listening socket to which the next agent connects.
enum GatewayFd { kAgentFd, kSandboxesFd, kTicketsFd, kDnsFd, kSynsFd, kListenerFd, kGatewayFds };

// The socket mark on a SYN that the gateway has held and sent again. Its listener drops all other
// SYNs.
inline constexpr int kReleasedSynMark = 1;

// Runs this process as a gateway. It starts as root, and drops that before it reads a byte of the
// workload's.
[[noreturn]] void RunGateway();

}  // namespace picket

#endif  // PICKET_GATEWAY_GATEWAY_H_
