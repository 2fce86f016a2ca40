#include "gateway/tls/client_hello.h"

#include <absl/strings/match.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <memory>

namespace picket {

namespace {

constexpr size_t kLongestHello = 1 << 16;

// Stops the handshake before it costs any cryptography.
int TakeHello(SSL* tls, int* /*alert*/, void* /*unused*/) {
  ClientHello hello;
  const unsigned char* list = nullptr;
  size_t size = 0;
  if (SSL_client_hello_get0_ext(tls, TLSEXT_TYPE_application_layer_protocol_negotiation, &list,
                                &size) != 0) {
    const absl::string_view protocols(reinterpret_cast<const char*>(list), size);
    hello.offers_http1 = absl::StrContains(protocols, "\x08http/1.1");
    hello.offers_http2 = absl::StrContains(protocols, "\x02h2");
  }
  auto& taken = *static_cast<std::optional<ClientHello>*>(SSL_get_app_data(tls));
  if (SSL_client_hello_get0_ext(tls, TLSEXT_TYPE_server_name, &list, &size) == 0) {
    taken = hello;
    return SSL_CLIENT_HELLO_RETRY;
  }
  // The extension must hold exactly one name, since a server might act on a second.
  const auto length_at = [list](size_t at) { return size_t{list[at]} << 8 | list[at + 1]; };
  if (size < 6 || length_at(0) != size - 2 || list[2] != TLSEXT_NAMETYPE_host_name ||
      length_at(3) != size - 5)
    return SSL_CLIENT_HELLO_ERROR;
  hello.name.assign(list + 5, list + size);
  taken = hello;
  return SSL_CLIENT_HELLO_RETRY;
}

}  // namespace

absl::StatusOr<std::optional<ClientHello>> ReadClientHello(absl::string_view bytes) {
  static SSL_CTX* const kContext = [] {
    SSL_CTX* context = SSL_CTX_new(TLS_server_method());
    SSL_CTX_set_client_hello_cb(context, TakeHello, nullptr);
    return context;
  }();
  std::optional<ClientHello> hello;
  const std::unique_ptr<SSL, decltype(&SSL_free)> tls(SSL_new(kContext), SSL_free);
  BIO* input =
      BIO_new_mem_buf(bytes.data(), static_cast<int>(std::min(bytes.size(), kLongestHello)));
  BIO_set_mem_eof_return(input, -1);
  SSL_set_bio(tls.get(), input, BIO_new(BIO_s_null()));
  SSL_set_app_data(tls.get(), &hello);
  ERR_clear_error();
  const bool wants_more = SSL_get_error(tls.get(), SSL_accept(tls.get())) == SSL_ERROR_WANT_READ;
  ERR_clear_error();
  if (hello || (wants_more && bytes.size() < kLongestHello)) return hello;
  return Error("the TLS greeting is malformed");
}

}  // namespace picket
