// Puts real values in place of stand-ins, and keeps each from going where it must not.
#ifndef PICKET_GATEWAY_HTTP_SECRETS_H_
#define PICKET_GATEWAY_HTTP_SECRETS_H_

#include <span>

#include "gateway/http/http_reader.h"
#include "gateway/plan.h"

namespace picket {

bool HasSecretFor(std::span<const Secret> secrets, const std::string& host);

// The secrets of one connection.
class SecretKeeper {
 public:
  explicit SecretKeeper(std::span<const Secret> secrets) : secrets_(secrets) {}

  // From now on the connection is TLS to this host, verified.
  void Trust(std::string host) { trusted_host_ = std::move(host); }

  // Each returns a secret whose stand-in is there and is not for the trusted host, or null.
  const Secret* MisplacedIn(absl::string_view text) const;
  const Secret* MisplacedIn(const HttpHead& request) const;
  // For successive pieces of a stream.
  const Secret* MisplacedInNext(absl::string_view piece);

  // Returns the names of the secrets that it put in.
  std::vector<std::string> Swap(HttpHead& request) const;

 private:
  bool IsFor(const Secret& secret) const;
  bool SwapIn(std::string& text, std::vector<std::string>& names) const;

  std::span<const Secret> secrets_;
  std::string trusted_host_;
  std::string upload_tail_;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_HTTP_SECRETS_H_
