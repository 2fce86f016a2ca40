// Holds connections while a person is asked. Those to one destination share a question.
#ifndef PICKET_GATEWAY_TCP_APPROVALS_H_
#define PICKET_GATEWAY_TCP_APPROVALS_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "gateway/control_messages.h"
#include "gateway/io.h"

namespace picket {

class Approvals {
 public:
  Approvals(asio::io_context& io, std::function<void(const from_gateway::Question&)> send)
      : io_(io), send_(std::move(send)) {}

  // Returns why the connection is refused, or nothing if it may go on.
  Task<std::string> Ask(from_gateway::Question question) {
    std::shared_ptr<Pending>& slot = pending_[{question.host, question.port}];
    const bool is_new = !slot;
    if (is_new) slot = std::make_shared<Pending>(Pending{AsyncEvent(io_)});
    const std::shared_ptr<Pending> pending = slot;
    if (is_new) send_(question);
    while (!pending->refusal) co_await pending->settled.Wait();
    co_return pending->refusal.value_or("");
  }

  void Settle(const to_gateway::Verdict& verdict) {
    const auto entry = pending_.extract({verdict.host, verdict.port});
    if (!entry) return;
    entry.mapped()->refusal = verdict.refusal;
    entry.mapped()->settled.Notify();
  }

 private:
  struct Pending {
    AsyncEvent settled;
    std::optional<std::string> refusal;
  };

  asio::io_context& io_;
  std::function<void(const from_gateway::Question&)> send_;
  std::map<std::pair<std::string, uint16_t>, std::shared_ptr<Pending>> pending_;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_TCP_APPROVALS_H_
