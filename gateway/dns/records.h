// Looks up the records of an allowed name that hold no address, such as SRV and TXT.
#ifndef PICKET_GATEWAY_DNS_RECORDS_H_
#define PICKET_GATEWAY_DNS_RECORDS_H_

#include <map>
#include <optional>
#include <string>

#include "gateway/dns/resolver.h"
#include "gateway/judge.h"

namespace picket {

// A name such as _mongodb._tcp.db.example.com, which asks about a service of a host.
struct ServiceName {
  static std::optional<ServiceName> Parse(const std::string& name);

  std::string host;
  // Its first labels are among a few that are customary, and so cannot carry data.
  bool is_well_known = false;
};

class RecordCache {
 public:
  RecordCache(Resolver& resolver, Judge& judge) : resolver_(resolver), judge_(judge) {}

  // Only the name and one of a few types go upstream. Any other type has no records.
  Task<RecordSet> Find(std::string name, uint16_t type);

 private:
  struct Entry {
    RecordSet records;
    asio::steady_timer::time_point expiry;
  };

  Resolver& resolver_;
  Judge& judge_;
  std::map<std::pair<std::string, uint16_t>, Entry> entries_;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_DNS_RECORDS_H_
