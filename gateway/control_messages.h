// What a gateway and its supervisor say to each other. For a pod, the agent's PodGateway is the
// supervisor. A pod's gateway outlives an upgrade of the agent, so each `kOp` and each field keeps
// its name, and a new field must be optional.
#ifndef PICKET_GATEWAY_CONTROL_MESSAGES_H_
#define PICKET_GATEWAY_CONTROL_MESSAGES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "base/message.h"
#include "gateway/messages.h"

namespace picket {

namespace to_gateway {

// Is the first message, and comes with the descriptors that GatewayFd lists.
struct Start {
  static constexpr const char* kOp = "start";
  Bytes plan;   // from PackPlan
  Bytes rules;  // from PackRules
  PICKET_FIELDS(plan, rules)
};

// Replaces the rules. Open connections are judged again.
struct SetRules {
  static constexpr const char* kOp = "rules";
  Bytes rules;  // from PackRules
  PICKET_FIELDS(rules)
};

// Comes with a socket to a new agent.
struct SetAgent {
  static constexpr const char* kOp = "agent";
};

// Hands over an inbound connection. It comes with that socket, then those of MakeClientSockets.
struct Publish {
  static constexpr const char* kOp = "publish";
  uint16_t port = 0;
  std::string peer;  // the calling sandbox's host name; empty for a port published on the host
  PICKET_FIELDS(port, peer)
};

// Tells the gateway to record the end of each connection, send Finished and exit.
struct Finish {
  static constexpr const char* kOp = "finish";
  bool flush = false;  // whether data that the workload has already sent is passed on first
  PICKET_FIELDS(flush)
};

// Answers DialPeer, Authorize or NameReport. For DialPeer it comes with the socket, if there is
// one.
struct Answer {
  static constexpr const char* kOp = "answer";
  std::optional<Bytes> ticket;  // from PackTicket, where Authorize is granted
  PICKET_FIELDS(ticket)
};

// Asks whether a name that is about to be allowed could be reached.
struct CheckName {
  static constexpr const char* kOp = "check";
  std::string host;
  PICKET_FIELDS(host)
};

// Settles a Question.
struct Verdict {
  static constexpr const char* kOp = "verdict";
  std::string host;
  uint16_t port = 0;
  std::string refusal;  // empty for a yes
  PICKET_FIELDS(host, port, refusal)
};

}  // namespace to_gateway

using SupervisorToGateway =
    std::variant<to_gateway::Start, to_gateway::SetRules, to_gateway::SetAgent, to_gateway::Publish,
                 to_gateway::Finish, to_gateway::Answer, to_gateway::CheckName,
                 to_gateway::Verdict>;

namespace from_gateway {

// The workload has tried to send more than its upload limit.
struct UploadLimit {
  static constexpr const char* kOp = "limit";
};

// The sandbox's models have used more tokens than its limit.
struct TokenLimit {
  static constexpr const char* kOp = "tokens";
};

// Carries a line for the user, about a failure that is no violation.
struct Tell {
  static constexpr const char* kOp = "tell";
  std::string line;
  PICKET_FIELDS(line)
};

// Says why the gateway is about to exit.
struct Failed {
  static constexpr const char* kOp = "failed";
  std::string line;
  PICKET_FIELDS(line)
};

// Asks for a connection to another sandbox.
struct DialPeer {
  static constexpr const char* kOp = "peer";
  std::string host;
  uint16_t port = 0;
  PICKET_FIELDS(host, port)
};

// Asks for the process and the verdict of a connection that a runtime such as gVisor has made.
struct Authorize {
  static constexpr const char* kOp = "vouch";
  uint32_t number = 0;
  std::optional<Bytes> ticket;  // from PackTicket, where the kernel has a ticket of that number
  PICKET_FIELDS(number, ticket)
};

// Answers CheckName.
struct NameChecked {
  static constexpr const char* kOp = "checked";
  std::string refused_address;  // empty unless the name has only internal ones
  PICKET_FIELDS(refused_address)
};

// Asks a person whether connections may go to a destination that the egress does not list.
struct Question {
  static constexpr const char* kOp = "question";
  std::string host;  // or the address
  uint16_t port = 0;
  uint32_t pid = 0;
  PICKET_FIELDS(host, port, pid)
};

// Answers Finish.
struct Finished {
  static constexpr const char* kOp = "finished";
};

}  // namespace from_gateway

// A gateway reads a workload's bytes, so the receiver must not trust these. It waits for an Answer
// to DialPeer, Authorize and NameReport.
using GatewayToSupervisor =
    std::variant<from_gateway::UploadLimit, from_gateway::TokenLimit, from_gateway::Tell,
                 from_gateway::Failed, from_gateway::DialPeer, from_gateway::Authorize, NameReport,
                 from_gateway::NameChecked, from_gateway::Finished, from_gateway::Question>;

}  // namespace picket

#endif  // PICKET_GATEWAY_CONTROL_MESSAGES_H_
