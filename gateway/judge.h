// The gateway's verdicts, and its line to the agent, which records them and carries out the rest.
#ifndef PICKET_GATEWAY_JUDGE_H_
#define PICKET_GATEWAY_JUDGE_H_

#include <functional>

#include "base/channel.h"
#include "gateway/control_messages.h"
#include "gateway/plan.h"
#include "policy/compile/egress_rules.h"
#include "policy/evaluate/evaluator.h"

namespace picket {

// How closely the requests of a connection must be read.
enum class Inspection { kNone, kRules, kHttpOnly };

class Judge {
 public:
  struct Parts {
    Channel agent;
    Mapping sandbox;
    Fd tickets;
    int64_t upload_limit = -1;
    // Waits for the supervisor's next message, which may bring newer rules or a new agent.
    std::function<void()> await_control_message;
    // Returns the supervisor's answer. Only where the cgroup holds a runtime.
    std::function<to_gateway::Answer(const GatewayToSupervisor&)> ask_supervisor;
    std::function<void()> on_marks;
    std::function<void()> on_upload_limit;
  };

  explicit Judge(Parts parts) : parts_(std::move(parts)) {}

  absl::Status SetRules(GatewayRules rules);
  const GatewayRules& rules() const { return rules_; }
  const volatile pk_sandbox& sandbox() const { return *parts_.sandbox.As<pk_sandbox>(); }

  // `address` is where the kernel steered the socket to, in host order.
  std::optional<pk_ticket> TicketAt(uint32_t address);

  Decision Decide(const pk_ticket& ticket, Event event);
  Decision DecisionFor(GatewayCheck check) const;
  Inspection Inspect(const std::string& host, uint16_t port);

  // Whether a name may lead there. Without a port: on any.
  bool MayResolveTo(const Address& address, std::optional<uint16_t> port) const;

  // Counts bytes that are about to leave. False once they would pass the limit.
  bool CountUpload(uint64_t bytes);

  // `record` has the type and its own fields. Returns once marks are set, and a freeze or a kill
  // has begun.
  void Report(const pk_ticket& ticket, NetworkAction action, const Decision& decision = {});
  // Tells the kernel what a stand-in address stands for.
  absl::Status RegisterName(uint32_t index, const std::string& host, const Address& address);
  // Says that every record has been sent.
  void SignOff();

  int agent_fd() const { return parts_.agent.fd(); }
  // Returns whether the agent is still there.
  bool ReadNotices();
  void SetAgent(Fd socket);

 private:
  std::optional<pk_ticket> KernelTicket(uint32_t number) const;
  // Holds the whole gateway up while there is no agent, since nothing may leave unrecorded.
  absl::Status Deliver(const GatewayToAgent& message, bool awaited);
  absl::Status AwaitReply();

  Parts parts_;
  GatewayRules rules_;
  std::unique_ptr<Evaluator> evaluator_;
  std::unique_ptr<Evaluator> inspector_;
  uint64_t uploaded_ = 0;
  uint64_t agent_epoch_ = 0;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_JUDGE_H_
