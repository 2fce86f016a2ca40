// Replaces secrets' placeholders with their real values, and detects a placeholder on its way to
// any other host.
#ifndef PICKET_GATEWAY_HTTP_SECRETS_H_
#define PICKET_GATEWAY_HTTP_SECRETS_H_

#include <span>

#include "gateway/http/http_reader.h"
#include "gateway/plan.h"

namespace picket {

bool HasSecretFor(std::span<const Secret> secrets, const std::string& host);

// The secrets of one connection.
class SecretInjector {
 public:
  explicit SecretInjector(std::span<const Secret> secrets) : secrets_(secrets) {}

  // Notes that the connection is now TLS to this host, with a verified certificate.
  void Trust(std::string host) { trusted_host_ = std::move(host); }

  // Each returns a secret whose placeholder is in the input and is not meant for the trusted host,
  // or null.
  const Secret* MisplacedIn(absl::string_view text) const;
  const Secret* MisplacedIn(const HttpHead& request) const;
  // Like MisplacedIn, for successive pieces of a stream. It finds a placeholder that spans two
  // pieces.
  const Secret* MisplacedInNext(absl::string_view piece);

  // Replaces the placeholders that are meant for the trusted host. Returns the names of their
  // secrets.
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
