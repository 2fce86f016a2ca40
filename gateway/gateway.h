// A sandbox's only way out, as a process of its own.
#ifndef PICKET_GATEWAY_GATEWAY_H_
#define PICKET_GATEWAY_GATEWAY_H_

namespace picket {

// The argument with which a supervisor runs Picket as a gateway.
inline constexpr const char* kGatewayCommand = "--gateway";
// Its socket to the supervisor, whose first message is "start".
inline constexpr int kGatewayControlFd = 3;

// The descriptors that come with that message. A pod's gateway outlives its agent, and gets one
// more: the socket on which the next one calls.
enum GatewayFd { kAgentFd, kSandboxesFd, kTicketsFd, kDnsFd, kSynsFd, kListenerFd, kGatewayFds };

// A SYN with this mark is one that the gateway has let in.
inline constexpr int kReleasedSynMark = 1;

// Starts as root, and stops being root before it reads a byte of the workload's.
[[noreturn]] void RunGateway();

}  // namespace picket

#endif  // PICKET_GATEWAY_GATEWAY_H_
