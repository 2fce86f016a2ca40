#include "gateway/tls/tls.h"

#include <openssl/x509v3.h>

namespace picket {

namespace {

// As ALPN lists them.
constexpr absl::string_view kHttp1Protocol = "\x08http/1.1";
constexpr absl::string_view kHttp2Protocol = "\x02h2";

const unsigned char* BytesOfProtocols(absl::string_view list) {
  return reinterpret_cast<const unsigned char*>(list.data());
}

template <typename T>
T OrThrow(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(std::string(result.status().message()));
  return *std::move(result);
}

template <const absl::string_view& kProtocol>
int ChooseProtocol(SSL* /*tls*/, const unsigned char** chosen, unsigned char* size,
                   const unsigned char* offered, unsigned offered_size, void* /*unused*/) {
  const int found =
      SSL_select_next_proto(const_cast<unsigned char**>(chosen), size, BytesOfProtocols(kProtocol),
                            kProtocol.size(), offered, offered_size);
  return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

}  // namespace

TlsInterceptor::TlsInterceptor(const GatewayPlan& plan)
    : authority_(OrThrow(Authority::FromPem(plan.authority))) {
  for (asio::ssl::context* context : {&client_, &server_, &http2_server_}) {
    SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
    SSL_CTX_set_options(context->native_handle(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context->native_handle(), SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context->native_handle(), 0);
  }
  if (!plan.trusted.empty()) client_.add_certificate_authority(asio::buffer(plan.trusted));
  client_.set_verify_mode(asio::ssl::verify_peer);
  SSL_CTX_set_alpn_select_cb(server_.native_handle(), ChooseProtocol<kHttp1Protocol>, nullptr);
  SSL_CTX_set_alpn_select_cb(http2_server_.native_handle(), ChooseProtocol<kHttp2Protocol>,
                             nullptr);
}

bool TlsInterceptor::SpeaksHttp2(Stream& stream) {
  const unsigned char* chosen = nullptr;
  unsigned size = 0;
  if (stream.tls) SSL_get0_alpn_selected(stream.tls->native_handle(), &chosen, &size);
  return absl::string_view(reinterpret_cast<const char*>(chosen), size) == kHttp2Protocol.substr(1);
}

Task<std::string> TlsInterceptor::HandshakeWithHost(Stream& outer, std::string host,
                                                    ClientHello hello) {
  SSL* tls = outer.tls.emplace(outer.socket, client_).native_handle();
  const std::string offer =
      absl::StrCat(hello.offers_http2 ? kHttp2Protocol : "",
                   hello.offers_http1 || !hello.offers_http2 ? kHttp1Protocol : "");
  SSL_set_alpn_protos(tls, BytesOfProtocols(offer), offer.size());
  SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  if (SSL_set1_host(tls, host.c_str()) != 1) co_return "it has no name to verify";
  if (!Address::Parse(host)) SSL_set_tlsext_host_name(tls, host.c_str());
  error_code error;
  co_await outer.tls->async_handshake(asio::ssl::stream_base::client, Catching(error));
  if (const long result = SSL_get_verify_result(tls); result != X509_V_OK)
    co_return X509_verify_cert_error_string(result);
  if (error) throw system_error(error);
  co_return "";
}

Task<std::string> TlsInterceptor::HandshakeWithWorkload(Stream& inner, std::string host,
                                                        bool is_http2) {
  constexpr size_t kMostKept = 256;
  if (certificates_.size() >= kMostKept) certificates_.clear();
  Authority::Certificate& certificate = certificates_[host];
  if (!certificate) certificate = OrThrow(authority_.Issue(host));
  SSL* tls = inner.tls.emplace(inner.socket, is_http2 ? http2_server_ : server_).native_handle();
  SSL_use_cert_and_key(tls, certificate.get(), authority_.host_key(), nullptr, 1);
  const std::string greeting = inner.Take();
  error_code error;
  co_await inner.tls->async_handshake(asio::ssl::stream_base::server, asio::buffer(greeting),
                                      Catching(error));
  if (!error) co_return "";
  switch (error.category() == asio::error::get_ssl_category() ? ERR_GET_REASON(error.value()) : 0) {
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN:
    // Some clients send their alert under keys that they have not begun to use.
    case SSL_R_DECRYPTION_FAILED_OR_BAD_RECORD_MAC:
      co_return "the client does not trust the sandbox's authority, by which Picket opens TLS to "
                "this host; point it at /etc/picket-ca-bundle.crt or, for Java, /etc/picket-ca.jks";
    case SSL_R_NO_APPLICATION_PROTOCOL:
      co_return "the client and the host share neither HTTP/1.1 nor HTTP/2, which is all that opened TLS carries";
    default:
      throw system_error(error);
  }
}

}  // namespace picket
