// Finds the server's name, and the protocols on offer, in the first bytes of a TLS connection.
#ifndef PICKET_GATEWAY_TLS_CLIENT_HELLO_H_
#define PICKET_GATEWAY_TLS_CLIENT_HELLO_H_

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "base/status.h"

namespace picket {

struct ClientHello {
  std::string name;  // of the server; empty if it has none
  bool offers_http1 = true;
  bool offers_http2 = false;

  bool operator==(const ClientHello&) const = default;
};

// Returns nothing until the whole ClientHello is there.
absl::StatusOr<std::optional<ClientHello>> ReadClientHello(absl::string_view bytes);

}  // namespace picket

#endif  // PICKET_GATEWAY_TLS_CLIENT_HELLO_H_
