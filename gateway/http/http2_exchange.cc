#include "gateway/http/http2_exchange.h"

#include <nghttp2/nghttp2.h>

namespace picket {

namespace {

constexpr size_t kLargestBacklog = 64 << 10;

}  // namespace

Http2Exchange::~Http2Exchange() {
  inner_peer_.Drop(inner_, reset_.value_or(NGHTTP2_INTERNAL_ERROR));
  if (outer_ != nullptr) outer_peer_.Drop(*outer_, NGHTTP2_CANCEL);
}

void Http2Exchange::Answer(const OwnReply& reply) {
  const bool has_body = request_->method != "HEAD";
  inner_peer_.SendReplyHead(inner_, reply.Head(), has_body);
  if (has_body) inner_peer_.Send(inner_, reply.body);
  inner_peer_.End(inner_, {});
  is_request_over_ = is_reply_over_ = true;
  if (outer_ != nullptr) outer_peer_.Drop(*std::exchange(outer_, nullptr), NGHTTP2_CANCEL);
}

// Only heads and bodies count as sent and received. Other frames are the gateway's own.
void Http2Exchange::SendHead(bool has_body) {
  connection_.session.CheckUpload(request_->AsRequest().size());
  outer_ = outer_peer_.SendRequest(*request_, has_body);
  if (outer_ == nullptr) reset_ = NGHTTP2_REFUSED_STREAM;
  is_request_over_ = outer_ == nullptr || !has_body;
}

void Http2Exchange::SendBody(std::string bytes) {
  if (bytes.empty() || is_request_over_) return;
  connection_.session.CheckUpload(bytes.size());
  exchange_.log().NoteSent(bytes.size());
  outer_peer_.Send(*outer_, std::move(bytes));
}

void Http2Exchange::BeginRequest() {
  HttpHead& request = request_.emplace(std::move(inner_.heads.front()));
  const bool has_body = !inner_.has_ended || !inner_.received.empty() || !inner_.trailers.empty();
  // gRPC needs this field, which in HTTP/2 can offer no coding.
  const bool takes_trailers = !request.Values("te").empty();
  if (const std::optional<OwnReply> answer = exchange_.Begin(request, has_body, true))
    return Answer(*answer);
  if (takes_trailers) request.Set("te", "trailers");
  if (!exchange_.holds_request()) return SendHead(has_body);
  if (request.LowerCaseValue("expect") != "100-continue") return;
  request.Remove("expect");
  inner_peer_.SendReplyHead(inner_, {.status = 100}, true);
}

void Http2Exchange::AdvanceRequest() {
  is_request_over_ |= outer_ != nullptr && outer_->closed;
  if (!is_request_over_ && outer_ != nullptr && outer_->backlog() > kLargestBacklog) return;
  std::string bytes = inner_peer_.Take(inner_);
  if (is_request_over_) return;
  connection_.session.Scan(bytes);
  if (exchange_.holds_request()) {
    if (exchange_.Hold(bytes) && !inner_.has_ended) return;
    if (const std::optional<OwnReply> answer = exchange_.Release(*request_)) return Answer(*answer);
    bytes = exchange_.TakeBody();
    if (inner_.has_ended) request_->Set("content-length", absl::StrCat(bytes.size()));
    SendHead(true);
  }
  SendBody(std::move(bytes));
  if (!inner_.has_ended || std::exchange(is_request_over_, true)) return;
  if (const std::string trailers = AsLines(inner_.trailers); !inner_.trailers.empty()) {
    connection_.session.Scan(trailers);
    connection_.session.CheckUpload(trailers.size());
  }
  outer_peer_.End(*outer_, inner_.trailers);
}

absl::Status Http2Exchange::BeginReply(HttpHead head) {
  const bool has_body =
      !outer_->has_ended || !outer_->received.empty() || !outer_->trailers.empty();
  const bool may_have_body =
      request_->method != "HEAD" && head.status >= 200 && head.status != 204 && head.status != 304;
  connection_.session.policy.NoteReceived(AsLines(head.fields).size());
  ASSIGN_OR_RETURN(filter_, exchange_.BeginReply(head, has_body && may_have_body));
  has_reply_head_ = head.status >= 200;
  if (has_reply_head_ && has_body && exchange_.holds_reply_head()) {
    held_reply_ = std::move(head);
    return absl::OkStatus();
  }
  // gRPC reports an error as a head that ends its stream.
  inner_peer_.SendReplyHead(inner_, head, has_body);
  is_reply_over_ = has_reply_head_ && !has_body;
  return absl::OkStatus();
}

void Http2Exchange::Deliver(std::string bytes) {
  if (held_reply_)
    inner_peer_.SendReplyHead(inner_, *std::exchange(held_reply_, std::nullopt), true);
  connection_.session.policy.NoteReceived(bytes.size());
  inner_peer_.Send(inner_, std::move(bytes));
}

absl::Status Http2Exchange::AdvanceReply() {
  for (; !has_reply_head_ && !outer_->heads.empty(); outer_->heads.pop_front())
    RETURN_IF_ERROR(BeginReply(std::move(outer_->heads.front())));
  while (has_reply_head_ && !is_reply_over_ && inner_.backlog() <= kLargestBacklog) {
    ASSIGN_OR_RETURN(std::string bytes,
                     filter_ ? filter_->Next(unfiltered_) : std::exchange(unfiltered_, {}));
    if (!bytes.empty()) {
      Deliver(std::move(bytes));
    } else if (!outer_->received.empty()) {
      exchange_.log().NoteReceived(outer_->received.size());
      unfiltered_ += outer_peer_.Take(*outer_);
    } else if (outer_->has_ended) {
      ASSIGN_OR_RETURN(bytes, filter_ ? filter_->Finish() : std::string());
      Deliver(std::move(bytes));
      inner_peer_.End(inner_, filter_ ? filter_->Redacted(outer_->trailers) : outer_->trailers);
      is_reply_over_ = true;
    } else {
      if (!std::exchange(has_reported_head_, true)) exchange_.log().ReportSoFar();
      break;
    }
  }
  if (is_reply_over_) exchange_.log().End();
  return absl::OkStatus();
}

bool Http2Exchange::Advance(bool host_has_gone) {
  if (inner_.closed) return false;
  if (!request_ && inner_.heads.empty()) return true;
  if (!request_ && outer_peer_.is_going_away()) {
    reset_ = NGHTTP2_REFUSED_STREAM;
    return false;
  }
  if (!request_) BeginRequest();
  AdvanceRequest();
  if (is_reply_over_) return true;
  if (outer_ != nullptr && !reset_) {
    if (const absl::Status read = AdvanceReply(); !read.ok()) {
      const bool has_begun = has_reply_head_ && !held_reply_;
      const OwnReply reply = connection_.Withhold(has_begun, read);
      exchange_.log().NoteError(read.message());
      if (has_begun) return false;
      Answer(reply);
    }
  }
  const bool is_cut = outer_ != nullptr ? outer_->closed || host_has_gone : host_has_gone;
  if (is_cut && !is_reply_over_ && !reset_ && inner_.backlog() == 0)
    reset_ = outer_ == nullptr ? NGHTTP2_REFUSED_STREAM
                               : outer_->closed.value_or(NGHTTP2_INTERNAL_ERROR);
  return !reset_;
}

}  // namespace picket
