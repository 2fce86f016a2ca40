#include "gateway/http/exchange.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "base/text.h"
#include "gateway/model/connection_reporter.h"

namespace picket {

OwnReply OwnReply::Text(int status, const std::string& text) {
  return {status, "text/plain; charset=utf-8", absl::StrCat("picket: ", Printable(text), "\n")};
}

HttpHead OwnReply::Head() const {
  return {.status = status,
          .fields = {{"Content-Type", type},
                     {"X-Content-Type-Options", "nosniff"},
                     {"Content-Length", absl::StrCat(body.size())}}};
}

HttpConnection::HttpConnection(Session& on, std::string known_as)
    : session(on),
      host(std::move(known_as)),
      redacts(!on.context.echoes.empty()),
      gets_secret(HasSecretFor(on.context.plan.secrets, host)),
      role(RoleOf(on.context.plan.models.hosts, host, on.policy.port())),
      reporter(on.context.plan.models.is_watching()
                   ? std::make_shared<ConnectionReporter>(on.context.judge, on.policy, host)
                   : nullptr) {}

OwnReply HttpConnection::Refuse(GatewayCheck check, const std::string& why,
                                const RequestSubject& subject) const {
  NetworkAction action = session.policy.Record(NetworkAction::Type::kHttp);
  action.method = subject.method.substr(0, PK_MAX_LITERAL);
  action.path = subject.path.substr(0, PK_MAX_PATH);
  action.status = kForbidden;
  session.policy.ReportFailedCheck(check, why, std::move(action));
  return OwnReply::Text(kForbidden, absl::StrCat("denied a request to ", host, ": ", why));
}

OwnReply HttpConnection::Withhold(bool has_begun, const absl::Status& why) const {
  constexpr int kBadGateway = 502;
  const std::string start =
      absl::StrCat(has_begun ? "cut off" : "withheld", " a reply from ", host);
  // The user hears of these as a violation, or as the end of the run. After any other status a
  // client would try again, and each try costs tokens.
  if (absl::IsResourceExhausted(why) || absl::IsPermissionDenied(why))
    return OwnReply::Text(kForbidden, absl::StrCat(start, ": ", why.message()));
  const std::string text =
      absl::StrCat(start, redacts ? ", which could hide a secret's value: " : ": ", why.message());
  session.context.tell(text);
  return OwnReply::Text(kBadGateway, text);
}

bool HttpConnection::AdmitUnread(const std::string& why) const {
  if (role != HostRole::kModel) return true;
  const bool is_refused = session.context.plan.models.refuses_unread;
  reporter->ReportUnread("Picket cannot read the connection: " + why, is_refused);
  return !is_refused;
}

std::optional<OwnReply> Exchange::Check(HttpHead& request, const RequestSubject& subject) const {
  Session& session = connection_.session;
  const std::string& host = subject.host;
  if (session.policy.named() && !session.context.plan.CanResolveTo(host, connection_.host))
    return connection_.Refuse(GatewayCheck::kNameMismatch,
                              absl::StrCat("its Host header names ", Quoted(host)), subject);
  if (const Secret* secret =
          session.passes_placeholders ? nullptr : session.secrets.MisplacedIn(request))
    return connection_.Refuse(GatewayCheck::kPlaceholder,
                              absl::StrCat(secret->name, " may go only to ",
                                           absl::StrJoin(secret->hosts, ", "), ", over TLS"),
                              subject);
  const bool inspected =
      session.context.judge.Inspect(host, session.policy.port()) != Inspection::kNone;
  const bool is_watched = connection_.role != HostRole::kOther;
  if (!subject.ambiguity.empty() &&
      (inspected ||
       (is_watched && (session.context.plan.models.refuses_unread || subject.method == "CONNECT"))))
    return connection_.Refuse(GatewayCheck::kBadRequest, subject.ambiguity, subject);
  if (connection_.gets_secret && subject.method == "CONNECT")
    return connection_.Refuse(GatewayCheck::kBadRequest,
                              "a tunnel could carry a secret's value back", subject);
  // A switch to HTTP/2 would hide the later requests. Without the offer, the host answers this one.
  const std::string upgrade = request.LowerCaseValue("Upgrade");
  if (upgrade != "websocket" &&
      (inspected || is_watched || connection_.gets_secret || absl::StrContains(upgrade, "h2") ||
       absl::StrContains(upgrade, "http")))
    request.Remove("Upgrade");
  return std::nullopt;
}

std::optional<OwnReply> Exchange::Begin(HttpHead& request, bool has_body, bool follows_reply) {
  absl::StatusOr<RequestSubject> subject = SubjectOf(request);
  if (!subject.ok())
    return connection_.Refuse(GatewayCheck::kBadRequest, std::string(subject.status().message()));
  if (subject->host.empty()) subject->host = connection_.host;
  if (std::optional<OwnReply> refusal = Check(request, *subject)) return refusal;

  subject_ = *subject;
  follows_reply_ = follows_reply;
  // A push is judged once its refs are known.
  if (has_body && subject->method == "POST" &&
      absl::StrContains(subject->path, "/git-receive-pack")) {
    push_ = std::make_unique<PushReader>();
    return std::nullopt;
  }
  if (std::optional<OwnReply> denial = Decide(request)) return denial;
  if (!connection_.reporter) return std::nullopt;
  model_ = std::make_unique<ModelExchange>(connection_.session.context.models, connection_.reporter,
                                           connection_.role);
  const absl::Status begun = model_->Begin(request, *subject, has_body);
  return begun.ok() ? std::nullopt : std::optional(NotSent(begun));
}

std::optional<OwnReply> Exchange::Decide(HttpHead& request) {
  Session& session = connection_.session;
  const std::vector<std::string> secrets = session.secrets.Swap(request);
  uint64_t number = 0;
  const Decision decision =
      session.policy.Request(subject_.host, subject_.method.substr(0, PK_MAX_LITERAL),
                             subject_.path, secrets, push_.get(), number);
  if (decision.enforced >= PK_DENY)
    return OwnReply::Text(
        kForbidden,
        absl::StrCat("denied http ", subject_.method, " ", subject_.host, subject_.path, " ",
                     session.context.judge.rules().citations.at(decision.deciding_rule)));
  log_ = std::make_unique<RequestLog>(session.context.judge, number);
  if (connection_.redacts && follows_reply_)
    filtered_ = AskForReadableReply(request, session.context.echoes, connection_.gets_secret);
  return std::nullopt;
}

OwnReply Exchange::NotSent(const absl::Status& why) {
  log_->NoteError(absl::StrCat("not sent: ", why.message()));
  log_->NoteStatus(kForbidden);
  log_->End();
  return OwnReply::Text(
      kForbidden, absl::StrCat("denied a request to ", connection_.host, ": ", why.message()));
}

std::optional<OwnReply> Exchange::Release(HttpHead& request) {
  if (push_) return Decide(request);
  const absl::StatusOr<Json> answer = model_->EndRequest(request);
  if (!answer.ok()) return NotSent(answer.status());
  if (answer->is_null()) return std::nullopt;
  // MCP's older transport, whose address names a session, takes answers only from another stream.
  if (absl::StrContains(absl::AsciiStrToLower(request.target), "?session"))
    return NotSent(Error(TextOf((*answer)["result"]["content"][0], "text")));
  log_->NoteError("not sent: its tool call was denied");
  log_->End();
  return OwnReply{200, "application/json", answer->dump()};
}

absl::StatusOr<std::unique_ptr<ReplyFilter>> Exchange::BeginReply(HttpHead& reply, bool has_body) {
  bool model_reads = false;
  if (reply.status >= 200 || reply.status == 101) log_->NoteStatus(reply.status);
  if (reply.status >= 200 && model_) {
    ASSIGN_OR_RETURN(model_reads, model_->BeginReply(reply, has_body));
  }
  if (!model_reads && !connection_.redacts) return nullptr;
  auto filter = std::make_unique<ReplyFilter>(connection_.session.context.echoes,
                                              model_reads ? model_.get() : nullptr);
  RETURN_IF_ERROR(filter->Begin(filtered_, reply, has_body));
  return filter;
}

}  // namespace picket
