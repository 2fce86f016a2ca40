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

Json ConnectionPolicy::Record(const char* type) const {
  Json record = {{"type", type},   {"protocol", "tcp"}, {"ip", address_.ToString()},
                 {"port", port()}, {"outside", true},   {"connection", ticket_.number}};
  if (named() || is_host_port()) record["host"] = host_;
  if (inbound_) record["inbound"] = true;
  return record;
}

void ConnectionPolicy::Settle(const Json& record, const Decision& decision) {
  judge_.Report(ticket_, record, decision);
  if (decision.new_marks == 0 || judge_.sandbox().markings != markings_ + 1) return;
  markings_++;
  own_marks_ = decision.new_marks & ~decision.marks;
  answered_ = false;
}

bool ConnectionPolicy::Admit() {
  markings_ = judge_.sandbox().markings;
  generation_ = judge_.rules().generation;
  const Decision decision = judge_.Decide(ticket_, ConnectEvent(address_, true));
  Settle(Record("connect"), decision);
  return decision.enforced < PK_DENY;
}

bool ConnectionPolicy::Covers(const Address& other) {
  if (other == address_) return true;
  const std::vector<size_t> judged = judge_.Decide(ticket_, ConnectEvent(address_, false)).rules;
  const std::vector<size_t> needed = judge_.Decide(ticket_, ConnectEvent(other, false)).rules;
  return std::includes(judged.begin(), judged.end(), needed.begin(), needed.end());
}

bool ConnectionPolicy::Review(bool sending) {
  const uint64_t markings = judge_.sandbox().markings;
  const bool unchanged = markings == markings_ && judge_.rules().generation <= generation_;
  if (cut_ || (unchanged && !(sending && answered_ && own_marks_ != 0))) return !cut_;
  markings_ = markings;
  generation_ = judge_.rules().generation;
  own_marks_ = 0;
  Decision decision = judge_.Decide(ticket_, ConnectEvent(address_, false));
  cut_ = decision.enforced >= PK_DENY;
  if (!cut_ && (decision.verdict < PK_DENY || std::exchange(audited_, true))) return true;
  // The workload has done nothing new, so a rule that would freeze or kill only cuts.
  decision.enforced = std::min(decision.enforced, PK_DENY);
  decision.new_marks = 0;
  Json record = Record("connect");
  record["already_open"] = true;
  judge_.Report(ticket_, std::move(record), decision);
  return !cut_;
}

bool ConnectionPolicy::MaySend(uint64_t bytes) {
  if (!Review(true) || !judge_.Spend(bytes)) return false;
  sent_ += bytes;
  return true;
}

void ConnectionPolicy::NoteReceived(uint64_t bytes) {
  received_ += bytes;
  answered_ |= bytes > 0;
}

Decision ConnectionPolicy::Request(const std::string& host, const std::string& method,
                                   const std::string& path,
                                   const std::vector<std::string>& secrets) {
  Decision decision = judge_.Decide(
      ticket_, {.kind = PK_HTTP, .path = path, .target = method, .host = host, .port = port()});
  Json record = Record("http");
  record.update({{"host", host}, {"method", method}, {"path", path.substr(0, PK_MAX_PATH)}});
  if (!secrets.empty() && decision.enforced < PK_DENY) record["secrets"] = secrets;
  Settle(record, decision);
  return decision;
}

void ConnectionPolicy::Breach(Guard guard, const std::string& why, const Json& record) {
  constexpr size_t kLongestReason = 1024;
  Json whole = Record("connect");
  whole.update(record);
  whole["why"] = why.substr(0, kLongestReason);
  judge_.Report(ticket_, std::move(whole), judge_.Breach(guard));
}

void ConnectionPolicy::Close(const std::string& error) {
  Json record = Record("close");
  record.update({{"bytes_sent", sent_}, {"bytes_received", received_}});
  if (cut_ || !error.empty()) record["error"] = cut_ ? "cut by a rule" : error;
  judge_.Report(ticket_, std::move(record));
}

}  // namespace picket
