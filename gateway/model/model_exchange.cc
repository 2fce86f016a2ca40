#include "gateway/model/model_exchange.h"

#include <absl/strings/match.h>

#include "base/bounded_json.h"
#include "base/text.h"
#include "gateway/http/inflater.h"

namespace picket {

namespace {

void AskForGzipAtMost(HttpHead& request) {
  if (request.Values("Accept-Encoding").empty()) return;
  const bool takes_gzip = absl::StrContains(request.LowerCaseValue("Accept-Encoding"), "gzip");
  request.Set("Accept-Encoding", takes_gzip ? "gzip" : "identity");
}

}  // namespace

absl::Status ModelExchange::Unread(absl::string_view what, const absl::Status& why) {
  if (absl::IsResourceExhausted(why)) return why;
  const ModelSettings& settings = state_.settings;
  const bool is_refused =
      role_ == HostRole::kModel ? settings.refuses_unread : settings.judges_calls;
  const std::string text =
      absl::StrCat("Picket cannot read ", what, " ", description_, ": ", why.message());
  reporter_->ReportUnread(text, is_refused);
  passes_unread_ = true;
  return is_refused ? absl::PermissionDeniedError(text) : absl::OkStatus();
}

absl::Status ModelExchange::Begin(HttpHead& request, const RequestSubject& subject, bool has_body) {
  constexpr size_t kLongestPath = 200;
  description_ = Printable(absl::StrCat(subject.method, " ", subject.path).substr(0, kLongestPath));
  const std::string type = request.LowerCaseValue("Content-Type");
  if (role_ == HostRole::kModel) endpoint_ = ModelEndpoint::Of(subject.method, subject.path);
  if (role_ == HostRole::kModel && state_.is_past_limit()) return TokenLimitError();
  if (role_ != HostRole::kOther && !request.Values("Upgrade").empty()) {
    opens_socket_ = role_ == HostRole::kModel && subject.path.ends_with("/responses");
    if (!opens_socket_)
      return Unread("the request", Error("it opens a WebSocket of no API that it knows"));
    request.Remove("Sec-WebSocket-Extensions");
    return absl::OkStatus();
  }
  if (endpoint_.type == ModelEndpoint::Type::kUnread ||
      (role_ == HostRole::kModel && type.starts_with("application/grpc")))
    return Unread("the request", Error("it is of no API that it knows"));
  if (endpoint_.type == ModelEndpoint::Type::kFetch) {
    turn_.emplace(state_, reporter_, endpoint_.api).NoteFetched();
    AskForGzipAtMost(request);
  }
  expects_json_ = endpoint_.type == ModelEndpoint::Type::kTurn ||
                  (role_ != HostRole::kOther && type.starts_with("application/json"));
  // A server may take JSON under any type, but a stream of another kind may never end.
  const bool may_be_json =
      role_ == HostRole::kOther
          ? type.starts_with("application/json")
          : !MatchesAny(type, {"application/grpc*", "application/connect*", "multipart/*",
                               "application/octet-stream*", "application/x-git-*"});
  holds_request_ = subject.method == "POST" && (expects_json_ || (has_body && may_be_json));
  return absl::OkStatus();
}

bool ModelExchange::Hold(absl::string_view piece) {
  body_.append(piece.data(), piece.size());
  held_.Update(memory_.Take(piece.size()));
  return held_.ok();
}

std::string ModelExchange::TakeBody() {
  memory_.Release();
  return std::exchange(body_, {});
}

absl::StatusOr<Json> ModelExchange::EndRequest(HttpHead& request) {
  holds_request_ = false;
  absl::StatusOr<Json> answer = ReadRequest(request);
  if (!answer.ok()) {
    RETURN_IF_ERROR(Unread("the request", answer.status()));
    answer = Json();
    // Its reply may still be readable.
    passes_unread_ = false;
    if (endpoint_.type == ModelEndpoint::Type::kTurn) {
      Json none;
      turn_.emplace(state_, reporter_, endpoint_.api).ReadRequest(body_, none);
    }
  }
  if (turn_ || mcp_call_) AskForGzipAtMost(request);
  return answer;
}

absl::StatusOr<Json> ModelExchange::ReadRequest(HttpHead& request) {
  using Type = ModelEndpoint::Type;
  const std::string coding = request.LowerCaseValue("Content-Encoding");
  const bool is_encoded = !coding.empty() && coding != "identity";
  absl::StatusOr<std::string> decoded = held_.ok() ? absl::StatusOr<std::string>("") : held_;
  if (decoded.ok() && is_encoded) decoded = DecodeBody(coding, body_, MemoryShare::kMostOfOne);
  const absl::string_view text = decoded.ok() && is_encoded ? *decoded : body_;
  absl::StatusOr<Json> parsed = decoded.ok() ? ParseBoundedJson(text) : decoded.status();
  if (!parsed.ok()) {
    const bool matters = (expects_json_ && (!text.empty() || endpoint_.type == Type::kTurn)) ||
                         absl::StrContains(text, "tools/call");
    return matters ? parsed : Json();
  }
  is_rpc_ = parsed->contains("jsonrpc");
  if (McpCall::IsIn(*parsed)) return mcp_call_.emplace(state_, reporter_).Judge(*parsed);
  const bool names_model = role_ == HostRole::kModel && endpoint_.type == Type::kOther &&
                           FieldOf(*parsed, "model").is_string();
  if (endpoint_.type != Type::kTurn && !names_model) return Json();
  turn_.emplace(state_, reporter_, endpoint_.api);
  if (!endpoint_.model.empty()) turn_->NoteModel(endpoint_.model);
  if (turn_->ReadRequest(text, *parsed)) {
    body_ = parsed->dump();
    request.Remove("Content-Encoding");
  }
  return Json();
}

absl::StatusOr<bool> ModelExchange::BeginReply(const HttpHead& reply, bool has_body) {
  const std::string coding = reply.LowerCaseValue("Content-Encoding");
  const bool is_decodable = coding.empty() || coding == "identity" || Inflater::Reads(coding);
  if (mcp_call_) {
    mcp_call_->NoteStatus(reply.status);
    return has_body && is_decodable && reply.status != 206;
  }
  // An MCP server streams events too, in answer to JSON-RPC or to a GET.
  const bool is_stream =
      MatchesAny(reply.LowerCaseValue("Content-Type"),
                 {"text/event-stream*", "*ndjson*", "*jsonl*", "*.eventstream*"});
  if (!turn_ && role_ == HostRole::kModel && is_stream && !passes_unread_ && !is_rpc_ && has_body &&
      description_.starts_with("POST "))
    turn_.emplace(state_, reporter_, ModelApi::kUnknown);
  if (!turn_) return false;
  turn_->NoteStatus(reply.status);
  if (reply.status / 100 == 2 && has_body && is_decodable && reply.status != 206) return true;
  if (reply.status / 100 == 2 && has_body)
    RETURN_IF_ERROR(Unread("the reply to",
                           Error("it is a part, or compressed in a way that it does not know")));
  turn_.reset();
  return false;
}

absl::Status ModelExchange::ReadEvents(bool at_end, std::string& output) {
  constexpr size_t kMostSilentEvents = 32;
  while (true) {
    ASSIGN_OR_RETURN(std::optional<ApiEvent> event, framer_.Next(at_end));
    if (!event) return at_end ? turn_->CheckEnd() : absl::OkStatus();
    const std::string raw = event->raw;
    ApiEvents events;
    const absl::Status read = framer_.is_whole()
                                  ? turn_->ReadWhole(events.emplace_back(*std::move(event)))
                                  : turn_->ReadEvent(*std::move(event), events);
    if (!read.ok()) {
      output += raw;
      return read;
    }
    for (const ApiEvent& each : events) output += framer_.Write(each);
    // While a long call is held, the client must not take the connection for dead.
    silent_events_ = events.empty() ? silent_events_ + 1 : 0;
    if (silent_events_ % kMostSilentEvents == kMostSilentEvents - 1 && framer_.is_event_stream())
      output += ":\n\n";
  }
}

absl::StatusOr<std::string> ModelExchange::Read(absl::string_view bytes, bool at_end) {
  if (mcp_call_) mcp_call_->NoteReplyBytes(bytes);
  if (mcp_call_ && at_end) mcp_call_->End();
  if (!turn_) return std::string(bytes);
  turn_->NoteReplyBytes(bytes);
  std::string output;
  framer_.Add(bytes);
  absl::Status read = passes_unread_ ? absl::OkStatus() : memory_.Take(bytes.size());
  if (read.ok() && !passes_unread_) read = ReadEvents(at_end, output);
  if (!read.ok()) read = Unread("the reply to", read);
  if (at_end || !read.ok()) turn_->End();
  RETURN_IF_ERROR(read);
  return passes_unread_ ? output + framer_.TakeRest() : output;
}

}  // namespace picket
