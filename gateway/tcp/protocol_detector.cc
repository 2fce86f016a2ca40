#include "gateway/tcp/protocol_detector.h"

#include "base/text.h"
#include "gateway/http/exchange.h"
#include "gateway/http/http2_relay.h"
#include "gateway/http/http_relay.h"
#include "gateway/tcp/pump.h"
#include "gateway/tcp/sniff.h"
#include "gateway/tls/client_hello.h"
#include "gateway/tls/tls.h"

namespace picket {

namespace {

void StartDownload(Session& session) {
  if (!std::exchange(session.downloading, true))
    session.Run(PumpToEnd(session, Direction::kDownload));
}

// In some protocols the server speaks first.
Task<> AwaitClientHello(Session& session) {
  error_code closed;
  if (session.outer.input.empty())
    co_await session.outer.socket.async_wait(Tcp::socket::wait_read, Catching(closed));
  if (!closed) StartDownload(session);
}

Task<> PassThrough(Session& session) {
  StartDownload(session);
  co_await PumpToEnd(session, Direction::kUpload);
}

Task<> RefuseTls(Session& session, GatewayCheck check, std::string why) {
  session.policy.ReportFailedCheck(check, why);
  const std::string alert = {SSL3_RT_ALERT, 3, 3, 0, 2, SSL3_AL_FATAL, SSL_AD_ACCESS_DENIED};
  session.downloading = true;
  session.outer.Reset();
  co_await session.inner.Write(alert);
  session.Close();
}

Task<> OpenTls(Session& session, std::string host, ClientHello hello) {
  TlsInterceptor& tls = session.context.tls();
  if (std::exchange(session.downloading, true))
    co_return session.Abort("the host spoke before TLS began");
  session.CheckUpload(0);
  const std::string failure = co_await tls.HandshakeWithHost(session.outer, host, hello);
  if (!failure.empty()) {
    co_await RefuseTls(session, GatewayCheck::kUnverifiedHost,
                       absl::StrCat("its certificate is not trusted: ", failure,
                                    "; to trust an authority, name its file in SSL_CERT_FILE"));
    co_return;
  }
  if (session.policy.named()) session.secrets.Trust(host);
  const bool is_http2 = TlsInterceptor::SpeaksHttp2(session.outer);
  const std::string refusal = co_await tls.HandshakeWithWorkload(session.inner, host, is_http2);
  if (!refusal.empty()) {
    session.context.tell(absl::StrCat("TLS to ", host, " failed: ", refusal));
    co_return session.Abort("TLS failed: " + refusal);
  }
  if (is_http2) co_return RelayHttp2(session, host);
  session.downloading = false;
  co_await RelayHttp(session, host, "");
}

Task<> ServeTls(Session& session, bool http_only) {
  const ConnectionPolicy& policy = session.policy;
  absl::StatusOr<std::optional<ClientHello>> hello;
  while ((hello = ReadClientHello(session.inner.input)).ok() && !hello->has_value()) {
    if (!co_await session.inner.Fill()) co_return session.Abort("");
  }
  if (!hello.ok())
    co_return co_await RefuseTls(session, GatewayCheck::kBadRequest,
                                 std::string(hello.status().message()));
  const ClientHello greeting = hello->value_or(ClientHello());
  const std::string name = greeting.name.empty() ? policy.host() : CanonicalHost(greeting.name);
  if ((policy.named() && !session.context.plan.CanResolveTo(name, policy.host())) ||
      (!IsHostName(name) && !Address::Parse(name)))
    co_return co_await RefuseTls(session, GatewayCheck::kNameMismatch,
                                 absl::StrCat("its TLS greeting names ", Quoted(name)));
  if (http_only || session.context.judge.Inspect(name, policy.port()) != Inspection::kNone ||
      (policy.named() && HasSecretFor(session.context.plan.secrets, name)))
    co_return co_await OpenTls(session, name, greeting);
  session.Scan(session.inner.input);
  session.scans = false;
  session.passes_placeholders = true;
  if (RoleOf(session.context.plan.models.hosts, name, policy.port()) != HostRole::kOther)
    co_return co_await OpenTls(session, name, greeting);
  co_await PassThrough(session);
}

Task<> Serve(Session& session) {
  const ConnectionPolicy& policy = session.policy;
  Stream& inner = session.inner;
  const Inspection inspection = session.context.judge.Inspect(policy.host(), policy.port());
  // What a secret's host answers to anything else on its web port could not be redacted.
  const bool http_only =
      inspection == Inspection::kHttpOnly || session.forwarding_proxy != nullptr ||
      (policy.port() == 80 && HasSecretFor(session.context.plan.secrets, policy.host()));
  // Text is passed on while the protocol is undecided, since its sender may be waiting for an
  // answer. No server acts on a request before the end of its first line, and by then the protocol
  // is known.
  std::string sent;
  Protocol protocol = Protocol::kUndecided;
  while (protocol == Protocol::kUndecided) {
    if (!http_only && inner.input != "\x16") {
      const std::string more = inner.input.substr(sent.size());
      sent = inner.input;
      session.Scan(more);
      co_await session.Send(more);
    }
    const bool more = co_await inner.Fill();
    protocol = more ? Sniff(inner.input) : Protocol::kOther;
  }
  if (protocol == Protocol::kTls && session.forwarding_proxy == nullptr)
    co_return co_await ServeTls(session, http_only);
  // HTTP/2 hides its host and its requests, so in the clear it passes only where neither matters.
  const bool on_web_port = policy.port() == 80 || policy.port() == 443;
  const bool hides_something = protocol == Protocol::kHttp2 &&
                               (inspection != Inspection::kNone || (policy.named() && on_web_port));
  if (protocol == Protocol::kHttp) co_return co_await RelayHttp(session, policy.host(), sent);
  if (hides_something || (http_only && !inner.input.empty())) {
    session.policy.ReportFailedCheck(GatewayCheck::kBadRequest,
                                     "only HTTP/1 may pass to this host and port");
    co_return session.Abort("");
  }
  if (!inner.input.empty() &&
      !HttpConnection(session, policy.host()).AdmitUnread("it is not HTTP/1"))
    co_return session.Abort("");
  inner.Take(sent.size());
  co_await PassThrough(session);
}

}  // namespace

void OpenSession(Session& session) {
  session.Run(Serve(session));
  session.Run(AwaitClientHello(session));
}

}  // namespace picket
