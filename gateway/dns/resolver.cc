#include "gateway/dns/resolver.h"

#include <resolv.h>

namespace picket {

namespace {

struct PendingQuery {
  explicit PendingQuery(asio::io_context& io) : answered(io) {}

  AsyncEvent answered;
  std::vector<Address> ipv4;
  std::vector<Address> ipv6;
  int waiting = 2;
  bool absent = false;
  bool failed = false;
};

void OnAnswer(void* argument, int status, int /*timeouts*/, ares_addrinfo* answer) {
  const std::unique_ptr<std::shared_ptr<PendingQuery>> owner(
      static_cast<std::shared_ptr<PendingQuery>*>(argument));
  PendingQuery& pending = **owner;
  for (const ares_addrinfo_node* node = answer != nullptr ? answer->nodes : nullptr;
       node != nullptr; node = node->ai_next) {
    Tcp::endpoint endpoint;
    std::memcpy(endpoint.data(), node->ai_addr, node->ai_addrlen);
    const Address address = Address::Parse(endpoint.address().to_string()).value_or(Address());
    (address.is_v4() ? pending.ipv4 : pending.ipv6).push_back(address);
  }
  if (answer != nullptr) ares_freeaddrinfo(answer);
  pending.absent |= status == ARES_ENOTFOUND;
  pending.failed |= status != ARES_SUCCESS && status != ARES_ENOTFOUND && status != ARES_ENODATA;
  pending.waiting--;
  pending.answered.Notify();
}

// From libc, since a newer c-ares reports only the domains that it was given.
std::vector<std::string> HostSearchDomains() {
  std::vector<std::string> domains;
  struct __res_state state{};
  if (res_ninit(&state) != 0) return domains;
  for (const char* domain : state.dnsrch) {
    if (domain == nullptr) break;
    domains.push_back(CanonicalHost(domain));
  }
  res_nclose(&state);
  return domains;
}

}  // namespace

struct Resolver::Socket {
  asio::posix::stream_descriptor descriptor;
  bool wants_to_write = false;
};

Resolver::Resolver(asio::io_context& io, const std::string& server, bool search)
    : io_(io), timeout_(io) {
  if (search) search_domains_ = HostSearchDomains();
  std::string dns_only = "b";
  ares_options options{};
  options.flags = ARES_FLAG_NOALIASES;
  options.timeout = 2000;
  options.tries = 2;
  options.lookups = dns_only.data();
  options.sock_state_cb_data = this;
  options.sock_state_cb = [](void* self, int fd, int reads, int writes) {
    static_cast<Resolver*>(self)->OnSocketState(fd, reads != 0, writes != 0);
  };
  int status = ares_init_options(&channel_, &options,
                                 ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES |
                                     ARES_OPT_SOCK_STATE_CB | (search ? 0 : ARES_OPT_DOMAINS) |
                                     (server.empty() ? 0 : ARES_OPT_LOOKUPS));
  if (status == ARES_SUCCESS && !server.empty())
    status = ares_set_servers_ports_csv(channel_, server.c_str());
  if (status != ARES_SUCCESS)
    throw std::runtime_error(absl::StrCat("cannot set up the resolver: ", ares_strerror(status)));
}

void Resolver::OnSocketState(int fd, bool reads, bool writes) {
  std::shared_ptr<Socket>& socket = sockets_[fd];
  if (!reads && !writes) {
    // c-ares owns the descriptor, and closes it.
    if (socket) socket->descriptor.release();
    sockets_.erase(fd);
    return;
  }
  if (!socket) {
    socket = std::make_shared<Socket>(Socket{{io_, fd}});
    Start(io_, Watch(socket, false));
  }
  if (!std::exchange(socket->wants_to_write, writes) && writes) Start(io_, Watch(socket, true));
}

Task<> Resolver::Watch(std::shared_ptr<Socket> socket, bool writes) {
  using Descriptor = asio::posix::stream_descriptor;
  while (socket->descriptor.is_open() && (!writes || socket->wants_to_write)) {
    error_code closed;
    co_await socket->descriptor.async_wait(writes ? Descriptor::wait_write : Descriptor::wait_read,
                                           Catching(closed));
    const int fd = socket->descriptor.native_handle();
    ares_process_fd(channel_, writes ? ARES_SOCKET_BAD : fd, writes ? fd : ARES_SOCKET_BAD);
    WatchTimeouts();
  }
}

void Resolver::WatchTimeouts() {
  timeval left{};
  if (ares_timeout(channel_, nullptr, &left) == nullptr) return;
  timeout_.expires_after(std::chrono::seconds(left.tv_sec) +
                         std::chrono::microseconds(left.tv_usec));
  timeout_.async_wait([this](const error_code& replaced) {
    if (replaced) return;
    ares_process_fd(channel_, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    WatchTimeouts();
  });
}

// The families are asked for apart, since some servers never answer for one of them.
Task<Resolution> Resolver::Resolve(std::string name) {
  constexpr size_t kMostOfAFamily = 8;
  const auto pending = std::make_shared<PendingQuery>(io_);
  for (const int family : {AF_INET, AF_INET6}) {
    const ares_addrinfo_hints hints{.ai_flags = ARES_AI_NOSORT, .ai_family = family};
    ares_getaddrinfo(channel_, name.c_str(), nullptr, &hints, OnAnswer,
                     new std::shared_ptr(pending));
  }
  WatchTimeouts();
  if (pending->waiting == 2) co_await pending->answered.Wait();
  if (pending->waiting == 1) {
    const auto timeout = std::chrono::milliseconds(
        !pending->ipv4.empty() ? 50 : (pending->absent || !pending->ipv6.empty() ? 1000 : 60'000));
    co_await pending->answered.WaitUntil(In(timeout));
  }
  Resolution resolution;
  for (size_t i = 0; i < kMostOfAFamily; ++i) {
    if (i < pending->ipv4.size()) resolution.addresses.push_back(pending->ipv4[i]);
    if (i < pending->ipv6.size()) resolution.addresses.push_back(pending->ipv6[i]);
  }
  resolution.failed = resolution.addresses.empty() && pending->failed;
  co_return resolution;
}

Task<RecordSet> Resolver::Query(std::string name, uint16_t type) {
  struct Pending {
    AsyncEvent answered;
    std::optional<RecordSet> records;
  };
  const auto on_answer = [](void* argument, int /*status*/, int /*timeouts*/, unsigned char* reply,
                            int size) {
    const std::unique_ptr<std::shared_ptr<Pending>> owner(
        static_cast<std::shared_ptr<Pending>*>(argument));
    (*owner)->records =
        ParseDnsAnswers({reinterpret_cast<char*>(reply), static_cast<size_t>(size)});
    (*owner)->answered.Notify();
  };
  const auto pending = std::make_shared<Pending>(Pending{AsyncEvent(io_)});
  ares_query(channel_, name.c_str(), ns_c_in, type, on_answer, new std::shared_ptr(pending));
  WatchTimeouts();
  if (!pending->records) co_await pending->answered.Wait();
  co_return pending->records.value_or(RecordSet());
}

}  // namespace picket
