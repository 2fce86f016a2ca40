#include "gateway/http/http_relay.h"

#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include "gateway/http/http1_replies.h"

namespace picket {

namespace {

class HttpRelay {
 public:
  HttpRelay(Session& session, std::string host, std::string sent)
      : connection(session, std::move(host)), session_(session), sent_(std::move(sent)) {}

  Task<> RelayRequests();
  // Holds a reference to the relay, since either direction may outlast the other.
  static Task<> RelayReplies(std::shared_ptr<HttpRelay> self) { co_await self->replies.Run(); }

  const HttpConnection connection;
  Http1Replies replies{connection};

 private:
  // Returns whether another request may follow.
  Task<bool> RelayRequest();
  // Reads more of a body. Returns nothing where the workload has ended it early.
  Task<std::optional<std::string>> NextPiece(BodyTaker& taker);
  // Each of these returns whether the request has been sent whole.
  Task<bool> SendHeldRequest(HttpReader& reader, const std::shared_ptr<Exchange>& exchange);
  Task<bool> SendHead(const HttpHead& request, const std::shared_ptr<Exchange>& exchange);
  Task<> RelayModelSocket();
  std::string Serialize(HttpHead request) const;
  Task<> Answer(OwnReply reply);

  Session& session_;
  std::string sent_;
};

std::string HttpRelay::Serialize(HttpHead request) const {
  if (const Proxy* proxy = session_.forwarding_proxy) {
    // The proxy goes by the target, so that is made from what the kernel allowed.
    const size_t scheme = request.target.find("://");
    const size_t path =
        request.target.find_first_of("/?", scheme < request.target.find('/') ? scheme + 3 : 0);
    const std::string authority = JoinHostAndPort(connection.host, 80);
    request.target = absl::StrCat("http://", absl::StripSuffix(authority, ":80"),
                                  path == std::string::npos ? "/" : request.target.substr(path));
    request.Remove("Proxy-Authorization");
    if (!proxy->authorization.empty())
      request.fields.emplace_back("Proxy-Authorization", proxy->authorization);
  }
  return request.AsRequest();
}

Task<> HttpRelay::Answer(OwnReply reply) {
  co_await replies.AwaitAll();
  if (!std::exchange(replies.follows, false)) co_return session_.Abort("");
  const std::string text = AsHttp1(reply);
  session_.outer.Reset();
  co_await session_.inner.Write(text);
  co_await session_.inner.EndOutput(false);
  // Closing on an unread body would reset the connection, and lose the reply.
  try {
    while (co_await session_.inner.Fill()) {
      session_.inner.Take();
      co_await asio::post(session_.context.io, use_awaitable);
    }
  } catch (const system_error&) {
    session_.Close();
  }
}

Task<bool> HttpRelay::SendHead(const HttpHead& request, const std::shared_ptr<Exchange>& exchange) {
  const std::string head = Serialize(request);
  if (!absl::StartsWith(head, sent_)) {
    co_await Answer(connection.Refuse(GatewayCheck::kBadRequest, "its first line is malformed"));
    co_return false;
  }
  if (replies.follows)
    replies.Expect({exchange, request.version, request.method == "HEAD",
                    request.method == "CONNECT", !request.Values("Upgrade").empty()});
  co_await session_.Send(absl::string_view(head).substr(std::exchange(sent_, {}).size()));
  co_return true;
}

Task<std::optional<std::string>> HttpRelay::NextPiece(BodyTaker& taker) {
  while (true) {
    absl::StatusOr<std::string> piece = taker.Take(session_.inner);
    if (!piece.ok()) {
      connection.Refuse(GatewayCheck::kBadRequest,
                        absl::StrCat("its body is refused: ", piece.status().message()));
      throw std::runtime_error("a malformed body");
    }
    session_.Scan(*piece);
    if (!piece->empty() || taker.is_done()) co_return *std::move(piece);
    if (co_await session_.inner.Fill()) continue;
    session_.inner.Take();
    co_return std::nullopt;
  }
}

Task<bool> HttpRelay::SendHeldRequest(HttpReader& reader,
                                      const std::shared_ptr<Exchange>& exchange) {
  HttpHead& request = reader.head();
  // The host, which would say this, hears nothing before the body has been read.
  if (request.LowerCaseValue("Expect") == "100-continue") {
    request.Remove("Expect");
    co_await replies.AwaitAll();
    if (replies.follows) co_await session_.inner.Write("HTTP/1.1 100 Continue\r\n\r\n");
  }
  BodyTaker taker(reader);
  std::optional<std::string> piece;
  do {
    piece = co_await NextPiece(taker);
    if (!piece) co_return false;
  } while (exchange->Hold(*piece) && !taker.is_done());
  if (std::optional<OwnReply> answer = exchange->Release(request)) {
    co_await Answer(*std::move(answer));
    co_return false;
  }

  piece = exchange->TakeBody();
  const bool chunked = reader.chunked() && !taker.is_done();
  if (taker.is_done()) {
    request.Remove("Transfer-Encoding");
    request.Set("Content-Length", absl::StrCat(piece->size()));
  }
  if (!co_await SendHead(request, exchange)) co_return false;
  while (piece) {
    exchange->log().NoteSent(piece->size());
    if (chunked) *piece = AsChunk(*piece) + (taker.is_done() ? "0\r\n\r\n" : "");
    co_await session_.Send(*piece);
    if (taker.is_done()) co_return true;
    piece = co_await NextPiece(taker);
  }
  co_return false;
}

Task<bool> HttpRelay::RelayRequest() {
  constexpr size_t kMostAwaited = 256;
  Stream& inner = session_.inner;
  HttpReader reader(HttpReader::Of::kRequest);
  absl::StatusOr<size_t> size;
  while (true) {
    while (sent_.empty() && absl::StartsWith(inner.input, "\r\n")) inner.Take(2);
    size = reader.ReadHead(inner.input);
    if (size.value_or(1) > 0) break;
    if (co_await inner.Fill()) continue;
    // Half a request line, ended, is a whole one to some servers.
    if (!sent_.empty()) session_.Abort("");
    inner.Take();
    co_return false;
  }
  HttpHead& request = reader.head();
  const auto exchange = std::make_shared<Exchange>(connection);
  if (std::optional<OwnReply> answer =
          size.ok() ? exchange->Begin(request, !reader.done(), replies.follows)
                    : connection.Refuse(GatewayCheck::kBadRequest,
                                        std::string(size.status().message()))) {
    co_await Answer(*std::move(answer));
    co_return false;
  }
  inner.Take(*size);
  if (exchange->holds_request()) {
    if (!co_await SendHeldRequest(reader, exchange)) co_return false;
  } else {
    if (!co_await SendHead(request, exchange)) co_return false;
    // The reply can come before the last write has returned.
    const uint64_t before = session_.policy.sent();
    exchange->log().NoteSent(reader.length().value_or(0));
    if (!co_await RelayBody(connection, reader, Direction::kUpload)) co_return false;
    if (reader.chunked()) exchange->log().NoteSent(session_.policy.sent() - before);
  }
  // What follows an offer to switch is HTTP, unless the host takes it up.
  if (request.method == "CONNECT" || !request.Values("Upgrade").empty() ||
      replies.awaited() >= kMostAwaited)
    co_await replies.AwaitAll();
  co_return !replies.has_switched();
}

Task<> HttpRelay::RelayModelSocket() {
  do {
    // The host has ended the socket.
    if (replies.socket() == nullptr) break;
    const absl::StatusOr<std::string> frames = replies.socket()->FromClient(session_.inner.Take());
    if (!frames.ok()) co_return session_.Abort(std::string(frames.status().message()));
    co_await session_.Send(*frames);
  } while (co_await session_.inner.Fill());
  co_await session_.EndUpload();
}

Task<> HttpRelay::RelayRequests() {
  while (co_await RelayRequest()) {
  }
  if (!session_.outer.socket.is_open()) co_return;
  if (replies.reads_socket()) co_return co_await RelayModelSocket();
  co_await (replies.has_switched() ? PumpToEnd(session_, Direction::kUpload)
                                   : session_.EndUpload());
}

}  // namespace

Task<> RelayHttp(Session& session, std::string host, std::string sent) {
  const auto relay = std::make_shared<HttpRelay>(session, std::move(host), std::move(sent));
  relay->replies.follows = !std::exchange(session.downloading, true);
  if (!relay->replies.follows && relay->connection.gets_secret)
    co_return session.Abort("a secret's host spoke before the request");
  if (!relay->replies.follows &&
      !relay->connection.AdmitUnread("the host spoke before the request"))
    co_return session.Abort("");
  if (relay->replies.follows) session.Run(HttpRelay::RelayReplies(relay));
  co_await relay->RelayRequests();
}

}  // namespace picket
