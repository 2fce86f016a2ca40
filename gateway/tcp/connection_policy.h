// Applies the policy to one connection, and reports it, from its first verdict to its `close`
// record.
#ifndef PICKET_GATEWAY_TCP_CONNECTION_POLICY_H_
#define PICKET_GATEWAY_TCP_CONNECTION_POLICY_H_

#include "gateway/http/push_reader.h"
#include "gateway/judge.h"

namespace picket {

// The status of the gateway's own answer to a request that it denies.
inline constexpr int kForbidden = 403;

class ConnectionPolicy {
 public:
  ConnectionPolicy(Judge& judge, const pk_ticket& ticket, bool inbound);
  ConnectionPolicy(const ConnectionPolicy&) = delete;
  ConnectionPolicy& operator=(const ConnectionPolicy&) = delete;

  // Whether the workload reached it by a name. Then host() is that name; else the address.
  bool named() const { return ticket_.destination.size > 0; }
  const std::string& host() const { return host_; }
  uint16_t port() const { return ticket_.port; }
  const pk_ticket& ticket() const { return ticket_; }
  uint64_t sent() const { return sent_; }
  uint64_t received() const { return received_; }
  uint32_t pid() const { return ticket_.pid; }
  const Address& address() const { return address_; }
  bool is_host_port() const { return !named() && address_.is_loopback(); }

  // Judges and records a connection to a published port, which the kernel has not judged. Returns
  // whether it is allowed.
  bool AllowInbound();
  bool NeedsApproval() const;
  // Call it before dialling. Unless it was approved just once, the egress must go on listing it.
  void NoteApproved() { must_stay_listed_ = !NeedsApproval(); }
  // Whether the kernel's verdict holds for another of the name's addresses too.
  bool VerdictHoldsFor(const Address& other);
  void SetAddress(const Address& address) { address_ = address; }

  // Whether the current marks and egress still allow the connection. If not, reports that it is
  // cut.
  bool StillAllowed() { return Reevaluate(false); }
  // Whether these bytes may leave, and counts them if so. Call it once the workload can no longer
  // change them.
  bool MaySend(uint64_t bytes);
  void NoteReceived(uint64_t bytes);

  // Judges and records a request. Sets `number` for the RequestLog of one that is allowed.
  Decision Request(const std::string& host, const std::string& method, const std::string& path,
                   const std::vector<std::string>& secrets, const PushReader* push,
                   uint64_t& number);

  // Returns this connection's fields, as the start of a record of that type.
  NetworkAction Record(NetworkAction::Type type = NetworkAction::Type::kConnect) const;
  // Records that the connection, or the `action` on it, failed one of the gateway's own checks.
  void ReportFailedCheck(GatewayCheck check, const std::string& why) {
    ReportFailedCheck(check, why, Record());
  }
  void ReportFailedCheck(GatewayCheck check, const std::string& why, NetworkAction action);
  void Close(const std::string& error);

 private:
  Event ConnectEvent(const Address& address, bool counts) const;
  void NoteOwnMarks(const Decision& decision);
  bool Reevaluate(bool sending);

  Judge& judge_;
  const pk_ticket ticket_;
  const bool inbound_;
  std::string host_;
  Address address_;
  uint64_t sent_ = 0;
  uint64_t received_ = 0;
  // The sandbox's count of markings and its policy's generation, as they were at the last verdict.
  uint64_t markings_;
  uint64_t generation_;
  // The marks that this connection set. They describe the data that it will receive, so they count
  // against it only from the first byte of the answer.
  uint64_t own_marks_;
  bool answered_ = false;
  bool must_stay_listed_ = false;
  bool cut_ = false;
  bool audited_ = false;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_TCP_CONNECTION_POLICY_H_
