// Finds the server's name in the first bytes of a TLS connection.
#ifndef PICKET_GATEWAY_TLS_CLIENT_HELLO_H_
#define PICKET_GATEWAY_TLS_CLIENT_HELLO_H_

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "base/status.h"

namespace picket {

// Empty until the whole ClientHello is there; then the name, which is "" if it has none.
absl::StatusOr<std::optional<std::string>> ReadServerName(absl::string_view bytes);

}  // namespace picket

#endif  // PICKET_GATEWAY_TLS_CLIENT_HELLO_H_
