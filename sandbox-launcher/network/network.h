// A sandbox's network, from the supervisor's side: starts its gateway, hands it the connections to
// published ports, and changes its egress.
#ifndef PICKET_SANDBOX_LAUNCHER_NETWORK_NETWORK_H_
#define PICKET_SANDBOX_LAUNCHER_NETWORK_NETWORK_H_

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "agent/api/client.h"
#include "base/event_loop.h"
#include "base/fd.h"
#include "base/status.h"
#include "gateway/host/gateway_process.h"
#include "gateway/host/sockets.h"
#include "gateway/plan.h"
#include "policy/model.h"
#include "policy/parse/yaml.h"
#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/supervisor/reporter.h"
#include "sandbox-launcher/tiers/tier.h"

namespace picket {

class Network {
 public:
  // Finds whatever is wrong with the settings, before anything starts. `plan` has the credentials.
  static absl::StatusOr<std::unique_ptr<Network>> Plan(const Caller& caller, Policy& policy,
                                                       GatewayPlan plan, Reporter& reporter);

  // Call once the sandbox is armed, and before its workload starts.
  absl::Status Start(EventLoop& loop, AgentClient& agent, Tier& tier, uint32_t slot);

  // Call it after Start, for a sandbox that others can reach by its name.
  absl::Status AdmitPeers(const std::string& sandbox);
  // Gives the gateway its line to an agent that has taken over.
  void RejoinAgent();

  // Carries out a `picket allow`, or says why it would not help. `marks` are the sandbox's now.
  void Allow(const AllowNotice& request, const std::vector<std::string>& marks,
             std::function<void(const absl::Status&)> done);
  // Puts the policy, as it has just been changed, in force. If that fails, `undo` must change it
  // back.
  absl::Status ChangeEgress(PolicyRecord change, const std::function<void()>& undo);
  // Passes the listener's connections to a port of the sandbox, which the policy must publish.
  absl::Status Publish(Fd listener, uint16_t port);

  void OnQuestion(std::function<void(const from_gateway::Question&)> handler) {
    on_question_ = std::move(handler);
  }
  void Settle(const to_gateway::Verdict& verdict) { Send(verdict).IgnoreError(); }

  // Fails if one of `texts`, which the workload or the trail will get, holds a secret's value.
  absl::Status CheckSecretsAbsent(const std::vector<std::string>& texts,
                                  absl::string_view what) const;
  int64_t inbound_connections() const { return inbound_connections_; }

  // Call once the workload is gone. With `flush`, what it had sent still gets out.
  void Finish(bool flush);

  // The handler gets the name of a limit that the gateway has seen passed.
  void OnLimit(std::function<void(const char*)> handler) { on_limit_ = std::move(handler); }
  // Empty unless the gateway has died.
  const std::string& failure() const { return failure_; }

 private:
  Network(const Caller& caller, Policy& policy, GatewayPlan plan, Reporter& reporter)
      : caller_(caller), policy_(policy), plan_(std::move(plan)), reporter_(reporter) {}

  absl::Status StartGateway();
  // Starts it if it has yet to be started, and fails if there is none then.
  absl::Status RequireGateway();
  absl::Status WatchListener(const std::pair<Fd, uint16_t>& listener);
  void OnGateway();
  void OnMessage(const GatewayToSupervisor& message);
  absl::Status Send(const SupervisorToGateway& message, const std::vector<Fd>& fds = {});
  void OnPublished(const Fd& listener, uint16_t port);
  // `peer` is empty for a published port.
  void LetIn(Fd client, uint16_t port, const std::string& peer);
  void OnPeer();
  absl::StatusOr<Fd> DialPeer(const std::string& peer, uint16_t port);
  // Returns the name that the gateway must still check, if there is one.
  absl::StatusOr<std::string> CheckAllowance(const AllowNotice& request,
                                             const std::vector<std::string>& marks);
  absl::Status AddAllowance(const AllowNotice& request);
  void OnNameChecked(const std::string& refused_address);
  absl::Status SetGatewayRules();
  absl::Status ApplyEgress(PolicyRecord change);
  void Expire(const Location& entry, PolicyRecord change);
  void Fail(absl::string_view cause);

  const Caller& caller_;
  Policy& policy_;
  GatewayPlan plan_;
  Reporter& reporter_;
  absl::Status proxy_status_;
  std::deque<std::pair<Fd, uint16_t>> listeners_;
  int64_t inbound_connections_ = 0;
  std::string sandbox_ = "unnamed";
  Fd peers_;
  std::optional<NetworkNamespace> peer_space_;
  EventLoop* loop_ = nullptr;
  AgentClient* agent_ = nullptr;
  Tier* tier_ = nullptr;
  std::vector<Fd> sockets_;  // until a gateway has them
  std::unique_ptr<GatewayProcess> gateway_;
  uint64_t generation_ = 0;
  bool awaits_agent_ = false;  // to start the gateway
  std::function<void(const char*)> on_limit_;
  std::function<void(const from_gateway::Question&)> on_question_;
  // The requests whose names the gateway is checking, one at a time.
  struct PendingAllowance {
    AllowNotice request;
    std::string host;
    std::function<void(const absl::Status&)> done;
  };
  std::deque<PendingAllowance> pending_;
  std::string failure_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_NETWORK_NETWORK_H_
