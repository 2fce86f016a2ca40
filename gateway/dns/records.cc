#include "gateway/dns/records.h"

#include "base/text.h"

namespace picket {

std::optional<ServiceName> ServiceName::Parse(const std::string& name) {
  size_t start = 0;
  for (int labels = 0; labels < 2 && name[start] == '_'; ++labels) {
    const size_t dot = name.find('.', start);
    if (dot == std::string::npos) return std::nullopt;
    start = dot + 1;
  }
  if (start == 0) return std::nullopt;
  const std::string prefix = name.substr(0, start - 1);
  const size_t dot = prefix.find('.');
  const std::string protocol = dot == std::string::npos ? "_tcp" : prefix.substr(dot + 1);
  return ServiceName{
      name.substr(start),
      MatchesAny(protocol, {"_tcp", "_udp"}) &&
          MatchesAny(prefix.substr(0, dot), {"_amqp",        "_amqps",       "_dmarc",
                                             "_dnslink",     "_etcd-client", "_etcd-client-ssl",
                                             "_grpc_config", "_grpclb",      "_http",
                                             "_https",       "_imap",        "_imaps",
                                             "_kerberos",    "_ldap",        "_ldaps",
                                             "_matrix-fed",  "_mongodb",     "_mysql",
                                             "_mysqlx",      "_postgresql",  "_redis",
                                             "_rubygems",    "_sip",         "_sips",
                                             "_submission",  "_xmpp-client"})};
}

Task<RecordSet> RecordCache::Find(std::string name, uint16_t type) {
  constexpr size_t kMostKept = 256;
  constexpr std::chrono::seconds kLife(30);
  // Not HTTPS or SVCB, whose real addresses, HTTP/3 and encrypted greetings cannot pass the
  // gateway.
  constexpr std::array kTypes = {ns_t_srv, ns_t_txt, ns_t_mx,    ns_t_cname, ns_t_ns,  ns_t_soa,
                                 ns_t_ptr, ns_t_caa, ns_t_naptr, ns_t_sshfp, ns_t_tlsa};
  if (std::ranges::count(kTypes, type) == 0) co_return RecordSet{ns_r_noerror};
  const std::pair key(name, type);
  if (const auto kept = entries_.find(key); kept != entries_.end() && kept->second.expiry > In({}))
    co_return kept->second.records;
  if (!judge_.CountUpload(name.size() + 1)) co_return RecordSet();
  RecordSet records = co_await resolver_.Query(name, type);
  if (entries_.size() >= kMostKept) entries_.clear();
  if (records.code != ns_r_servfail) entries_[key] = {records, In(kLife)};
  co_return records;
}

}  // namespace picket
