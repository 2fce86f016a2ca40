// Asks the upstream DNS servers for a name's real addresses.
#ifndef PICKET_GATEWAY_DNS_RESOLVER_H_
#define PICKET_GATEWAY_DNS_RESOLVER_H_

#include <ares.h>

#include <map>
#include <memory>

#include "gateway/dns/dns_message.h"
#include "gateway/io.h"

namespace picket {

struct Resolution {
  std::vector<Address> addresses;  // the families in turn, IPv4 first
  bool failed = false;             // no server gave an answer, for or against
};

class Resolver {
 public:
  // `server` is IP:PORT, or empty for the host's own servers and its /etc/hosts. With `search`,
  // the host's search domains are tried, which asks for names that no one allowed.
  Resolver(asio::io_context& io, const std::string& server, bool search);
  Resolver(const Resolver&) = delete;
  Resolver& operator=(const Resolver&) = delete;
  ~Resolver() { ares_destroy(channel_); }

  Task<Resolution> Resolve(std::string name);
  // For the types of record that hold no address.
  Task<RecordSet> Query(std::string name, uint16_t type);
  // Empty unless it was made with `search`.
  std::vector<std::string> SearchDomains() const { return search_domains_; }

 private:
  struct Socket;

  void OnSocketState(int fd, bool reads, bool writes);
  Task<> Watch(std::shared_ptr<Socket> socket, bool writes);
  void WatchTimeouts();

  asio::io_context& io_;
  asio::steady_timer timeout_;
  ares_channel channel_ = nullptr;
  std::map<int, std::shared_ptr<Socket>> sockets_;
  std::vector<std::string> search_domains_;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_DNS_RESOLVER_H_
