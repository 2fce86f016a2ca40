// How the hook and the NRI plugin consult an agent, which may be away.
#ifndef PICKET_AGENT_CONTAINERS_ASK_AGENT_H_
#define PICKET_AGENT_CONTAINERS_ASK_AGENT_H_

#include <optional>

#include "agent/api/control_socket.h"
#include "agent/api/messages.h"
#include "base/channel.h"

namespace picket {

// Returns nothing where no agent answers in time, and fails where one refuses.
template <typename Request>
absl::StatusOr<std::optional<typename Request::Reply>> AskAgent(const StateFolder& state,
                                                                const Request& request,
                                                                absl::Duration patience) {
  Channel agent(ConnectToControlSocket(state).value_or(Fd()));
  SetSocketTimeout(agent.fd(), patience);
  const absl::StatusOr<Json> answer =
      agent.Send(Encode(request)).ok() ? agent.Receive() : Error("no agent");
  if (!answer.ok()) return std::nullopt;
  ASSIGN_OR_RETURN(const AgentReply reply, FromJson<AgentReply>(*answer));
  if (reply.error) return Error(*reply.error);
  return FromJson<typename Request::Reply>(reply.result);
}

// Returns whether an agent has bound the container, or has said that no policy selects it.
inline absl::StatusOr<bool> AskToSettle(const StateFolder& state, const ContainerRequest& request,
                                        absl::Time deadline) {
  ASSIGN_OR_RETURN(const auto reply,
                   AskAgent(state, request, std::max(deadline - absl::Now(), absl::Seconds(5))));
  return reply && reply->settled;
}

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_ASK_AGENT_H_
