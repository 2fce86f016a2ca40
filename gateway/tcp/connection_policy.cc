#include "gateway/tcp/connection_policy.h"

namespace picket {

ConnectionPolicy::ConnectionPolicy(Judge& judge, const pk_ticket& ticket, bool inbound)
    : judge_(judge),
      ticket_(ticket),
      inbound_(inbound),
      markings_(ticket.markings),
      generation_(ticket.generation),
      own_marks_(ticket.own_marks) {
  std::memcpy(address_.bytes.data(), ticket.destination.address, address_.bytes.size());
  host_.assign(ticket.destination.text,
               ticket.destination.text + std::min<size_t>(ticket.destination.size, PK_MAX_LITERAL));
  if (!named()) host_ = is_host_port() ? "localhost" : address_.ToString();
}

Event ConnectionPolicy::ConnectEvent(const Address& address, bool counts) const {
  return {.kind = PK_CONNECT,
          .counts = counts,
          .host = named() || is_host_port() ? host_ : "",
          .address = address,
          .port = port(),
          .protocol = PK_TCP,
          .facts = PK_EXISTS | PK_OUTSIDE};
}

NetworkAction ConnectionPolicy::Record(NetworkAction::Type type) const {
  NetworkAction action{.type = type,
                       .protocol = "tcp",
                       .ip = address_.ToString(),
                       .port = port(),
                       .connection = ticket_.number,
                       .outside = true};
  if (named() || is_host_port()) action.host = host_;
  if (inbound_) action.inbound = true;
  return action;
}

void ConnectionPolicy::NoteOwnMarks(const Decision& decision) {
  if (decision.new_marks == 0 || judge_.sandbox().markings != markings_ + 1) return;
  markings_++;
  own_marks_ = decision.new_marks & ~decision.marks;
  answered_ = false;
}

bool ConnectionPolicy::AllowInbound() {
  markings_ = judge_.sandbox().markings;
  generation_ = judge_.rules().generation;
  const Decision decision = judge_.Decide(ticket_, ConnectEvent(address_, true));
  judge_.Report(ticket_, Record(), decision);
  NoteOwnMarks(decision);
  return decision.enforced < PK_DENY;
}

// The name counts too, since a range of addresses in the egress must not get it resolved.
bool ConnectionPolicy::NeedsApproval() const {
  return judge_.NeedsApproval(ConnectEvent(address_, false)) ||
         (named() && judge_.NeedsApproval({.kind = PK_DNS, .host = host_}));
}

bool ConnectionPolicy::VerdictHoldsFor(const Address& other) {
  if (other == address_) return true;
  const std::vector<size_t> judged = judge_.Decide(ticket_, ConnectEvent(address_, false)).rules;
  const std::vector<size_t> needed = judge_.Decide(ticket_, ConnectEvent(other, false)).rules;
  return std::includes(judged.begin(), judged.end(), needed.begin(), needed.end());
}

bool ConnectionPolicy::Reevaluate(bool sending) {
  const uint64_t markings = judge_.sandbox().markings;
  const bool unchanged = markings == markings_ && judge_.rules().generation <= generation_;
  if (cut_ || (unchanged && !(sending && answered_ && own_marks_ != 0))) return !cut_;
  markings_ = markings;
  generation_ = judge_.rules().generation;
  own_marks_ = 0;
  Decision decision = judge_.Decide(ticket_, ConnectEvent(address_, false));
  const bool has_expired = must_stay_listed_ && NeedsApproval();
  if (has_expired) decision = judge_.DecisionFor(GatewayCheck::kNotApproved);
  cut_ = decision.enforced >= PK_DENY;
  if (!cut_ && (decision.verdict < PK_DENY || std::exchange(audited_, true))) return true;
  // The workload has done nothing new, so a rule that would freeze or kill only cuts.
  decision.enforced = std::min(decision.enforced, PK_DENY);
  decision.new_marks = 0;
  NetworkAction action = Record();
  action.already_open = true;
  if (has_expired) action.why = "its allowance has expired";
  judge_.Report(ticket_, std::move(action), decision);
  return !cut_;
}

bool ConnectionPolicy::MaySend(uint64_t bytes) {
  if (!Reevaluate(true) || !judge_.CountUpload(bytes)) return false;
  sent_ += bytes;
  return true;
}

void ConnectionPolicy::NoteReceived(uint64_t bytes) {
  received_ += bytes;
  answered_ |= bytes > 0;
}

Decision ConnectionPolicy::Request(const std::string& host, const std::string& method,
                                   const std::string& path, const std::vector<std::string>& secrets,
                                   const PushReader* push, uint64_t& number) {
  Event event{.kind = PK_HTTP, .path = path, .target = method, .host = host, .port = port()};
  NetworkAction action = Record(NetworkAction::Type::kHttp);
  if (push != nullptr) {
    action.refs = event.args = push->refs();
    event.unknown = push->is_whole() ? 0 : PK_UNKNOWN_ARGS;
  }
  Decision decision = judge_.Decide(ticket_, event);
  action.host = host;
  action.method = method;
  action.path = path.substr(0, PK_MAX_PATH);
  if (decision.enforced >= PK_DENY) {
    action.status = kForbidden;
    judge_.Report(ticket_, std::move(action), decision);
  } else {
    if (!secrets.empty()) action.secrets = secrets;
    number = judge_.ReportRequest(ticket_, std::move(action), decision);
  }
  NoteOwnMarks(decision);
  return decision;
}

void ConnectionPolicy::ReportFailedCheck(GatewayCheck check, const std::string& why,
                                         NetworkAction action) {
  constexpr size_t kLongestReason = 1024;
  action.why = why.substr(0, kLongestReason);
  judge_.Report(ticket_, std::move(action), judge_.DecisionFor(check));
}

void ConnectionPolicy::Close(const std::string& error) {
  NetworkAction action = Record(NetworkAction::Type::kClose);
  action.bytes_sent = sent_;
  action.bytes_received = received_;
  if (cut_ || !error.empty()) action.error = cut_ ? "cut by a rule" : error;
  judge_.Report(ticket_, std::move(action));
}

}  // namespace picket
