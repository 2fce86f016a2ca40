// The names that a sandbox has looked up. The workload sees only a name's virtual address, by which
// the sensor knows the name; the gateway dials the real addresses.
#ifndef PICKET_GATEWAY_DNS_NAMES_H_
#define PICKET_GATEWAY_DNS_NAMES_H_

#include "gateway/dns/resolver.h"
#include "gateway/judge.h"

namespace picket {

// Says why an internal address was refused, and what would allow it.
std::string ExplainInternal(const std::string& name, const Address& address);

struct KnownName {
  enum class Status { kFound, kAbsent, kFailed, kInternal };

  Status status = Status::kFailed;
  // The real addresses, or none where a proxy resolves the name. With kInternal, they are those
  // that were refused.
  std::vector<Address> addresses;
  uint32_t index = 0;

  Address VirtualAddress(bool ipv6) const;
};

class NameTable {
 public:
  NameTable(asio::io_context& io, Judge& judge, const GatewayPlan& plan)
      : io_(io), judge_(judge), plan_(plan), resolver_(io, plan.resolver, false) {}

  // When the real addresses are looked up. Without them, a name still gets a virtual one.
  enum class Upstream { kNever, kUnlessProxied, kAlways };

  // Resolves a name that the policy allows. If it is found, the sensor knows its virtual address by
  // the time this returns.
  Task<KnownName> Find(std::string name, Upstream upstream);
  // Returns the name's address if it has only internal ones that no entry grants, or else "".
  Task<std::string> FindRefusedAddress(std::string name);

  // The host's search domains. A pod searches by itself, and a resolver that was named has none.
  std::vector<std::string> SearchDomains();
  Resolver& resolver() { return resolver_; }

 private:
  struct Entry {
    explicit Entry(asio::io_context& io) : resolved(io) {}

    KnownName known;
    bool has_index = false;
    bool resolving = false;
    asio::steady_timer::time_point expiry;
    AsyncEvent resolved;
  };

  Task<Resolution> Resolve(const std::string& name);
  Resolver& SearchingResolver();
  Task<> Refresh(const std::string& name, Entry& entry, bool ask);
  void AssignIndex(const std::string& name, Entry& entry);

  asio::io_context& io_;
  Judge& judge_;
  const GatewayPlan& plan_;
  Resolver resolver_;
  std::optional<Resolver> searching_;
  std::map<std::string, std::shared_ptr<Entry>> entries_;
  std::vector<std::string> by_index_;
  uint64_t given_ = 0;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_DNS_NAMES_H_
