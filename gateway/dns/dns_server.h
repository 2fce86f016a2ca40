// A sandbox's DNS server. It answers only for allowed names, and gives only virtual addresses.
#ifndef PICKET_GATEWAY_DNS_DNS_SERVER_H_
#define PICKET_GATEWAY_DNS_DNS_SERVER_H_

#include <deque>

#include "gateway/dns/dns_message.h"
#include "gateway/dns/names.h"
#include "gateway/dns/records.h"
#include "gateway/tcp/stream.h"

namespace picket {

class DnsServer {
 public:
  DnsServer(asio::io_context& io, Fd socket, Judge& judge, NameTable& names,
            const GatewayPlan& plan)
      : io_(io),
        socket_(io, asio::ip::udp::v4(), socket.Release()),
        judge_(judge),
        names_(names),
        plan_(plan) {}

  Task<> ServeDatagrams();
  Task<> ServeStream(Tcp::socket socket, pk_ticket ticket);

 private:
  // A recent A or AAAA query, whose verdict the query for the other family will share.
  struct Lookup {
    uint64_t process = 0;
    std::string name;
    uint16_t type = 0;
    uint64_t markings = 0;
    asio::steady_timer::time_point expiry;
    bool allowed = false;
  };

  Task<> AnswerDatagram(std::string message, sockaddr_in client, in_addr own);
  // Returns the reply to a query, or an empty string where none is due.
  Task<std::string> Answer(std::string message, pk_ticket ticket);
  std::optional<bool> TakePairedVerdict(const DnsQuery& query, const pk_ticket& ticket);
  Task<std::string> AnswerWithAddress(const DnsQuery& query, const pk_ticket& ticket, bool paired);
  std::optional<std::string> AnswerHarmless(const DnsQuery& query, const pk_ticket& ticket);
  // These four judge a name without counting or recording it.
  bool WouldAllow(absl::string_view name, const pk_ticket& ticket);
  bool OnlyEgressMinds(const std::string& name, const pk_ticket& ticket);
  std::string Qualify(const std::string& name, const pk_ticket& ticket);
  bool IsSearchFor(const std::string& name, const pk_ticket& ticket);
  bool NeedsApproval(absl::string_view name) {
    return judge_.NeedsApproval({.kind = PK_DNS, .host = std::string(name)});
  }
  bool Allows(const DnsQuery& query, const pk_ticket& ticket);
  void Refuse(const pk_ticket& ticket, const std::string& name, GatewayCheck check,
              const std::string& why);

  asio::io_context& io_;
  asio::ip::udp::socket socket_;
  Judge& judge_;
  NameTable& names_;
  const GatewayPlan& plan_;
  RecordCache records_{names_.resolver(), judge_};
  std::deque<Lookup> recent_;
  size_t under_way_ = 0;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_DNS_DNS_SERVER_H_
