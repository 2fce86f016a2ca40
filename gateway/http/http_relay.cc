#include "gateway/http/http_relay.h"

#include <deque>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "gateway/http/http_request.h"
#include "gateway/http/reply_filter.h"
#include "gateway/http/websocket_redactor.h"
#include "gateway/tcp/pump.h"

namespace picket {

namespace {

std::string OwnReply(absl::string_view status, const std::string& text) {
  const std::string body = absl::StrCat("picket: ", Printable(text), "\n");
  return absl::StrCat("HTTP/1.1 ", status,
                      "\r\nContent-Type: text/plain; charset=utf-8\r\n"
                      "X-Content-Type-Options: nosniff\r\nConnection: close\r\nContent-Length: ",
                      body.size(), "\r\n\r\n", body);
}

class HttpRelay {
 public:
  HttpRelay(Session& session, std::string host, std::string sent)
      : session_(session),
        host_(std::move(host)),
        sent_(std::move(sent)),
        progress_(session.context.io),
        redacts_(!session.context.echoes.empty()),
        gets_secret_(HasSecretFor(session.context.plan.secrets, host_)) {}

  Task<> RelayRequests();
  // Holds a reference to the relay, since either direction may outlast the other.
  static Task<> RelayReplies(std::shared_ptr<HttpRelay> self);

  // Whether replies are parsed. If they are not, the gateway cannot put a reply of its own between
  // them.
  bool follows_replies = false;

 private:
  struct Awaited {
    bool without_body = false;
    bool tunnels = false;  // CONNECT
    bool upgrades = false;
    FilteredRequest filtered;
  };

  Task<bool> RelayRequest();
  Task<bool> RelayReply();
  Task<bool> RelayBody(HttpReader& reader, Direction direction);
  Task<bool> RedactBody(HttpReader& reader, ReplyFilter& filter);
  Task<> RedactWebSocket();
  // Passes on what follows the last reply, and the end of the stream.
  Task<> RelayRest();
  // These two refuse a reply that could hide a secret's value: Withhold before it has begun, and
  // CutOff afterwards.
  Task<> Withhold(absl::Status why);
  void CutOff(const absl::Status& why);
  // Returns what to tell the workload if the request is denied, or else "".
  std::string Judge(HttpHead& request);
  std::string Refusal(GatewayCheck check, const std::string& why, const RequestSubject& subject);
  std::string Serialize(HttpHead request) const;
  Task<> AwaitReplies();
  Task<> Deny(std::string text);

  Session& session_;
  const std::string host_;
  std::string sent_;
  std::deque<Awaited> awaited_;
  AsyncEvent progress_;
  const bool redacts_;
  const bool gets_secret_;  // the host is one of a secret's
  bool switched_ = false;
  bool is_websocket_ = false;
};

std::string HttpRelay::Refusal(GatewayCheck check, const std::string& why,
                               const RequestSubject& subject) {
  NetworkAction action = session_.policy.Record(NetworkAction::Type::kHttp);
  action.method = subject.method.substr(0, PK_MAX_LITERAL);
  action.path = subject.path.substr(0, PK_MAX_PATH);
  session_.policy.ReportFailedCheck(check, why, std::move(action));
  return absl::StrCat("a request to ", host_, ": ", why);
}

std::string HttpRelay::Judge(HttpHead& request) {
  ConnectionPolicy& policy = session_.policy;
  const absl::StatusOr<RequestSubject> subject = SubjectOf(request);
  if (!subject.ok())
    return Refusal(GatewayCheck::kBadRequest, std::string(subject.status().message()), {});
  const std::string host = subject->host.empty() ? host_ : subject->host;
  if (policy.named() && !session_.context.plan.CanResolveTo(host, host_))
    return Refusal(GatewayCheck::kNameMismatch,
                   absl::StrCat("its Host header names ", Quoted(host)), *subject);
  if (const Secret* secret = session_.secrets.MisplacedIn(request))
    return Refusal(GatewayCheck::kPlaceholder,
                   absl::StrCat(secret->name, " may go only to ",
                                absl::StrJoin(secret->hosts, ", "), ", over TLS"),
                   *subject);
  const bool inspected = session_.context.judge.Inspect(host, policy.port()) != Inspection::kNone;
  if (inspected && !subject->ambiguity.empty())
    return Refusal(GatewayCheck::kBadRequest, subject->ambiguity, *subject);
  if (gets_secret_ && subject->method == "CONNECT")
    return Refusal(GatewayCheck::kBadRequest, "a tunnel could carry a secret's value back",
                   *subject);

  // A switch to HTTP/2 would hide the later requests. Without the offer, the host answers this one.
  const std::string upgrade = absl::AsciiStrToLower(absl::StrJoin(request.Values("Upgrade"), ","));
  if (upgrade != "websocket" && (inspected || gets_secret_ || absl::StrContains(upgrade, "h2") ||
                                 absl::StrContains(upgrade, "http")))
    request.Remove("Upgrade");

  const std::vector<std::string> secrets = session_.secrets.Swap(request);
  const Decision decision =
      policy.Request(host, subject->method.substr(0, PK_MAX_LITERAL), subject->path, secrets);
  if (decision.enforced < PK_DENY) return "";
  return absl::StrCat("http ", subject->method, " ", host, subject->path, " ",
                      session_.context.judge.rules().citations.at(decision.deciding_rule));
}

std::string HttpRelay::Serialize(HttpHead request) const {
  if (const Proxy* proxy = session_.forwarding_proxy) {
    // The proxy goes by the target, so that is made from what the kernel allowed.
    const size_t scheme = request.target.find("://");
    const size_t path =
        request.target.find_first_of("/?", scheme < request.target.find('/') ? scheme + 3 : 0);
    const std::string authority = JoinHostAndPort(host_, 80);
    request.target = absl::StrCat("http://", absl::StripSuffix(authority, ":80"),
                                  path == std::string::npos ? "/" : request.target.substr(path));
    request.Remove("Proxy-Authorization");
    if (!proxy->authorization.empty())
      request.fields.emplace_back("Proxy-Authorization", proxy->authorization);
  }
  return request.AsRequest();
}

Task<> HttpRelay::AwaitReplies() {
  while (follows_replies && !awaited_.empty()) co_await progress_.Wait();
}

Task<> HttpRelay::Deny(std::string text) {
  co_await AwaitReplies();
  if (!follows_replies) co_return session_.Abort("");
  const std::string reply = OwnReply("403 Forbidden", "denied " + text);
  follows_replies = false;
  session_.outer.Reset();
  co_await session_.inner.Write(reply);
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

Task<bool> HttpRelay::RelayBody(HttpReader& reader, Direction direction) {
  if (!reader.chunked())
    co_return co_await Pump(session_, direction,
                            reader.length().value_or(std::numeric_limits<uint64_t>::max()));
  const bool upload = direction == Direction::kUpload;
  Stream& from = upload ? session_.inner : session_.outer;
  while (!reader.done()) {
    const absl::StatusOr<size_t> size = reader.ReadChunks(from.input);
    if (!size.ok() && upload) {
      Refusal(GatewayCheck::kBadRequest,
              absl::StrCat("its body is refused: ", size.status().message()), {});
      throw std::runtime_error("a malformed body");
    }
    if (!size.ok()) co_return false;
    if (*size > 0) {
      co_await Pump(session_, direction, *size);
    } else if (!co_await from.Fill()) {
      if (upload) from.Take();
      co_return false;
    }
  }
  co_return true;
}

// Returns whether another request may follow.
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
  std::string denial =
      size.ok() ? Judge(request)
                : Refusal(GatewayCheck::kBadRequest, std::string(size.status().message()), {});
  const FilteredRequest filtered =
      redacts_ && follows_replies
          ? AskForReadableReply(request, session_.context.echoes, gets_secret_)
          : FilteredRequest();
  const std::string head = Serialize(request);
  if (denial.empty() && !absl::StartsWith(head, sent_))
    denial = Refusal(GatewayCheck::kBadRequest, "its first line is malformed", {});
  if (!denial.empty()) {
    co_await Deny(denial);
    co_return false;
  }
  inner.Take(*size);
  const Awaited awaited{request.method == "HEAD", request.method == "CONNECT",
                        !request.Values("Upgrade").empty(), filtered};
  if (follows_replies) awaited_.push_back(awaited);
  co_await session_.Send(absl::string_view(head).substr(std::exchange(sent_, {}).size()));
  if (!co_await RelayBody(reader, Direction::kUpload)) co_return false;
  // What follows an offer to switch is HTTP, unless the host takes it up.
  if (awaited.tunnels || awaited.upgrades || awaited_.size() >= kMostAwaited)
    co_await AwaitReplies();
  co_return !switched_;
}

Task<> HttpRelay::RelayRequests() {
  while (co_await RelayRequest()) {
  }
  if (!session_.outer.socket.is_open()) co_return;
  co_await (switched_ ? PumpToEnd(session_, Direction::kUpload) : session_.EndUpload());
}

void HttpRelay::CutOff(const absl::Status& why) {
  session_.context.tell(absl::StrCat("cut off a reply from ", host_,
                                     ", which could hide a secret's value: ", why.message()));
  session_.Abort(std::string(why.message()));
}

Task<> HttpRelay::Withhold(absl::Status why) {
  const std::string text = absl::StrCat("withheld a reply from ", host_,
                                        ", which could hide a secret's value: ", why.message());
  session_.context.tell(text);
  session_.error = std::string(why.message());
  const std::string reply = OwnReply("502 Bad Gateway", text);
  co_await session_.Deliver(reply);
}

// Returns whether the body was whole. If not, what was held back is dropped.
Task<bool> HttpRelay::RedactBody(HttpReader& reader, ReplyFilter& filter) {
  Stream& outer = session_.outer;
  const bool chunked = reader.chunked();
  std::optional<uint64_t> left = reader.length();
  absl::StatusOr<std::string> output;
  while (true) {
    std::string body;
    if (chunked) {
      const absl::StatusOr<size_t> size = reader.ReadChunks(outer.input, &body);
      if (!size.ok()) {
        output = size.status();
        break;
      }
      outer.Take(*size);
    } else {
      body = outer.Take(left.value_or(std::string::npos));
      if (left) *left -= body.size();
    }
    while ((output = filter.Next(body)).ok() && !output->empty())
      co_await session_.Deliver(*output);
    if (!output.ok() || (chunked ? reader.done() : left == 0)) break;
    if (co_await outer.Fill()) continue;
    if (chunked || left) co_return false;
    break;
  }
  if (output.ok()) output = filter.Finish(reader.trailers());
  if (!output.ok()) {
    CutOff(output.status());
    co_return false;
  }
  co_await session_.Deliver(*output);
  co_return !filter.needs_close();
}

Task<> HttpRelay::RedactWebSocket() {
  WebSocketRedactor frames(session_.context.echoes);
  do {
    const absl::StatusOr<std::string> output = frames.Add(session_.outer.Take());
    if (!output.ok()) co_return CutOff(output.status());
    co_await session_.Deliver(*output);
  } while (co_await session_.outer.Fill());
}

Task<> HttpRelay::RelayRest() {
  // After a switch to another protocol, bytes pass unread, as on a connection that began with it. A
  // secret's host never gets this far.
  if (!redacts_ || (switched_ && !is_websocket_ && !gets_secret_))
    co_return co_await PumpToEnd(session_, Direction::kDownload);
  if (switched_) co_await RedactWebSocket();
  if (session_.inner.socket.is_open()) co_await session_.EndDownload();
}

// Returns whether the next bytes begin a reply.
Task<bool> HttpRelay::RelayReply() {
  Stream& outer = session_.outer;
  if ((outer.input.empty() && !co_await outer.Fill()) || awaited_.empty()) co_return false;
  const Awaited awaited = awaited_.front();
  HttpReader reader(awaited.without_body ? HttpReader::Of::kResponseWithoutBody
                                         : HttpReader::Of::kResponse);
  absl::StatusOr<size_t> size;
  while ((size = reader.ReadHead(outer.input)).value_or(1) == 0) {
    if (!co_await outer.Fill()) co_return false;
  }
  ReplyFilter filter(session_.context.echoes);
  if (redacts_) {
    const absl::StatusOr<std::string> head =
        size.ok() ? filter.Begin(awaited.filtered, reader, outer.Take(*size)) : size.status();
    if (!head.ok()) {
      co_await Withhold(head.status());
      co_return false;
    }
    co_await session_.Deliver(*head);
  } else {
    if (!size.ok()) co_return false;
    co_await Pump(session_, Direction::kDownload, *size);
  }
  const int status = reader.head().status;
  switched_ = (awaited.upgrades && status == 101) || (awaited.tunnels && status / 100 == 2);
  is_websocket_ =
      status == 101 &&
      absl::EqualsIgnoreCase(absl::StrJoin(reader.head().Values("Upgrade"), ","), "websocket");
  if (switched_ || status == 101) co_return false;
  if (status / 100 == 1) co_return true;
  if (!co_await (redacts_ ? RedactBody(reader, filter) : RelayBody(reader, Direction::kDownload)))
    co_return false;
  awaited_.pop_front();
  progress_.Notify();
  co_return true;
}

Task<> HttpRelay::RelayReplies(std::shared_ptr<HttpRelay> self) {
  try {
    const absl::Cleanup wake_requests = [&self] { self->progress_.Notify(); };
    while (co_await self->RelayReply()) {
    }
  } catch (const system_error&) {
    // A denial closes the outer side, and then writes its own reply to the inner side.
    if (std::exchange(self->follows_replies, false)) throw;
    co_return;
  }
  if (std::exchange(self->follows_replies, false)) co_await self->RelayRest();
}

}  // namespace

Task<> RelayHttp(Session& session, std::string host, std::string sent) {
  const auto relay = std::make_shared<HttpRelay>(session, host, std::move(sent));
  relay->follows_replies = !std::exchange(session.downloading, true);
  if (!relay->follows_replies && HasSecretFor(session.context.plan.secrets, host))
    co_return session.Abort("a secret's host spoke before the request");
  if (relay->follows_replies) session.Run(HttpRelay::RelayReplies(relay));
  co_await relay->RelayRequests();
}

}  // namespace picket
