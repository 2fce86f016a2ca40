#include "gateway/gateway.h"

#include <poll.h>
#include <sys/prctl.h>

#include "gateway/confine.h"
#include "gateway/model/model_turn.h"
#include "gateway/tcp/listener.h"
#include "gateway/tls/tls.h"

namespace picket {

namespace {

void Require(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(std::string(status.message()));
}

Fd CopyOf(int fd) { return Fd(fcntl(fd, F_DUPFD_CLOEXEC, 0)); }

class Gateway {
 public:
  Gateway(Channel& control, GatewayPlan plan, Mapping sandbox, std::vector<Fd> fds)
      : control_(control),
        plan_(std::move(plan)),
        agent_listener_(fds.size() > kGatewayFds ? std::move(fds[kGatewayFds]) : Fd()),
        judge_({.agent = Channel(std::move(fds[kAgentFd])),
                .sandbox = std::move(sandbox),
                .tickets = std::move(fds[kTicketsFd]),
                .upload_limit = plan_.upload_limit,
                .await_control_message = [this] { AwaitControlMessage(); },
                .ask_supervisor =
                    [this](const GatewayToSupervisor& question) { return Ask(question); },
                .on_marks = [this] { RecheckSessionsSoon(); },
                .on_upload_limit = [this] { Send(from_gateway::UploadLimit{}).IgnoreError(); },
                .on_token_limit = [this] { Send(from_gateway::TokenLimit{}).IgnoreError(); }}),
        dns_(io_, std::move(fds[kDnsFd]), judge_, names_, plan_),
        listener_(context_, dialer_, dns_, std::move(fds[kSynsFd]), std::move(fds[kListenerFd])) {}

  void Run(const Bytes& rules) {
    context_.dial_peer = [this](const std::string& peer, uint16_t port) {
      Ask(from_gateway::DialPeer{peer, port});
      std::vector<Fd> passed = control_.TakeFds();
      return passed.empty() ? Fd() : std::move(passed[0]);
    };
    SetRules(rules);
    Start(io_, dns_.ServeDatagrams());
    Start(io_, listener_.WatchSyns());
    Start(io_, listener_.Accept());
    WatchAgent();
    WatchControl();
    if (agent_listener_.valid())
      Start(io_, WhenReadable(CopyOf(agent_listener_.get()), [this] {
              AcceptNewAgent(0);
              return true;
            }));
    // Loading the trusted certificates takes a while, so it is done while the workload starts.
    if (!plan_.authority.empty()) context_.tls();
    io_.run();
  }

 private:
  void WatchControl() {
    const uint64_t control = ++control_epoch_;
    Start(io_, WhenReadable(CopyOf(control_.fd()), [this, control] {
            if (control != control_epoch_) return false;
            const absl::StatusOr<std::optional<Json>> message = control_.TryReceive();
            if (!agent_listener_.valid()) Require(message.status());
            if (message.ok() && message->has_value()) HandleControlMessage(**message);
            return message.ok();
          }));
  }

  // Accepts the connection of an agent that has taken over, and makes it the control channel.
  void AcceptNewAgent(int timeout_ms) {
    if (pollfd call{agent_listener_.get(), POLLIN, 0}; poll(&call, 1, timeout_ms) != 1) return;
    control_ = Channel(Fd(accept4(agent_listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)));
    WatchControl();
  }

  void WatchAgent() {
    const uint64_t agent = ++agent_epoch_;
    Start(io_, WhenReadable(CopyOf(judge_.agent_fd()), [this, agent] {
            return agent == agent_epoch_ && judge_.ReadNotices();
          }));
  }

  // Calls `callback` whenever `fd` is readable, until it returns false.
  Task<> WhenReadable(Fd fd, std::function<bool()> callback) {
    asio::posix::stream_descriptor descriptor(io_, fd.Release());
    // Asio would make it non-blocking on the first wait, and a full socket must hold the gateway
    // up, not lose a record.
    descriptor.native_non_blocking(true);
    fcntl(descriptor.native_handle(), F_SETFL, 0);
    do {
      co_await descriptor.async_wait(asio::posix::stream_descriptor::wait_read, use_awaitable);
    } while (callback());
  }

  void SetRules(const Bytes& packed) {
    Require(judge_.SetRules(UnpackRules(packed)));
    RecheckSessionsSoon();
  }

  absl::Status Send(const GatewayToSupervisor& message) { return control_.Send(Encode(message)); }

  void AwaitControlMessage() {
    const absl::StatusOr<Json> message = control_.Receive();
    if (!message.ok() && agent_listener_.valid()) return AcceptNewAgent(-1);
    Require(message.status());
    HandleControlMessage(*message);
  }

  to_gateway::Answer Ask(const GatewayToSupervisor& question) {
    Require(Send(question));
    while (!answer_) AwaitControlMessage();
    return *std::exchange(answer_, std::nullopt);
  }

  // A message may arrive in the middle of other work, so what takes time is only scheduled.
  void HandleControlMessage(const Json& json) {
    const absl::StatusOr<SupervisorToGateway> message = Decode<SupervisorToGateway>(json);
    // A newer agent may know more kinds of message than a pod's gateway does.
    if (absl::IsUnimplemented(message.status())) return;
    Require(message.status());
    std::visit(
        Overloaded{
            [](const to_gateway::Start&) { Require(Error("it was started twice")); },
            [this](const to_gateway::Answer& answer) { answer_ = answer; },
            [this](const to_gateway::SetRules& update) { SetRules(update.rules); },
            [this](const to_gateway::SetAgent&) {
              judge_.SetAgent(std::move(control_.TakeFds().at(0)));
              WatchAgent();
            },
            [this](const to_gateway::Publish& inbound) {
              asio::post(io_, [this, inbound, sockets = control_.TakeFds()]() mutable {
                listener_.Publish(inbound.port, inbound.peer, std::move(sockets));
              });
            },
            [this](const to_gateway::Verdict& verdict) { approvals_.Settle(verdict); },
            [this](const to_gateway::Finish& finish) { Start(io_, Finish(finish.flush)); },
            [this](const to_gateway::CheckName& check) { Start(io_, CheckName(check.host)); },
        },
        *message);
  }

  // Ends the idle connections that are no longer allowed. A busy one is checked before each send
  // anyway.
  void RecheckSessionsSoon() {
    asio::post(io_, [this] {
      for (Session* session : context_.sessions) {
        if (!session->policy.StillAllowed()) session->Abort("");
      }
    });
  }

  // With `flush`, what the workload sent just before it exited still gets out.
  Task<> Finish(bool flush) {
    const auto deadline = In(std::chrono::seconds(2));
    while (flush && In({}) < deadline &&
           (listener_.HasPendingConnections() ||
            !std::all_of(context_.sessions.begin(), context_.sessions.end(),
                         std::mem_fn(&Session::Flushed))))
      co_await AsyncEvent(io_).WaitUntil(In(std::chrono::milliseconds(1)));
    for (auto& turns = context_.models.open_turns; !turns.empty();) (*turns.begin())->End();
    for (Session* session : context_.sessions) {
      if (!session->Flushed()) session->Abort("the sandbox ended");
      session->policy.Close(session->error);
    }
    judge_.SignOff();
    Send(from_gateway::Finished{}).IgnoreError();
    _exit(0);
  }

  Task<> CheckName(std::string host) {
    const from_gateway::NameChecked checked{co_await names_.FindRefusedAddress(std::move(host))};
    Send(checked).IgnoreError();
  }

  TlsInterceptor& Tls() { return tls_ ? *tls_ : tls_.emplace(plan_); }

  void Tell(const std::string& line) {
    constexpr size_t kMostLines = 10;
    if (told_.size() < kMostLines && told_.insert(line).second)
      Send(from_gateway::Tell{line}).IgnoreError();
  }

  asio::io_context io_{1};
  Channel& control_;
  const GatewayPlan plan_;
  Fd agent_listener_;
  Judge judge_;
  std::optional<TlsInterceptor> tls_;
  std::set<std::string> told_;
  uint64_t agent_epoch_ = 0;
  uint64_t control_epoch_ = 0;
  std::optional<to_gateway::Answer> answer_;
  GatewayContext context_{io_, plan_, judge_, [this]() -> TlsInterceptor& { return Tls(); },
                          [this](const std::string& line) { Tell(line); }};
  NameTable names_{io_, judge_, plan_};
  Approvals approvals_{io_,
                       [this](const from_gateway::Question& question) { Require(Send(question)); }};
  Dialer dialer_{context_, names_, approvals_};
  DnsServer dns_;
  Listener listener_;
};

void Serve(Channel& control) {
  const absl::StatusOr<Json> first = control.Receive();
  Require(first.status());
  const auto start = FromJson<to_gateway::Start>(*first);
  Require(start.status());
  std::vector<Fd> fds = control.TakeFds();
  if (fds.size() < kGatewayFds) Require(Error("it was not given its descriptors"));
  GatewayPlan plan = UnpackPlan(start->plan);
  absl::StatusOr<Mapping> sandbox = Mapping::Shared(
      fds[kSandboxesFd].get(), plan.slot * sizeof(pk_sandbox), sizeof(pk_sandbox), PROT_READ);
  Require(sandbox.status());
  fds[kSandboxesFd].Close();
  Require(Confine(fds.size() == kGatewayFds, plan.owner));
  // Never destroyed: its sessions would report while the rest of it is gone.
  (new Gateway(control, std::move(plan), *std::move(sandbox), std::move(fds)))->Run(start->rules);
}

}  // namespace

void RunGateway() {
  prctl(PR_SET_NAME, "picket-gateway");
  std::signal(SIGPIPE, SIG_IGN);
  Channel control((Fd(kGatewayControlFd)));
  try {
    Serve(control);
  } catch (const std::exception& error) {
    control.Send(Encode(from_gateway::Failed{error.what()})).IgnoreError();
  }
  _exit(1);
}

}  // namespace picket
