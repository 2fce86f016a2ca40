// Makes the gateway's verdicts, and reports them to the agent, which records them and sets marks,
// freezes or kills.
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
    // Sends a question to the supervisor, and waits for the answer. It is used only where the
    // cgroup holds a runtime such as gVisor.
    std::function<to_gateway::Answer(const GatewayToSupervisor&)> ask_supervisor;
    std::function<void()> on_marks;
    std::function<void()> on_upload_limit;
    std::function<void()> on_token_limit;
  };

  explicit Judge(Parts parts) : parts_(std::move(parts)) {}

  absl::Status SetRules(GatewayRules rules);
  const GatewayRules& rules() const { return rules_; }
  const volatile pk_sandbox& sandbox() const { return *parts_.sandbox.As<pk_sandbox>(); }

  // Returns the ticket of a socket that the kernel steered to `address`, which is in host order. A
  // ticket holds the socket's process and its real destination.
  std::optional<pk_ticket> TicketAt(uint32_t address);

  Decision Decide(const pk_ticket& ticket, Event event);
  // Whether a look-up or a connection needs a person's approval: the policy asks, and its egress
  // does not list the destination. Decide does not deny such an action.
  bool NeedsApproval(const Event& event);
  // Returns the decision for an action that failed one of the gateway's own checks.
  Decision DecisionFor(GatewayCheck check) const;
  Inspection Inspect(const std::string& host, uint16_t port);

  // Whether a name may resolve to this address: it is public, or the policy grants it. Without a
  // port, a grant for any port counts.
  bool MayResolveTo(const Address& address, std::optional<uint16_t> port) const;

  // Counts bytes that are about to leave. Returns false once they would pass the upload limit.
  bool CountUpload(uint64_t bytes);

  // Sends the action and its decision to the agent. Returns once any marks are set, and any freeze
  // or kill has begun.
  void Report(const pk_ticket& ticket, NetworkAction action, const Decision& decision = {});
  // The same for a request that is allowed. Returns the number for its ReplyReports, or 0 where the
  // record could not wait for them, since its marks must follow it in the trail.
  uint64_t ReportRequest(const pk_ticket& ticket, NetworkAction action, const Decision& decision);
  void ReportReply(const ReplyReport& report);
  // The same for a record whose fields are JSON. A tool call is in the trail when this returns, and
  // so ahead of whatever the agent does for it.
  void ReportFields(const pk_ticket& ticket, NetworkAction::Type type, const Json& fields,
                    const Decision& decision = {});
  void ReportTokenLimit() const { parts_.on_token_limit(); }
  // Tells the sensor, through the agent, the name and the real address behind the virtual address
  // with this index.
  absl::Status RegisterName(uint32_t index, const std::string& host, const Address& address);
  // Tells the agent that every record has been sent.
  void SignOff();

  int agent_fd() const { return parts_.agent.fd(); }
  // Reads a notice from the agent, if one has come. Returns whether the agent is still connected.
  bool ReadNotices();
  void SetAgent(Fd socket);

 private:
  std::optional<pk_ticket> KernelTicket(uint32_t number) const;
  // Sends a message to the agent. Blocks the whole gateway while there is no agent, since nothing
  // may leave unrecorded.
  absl::Status Deliver(const GatewayToAgent& message, bool awaited, absl::string_view pieces = {});
  ActionReport ReportOf(const pk_ticket& ticket, NetworkAction action,
                        const Decision& decision) const;
  void DeliverReport(const ActionReport& report, absl::string_view pieces = {});
  absl::Status AwaitReply();

  Parts parts_;
  GatewayRules rules_;
  std::unique_ptr<Evaluator> evaluator_;
  std::unique_ptr<Evaluator> inspector_;
  std::unique_ptr<Evaluator> unlisted_;  // null unless the policy asks
  uint64_t uploaded_ = 0;
  uint64_t requests_ = 0;
  uint64_t agent_epoch_ = 0;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_JUDGE_H_
