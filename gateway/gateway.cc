#include "gateway/gateway.h"

#include <poll.h>
#include <sys/prctl.h>

#include "gateway/confine.h"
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
        rendezvous_(fds.size() > kGatewayFds ? std::move(fds[kGatewayFds]) : Fd()),
        judge_({.agent = Channel(std::move(fds[kAgentFd])),
                .sandbox = std::move(sandbox),
                .tickets = std::move(fds[kTicketsFd]),
                .upload_limit = plan_.upload_limit,
                .await_order = [this] { AwaitOrder(); },
                .ask_supervisor = [this](const Json& question) { return Ask(question); },
                .on_marks = [this] { ReviewSoon(); },
                .on_upload_limit = [this] { control_.Send({{"op", "limit"}}).IgnoreError(); }}),
        dns_(io_, std::move(fds[kDnsFd]), judge_, names_, plan_),
        listener_(context_, dialer_, dns_, std::move(fds[kSynsFd]), std::move(fds[kListenerFd])) {}

  void Run(const Json& rules) {
    context_.dial_peer = [this](const std::string& peer, uint16_t port) {
      Ask({{"op", "peer"}, {"host", peer}, {"port", port}});
      std::vector<Fd> passed = control_.TakeFds();
      return passed.empty() ? Fd() : std::move(passed[0]);
    };
    SetRules(rules);
    Start(io_, dns_.ServeDatagrams());
    Start(io_, listener_.WatchSyns());
    Start(io_, listener_.Accept());
    WatchAgent();
    WatchControl();
    if (rendezvous_.valid())
      Start(io_, WhenReadable(CopyOf(rendezvous_.get()), [this] {
              TakeCall(0);
              return true;
            }));
    // Reading the authorities takes a while, which the workload spends starting.
    if (!plan_.authority.empty()) context_.tls();
    io_.run();
  }

 private:
  void WatchControl() {
    const uint64_t control = ++controls_;
    Start(io_, WhenReadable(CopyOf(control_.fd()), [this, control] {
            if (control != controls_) return false;
            const absl::StatusOr<std::optional<Json>> order = control_.TryReceive();
            if (!rendezvous_.valid()) Require(order.status());
            if (order.ok() && order->has_value()) Obey(**order);
            return order.ok();
          }));
  }

  // From an agent that has taken over.
  void TakeCall(int patience_ms) {
    if (pollfd call{rendezvous_.get(), POLLIN, 0}; poll(&call, 1, patience_ms) != 1) return;
    control_ = Channel(Fd(accept4(rendezvous_.get(), nullptr, nullptr, SOCK_CLOEXEC)));
    WatchControl();
  }

  void WatchAgent() {
    const uint64_t agent = ++agents_;
    Start(io_, WhenReadable(CopyOf(judge_.agent_fd()),
                            [this, agent] { return agent == agents_ && judge_.ReadNotices(); }));
  }

  // Until the callback returns false.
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

  void SetRules(const Json& packed) {
    GatewayRules rules;
    Unpack(packed, rules);
    Require(judge_.SetRules(std::move(rules)));
    ReviewSoon();
  }

  void AwaitOrder() {
    const absl::StatusOr<Json> order = control_.Receive();
    if (!order.ok() && rendezvous_.valid()) return TakeCall(-1);
    Require(order.status());
    Obey(*order);
  }

  Json Ask(const Json& question) {
    Require(control_.Send(question));
    while (answer_.is_null()) AwaitOrder();
    return std::exchange(answer_, nullptr);
  }

  void Obey(const Json& order) {
    const std::string op = TextOf(order, "op");
    if (op == "answer") answer_ = order;
    if (op == "rules") SetRules(FieldOf(order, "rules"));
    if (op == "agent") {
      judge_.SetAgent(std::move(control_.TakeFds().at(0)));
      WatchAgent();
    }
    // These two may have come in the middle of other work.
    if (op == "publish") {
      asio::post(io_, [this, port = NumberOf(order, "port"), peer = TextOf(order, "peer"),
                       sockets = control_.TakeFds()]() mutable {
        listener_.Publish(port, peer, std::move(sockets));
      });
    }
    if (op == "finish") Start(io_, Finish(FieldOf(order, "flush") == true));
  }

  // A connection is checked before each send anyway. This ends those that sit idle.
  void ReviewSoon() {
    asio::post(io_, [this] {
      for (Session* session : context_.sessions) {
        if (!session->passage.StillAllowed()) session->Abort("");
      }
    });
  }

  // With `flush`, what the workload sent just before it exited still gets out.
  Task<> Finish(bool flush) {
    const auto deadline = In(std::chrono::seconds(2));
    while (
        flush && In({}) < deadline &&
        (listener_.HasArrivals() || !std::all_of(context_.sessions.begin(), context_.sessions.end(),
                                                 std::mem_fn(&Session::Flushed))))
      co_await AsyncEvent(io_).WaitUntil(In(std::chrono::milliseconds(1)));
    for (Session* session : context_.sessions) {
      if (!session->Flushed()) session->Abort("the sandbox ended");
      session->passage.Close(session->error);
    }
    judge_.SignOff();
    control_.Send({{"op", "finished"}}).IgnoreError();
    _exit(0);
  }

  TlsOpener& Tls() { return tls_ ? *tls_ : tls_.emplace(plan_); }

  void Tell(const std::string& line) {
    constexpr size_t kMostLines = 10;
    if (told_.size() < kMostLines && told_.insert(line).second)
      control_.Send({{"op", "tell"}, {"line", line}}).IgnoreError();
  }

  asio::io_context io_{1};
  Channel& control_;
  const GatewayPlan plan_;
  Fd rendezvous_;
  Judge judge_;
  std::optional<TlsOpener> tls_;
  std::set<std::string> told_;
  uint64_t agents_ = 0;
  uint64_t controls_ = 0;
  Json answer_;
  GatewayContext context_{io_, plan_, judge_, [this]() -> TlsOpener& { return Tls(); },
                          [this](const std::string& line) { Tell(line); }};
  NameTable names_{io_, judge_, plan_};
  Dialer dialer_{context_, names_};
  DnsServer dns_;
  Listener listener_;
};

void Serve(Channel& control) {
  const absl::StatusOr<Json> start = control.Receive();
  Require(start.status());
  std::vector<Fd> fds = control.TakeFds();
  if (fds.size() < kGatewayFds) Require(Error("it was not given its descriptors"));
  GatewayPlan plan;
  Unpack(FieldOf(*start, "plan"), plan);
  absl::StatusOr<Mapping> sandbox = Mapping::Shared(
      fds[kSandboxesFd].get(), plan.slot * sizeof(pk_sandbox), sizeof(pk_sandbox), PROT_READ);
  Require(sandbox.status());
  fds[kSandboxesFd].Close();
  Require(Confine(fds.size() == kGatewayFds));
  // Never destroyed: its sessions would report while the rest of it is gone.
  (new Gateway(control, std::move(plan), *std::move(sandbox), std::move(fds)))
      ->Run(FieldOf(*start, "rules"));
}

}  // namespace

void RunGateway() {
  prctl(PR_SET_NAME, "picket-gateway");
  std::signal(SIGPIPE, SIG_IGN);
  Channel control((Fd(kGatewayControlFd)));
  try {
    Serve(control);
  } catch (const std::exception& error) {
    control.Send({{"op", "failed"}, {"line", error.what()}}).IgnoreError();
  }
  _exit(1);
}

}  // namespace picket
