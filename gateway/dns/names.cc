#include "gateway/dns/names.h"

namespace picket {

std::string ExplainInternal(const std::string& name, const Address& address) {
  return absl::StrCat("it resolves to ", address.ToString(),
                      ", an internal address; to allow that: --add-host ", name, ":",
                      address.ToString(), ", or a cidr in egress");
}

Address KnownName::VirtualAddress(bool ipv6) const {
  const std::array<uint64_t, 2> words = {
      ipv6 ? htobe64(PK_VIRTUAL_IPV6) : 0,
      htobe64((ipv6 ? 0 : 0xffffULL << 32 | PK_VIRTUAL_IPV4) + index)};
  return {std::bit_cast<std::array<uint8_t, 16>>(words)};
}

Task<KnownName> NameTable::Find(std::string name, Upstream upstream) {
  std::shared_ptr<Entry>& slot = entries_[name];
  if (!slot) slot = std::make_shared<Entry>(io_);
  const std::shared_ptr<Entry> entry = slot;
  while (entry->resolving) co_await entry->resolved.Wait();
  // Behind a proxy, the host often cannot resolve outside names at all.
  const bool ask = upstream == Upstream::kAlways ||
                   (upstream == Upstream::kUnlessProxied && plan_.proxy.For(name, 443) == nullptr);
  if (entry->expiry < In({}) || (ask && entry->has_index && entry->known.addresses.empty())) {
    entry->resolving = true;
    co_await Refresh(name, *entry, ask);
    entry->resolving = false;
    entry->resolved.Notify();
    if (!entry->has_index) entries_.erase(name);
  }
  co_return entry->known;
}

Resolver& NameTable::SearchingResolver() {
  if (!plan_.resolver.empty() || !plan_.search.empty()) return resolver_;
  return searching_ ? *searching_ : searching_.emplace(io_, "", true);
}

std::vector<std::string> NameTable::SearchDomains() { return SearchingResolver().SearchDomains(); }

// Only a name without a dot is searched for. Otherwise whatever a workload put before an allowed
// domain would also reach the servers of each search domain.
Task<Resolution> NameTable::Resolve(const std::string& name) {
  return (name.find('.') == std::string::npos ? SearchingResolver() : resolver_).Resolve(name);
}

Task<std::string> NameTable::FindRefusedAddress(std::string name) {
  if (plan_.MayBeInternal(name) || plan_.proxy.For(name, 443) != nullptr) co_return "";
  const Resolution found = co_await Resolve(name);
  const bool usable = std::ranges::any_of(found.addresses, [this](const Address& address) {
    return judge_.MayResolveTo(address, std::nullopt);
  });
  co_return usable || found.addresses.empty() ? "" : found.addresses[0].ToString();
}

Task<> NameTable::Refresh(const std::string& name, Entry& entry, bool ask) {
  using Status = KnownName::Status;
  constexpr std::chrono::seconds kLife(30);
  Resolution found;
  const auto added = plan_.added_hosts.find(name);
  if (added != plan_.added_hosts.end()) {
    for (const std::string& text : added->second)
      found.addresses.push_back(Address::Parse(text).value_or(Address()));
  } else if (ask && judge_.CountUpload(name.size())) {
    found = co_await Resolve(name);
  }
  KnownName& known = entry.known;
  // A failure is cached long enough for the look-ups that waited, but not so long as to hide a name
  // that is then allowed or created.
  entry.expiry = In(std::chrono::milliseconds(50));
  if (found.failed && known.status == Status::kFound && !known.addresses.empty()) co_return;
  known.addresses = found.addresses;
  if (!plan_.MayBeInternal(name))
    std::erase_if(known.addresses, [this](const Address& address) {
      return !judge_.MayResolveTo(address, std::nullopt);
    });
  if (known.addresses.empty() && ask) {
    known.addresses = found.addresses;
    known.status = found.failed ? Status::kFailed
                                : (found.addresses.empty() ? Status::kAbsent : Status::kInternal);
    co_return;
  }
  AssignIndex(name, entry);
  const Address first = known.addresses.empty() ? known.VirtualAddress(false) : known.addresses[0];
  known.status =
      judge_.RegisterName(known.index, name, first).ok() ? Status::kFound : Status::kFailed;
  if (known.status == Status::kFound) entry.expiry = In(kLife);
}

void NameTable::AssignIndex(const std::string& name, Entry& entry) {
  if (std::exchange(entry.has_index, true)) return;
  // The first address of a range looks like a network's to some programs.
  entry.known.index = 1 + given_++ % (PK_MAX_NAMES - 1);
  by_index_.resize(std::max<size_t>(by_index_.size(), entry.known.index + 1));
  if (const std::string oldest = std::exchange(by_index_[entry.known.index], name); oldest != name)
    entries_.erase(oldest);
}

}  // namespace picket
