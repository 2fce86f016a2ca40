// The agent's end of one sandbox's gateway: records its verdicts, and carries out those that reach
// beyond a connection.
#ifndef PICKET_AGENT_RECORDING_GATEWAY_LINK_H_
#define PICKET_AGENT_RECORDING_GATEWAY_LINK_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "agent/recording/held_requests.h"
#include "agent/recording/sandbox_trail.h"
#include "base/channel.h"
#include "base/event_loop.h"
#include "base/fd.h"
#include "base/json.h"
#include "base/status.h"
#include "control/sandbox_controller.h"
#include "gateway/messages.h"
#include "sensor/sensor.h"

namespace picket {

class GatewayLink {
 public:
  struct Parts {
    const Node& node;
    Sensor::Binding& binding;
    SandboxTrail& trail;
    SandboxController& controller;
    SandboxTrail::Notify notify;
  };

  static absl::StatusOr<std::unique_ptr<GatewayLink>> Create(Parts parts, Fd socket);
  ~GatewayLink() { Disconnect(); }

  // Has the gateway look again at the connections that are open, if a mark has been set.
  void NoteMarks();
  // Records all that the gateway has sent. Call it once that has ended.
  void Finish();
  // As Finish, for a gateway that lives on, and will report to the next agent.
  void HandOver() {
    signed_off_ = true;
    Finish();
  }

  // Records the requests whose replies have not ended yet.
  void ReleaseRequests() { requests_.ReleaseAll(); }
  // Handles a batch of messages. Returns whether there may be more.
  bool ReadSome();

 private:
  GatewayLink(Parts parts, Fd socket);

  absl::Status Handle(const Json& message);
  absl::Status Take(const ActionReport& report);
  absl::Status Record(const ActionReport& report);
  absl::Status Acknowledge(std::optional<bool> awaited, const absl::Status& outcome);
  void Respond(const EventView& event);
  void Disconnect();

  Parts parts_;
  std::optional<Channel> channel_;
  HeldRequests requests_;
  std::string pieces_;
  uint64_t told_marks_ = 0;
  bool signed_off_ = false;
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_GATEWAY_LINK_H_
