// Finds the server's name in the first bytes of a TLS connection.
#ifndef PICKET_GATEWAY_TLS_CLIENT_HELLO_H_
#define PICKET_GATEWAY_TLS_CLIENT_HELLO_H_

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "base/status.h"

namespace picket {

// Returns nothing until the whole ClientHello is there, and then its server name, or "" if it has
// none.
absl::StatusOr<std::optional<std::string>> ReadServerName(absl::string_view bytes);

}  // namespace picket

#endif  // PICKET_GATEWAY_TLS_CLIENT_HELLO_H_
