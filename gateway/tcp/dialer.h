// Connects a session's outer side: directly, or through the caller's proxy.
#ifndef PICKET_GATEWAY_TCP_DIALER_H_
#define PICKET_GATEWAY_TCP_DIALER_H_

#include "gateway/dns/names.h"
#include "gateway/tcp/approvals.h"
#include "gateway/tcp/session.h"

namespace picket {

class Dialer {
 public:
  Dialer(GatewayContext& context, NameTable& names, Approvals& approvals)
      : context_(context), names_(names), approvals_(approvals) {}

  // Returns the error that the workload's connect is to have, if any.
  Task<error_code> Dial(Session& session);

 private:
  Task<std::vector<Address>> AddressesOf(Session& session);
  Task<error_code> DialProxy(Session& session, const Proxy& proxy);
  Task<std::string> AskForTunnel(Session& session, const Proxy& proxy);

  GatewayContext& context_;
  NameTable& names_;
  Approvals& approvals_;
  std::unique_ptr<Resolver> proxy_resolver_;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_TCP_DIALER_H_
