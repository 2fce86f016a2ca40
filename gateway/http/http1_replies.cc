#include "gateway/http/http1_replies.h"

#include <absl/cleanup/cleanup.h>

#include <boost/beast/http/status.hpp>

#include "gateway/http/websocket_redactor.h"

namespace picket {

namespace {

std::string StatusLine(int status) {
  const auto reason =
      boost::beast::http::obsolete_reason(boost::beast::http::int_to_status(status));
  return absl::StrCat("HTTP/1.1 ", status, " ", std::string(reason), "\r\n");
}

}  // namespace

std::string AsChunk(absl::string_view bytes) {
  return bytes.empty() ? "" : absl::StrCat(absl::Hex(bytes.size()), "\r\n", bytes, "\r\n");
}

std::string AsHttp1(const OwnReply& reply) {
  HttpHead head = reply.Head();
  head.Set("Connection", "close");
  return absl::StrCat(StatusLine(reply.status), AsLines(head.fields), reply.body);
}

absl::StatusOr<std::string> BodyTaker::Take(Stream& from) {
  std::string body;
  if (reader_.chunked()) {
    ASSIGN_OR_RETURN(const size_t size, reader_.ReadChunks(from.input, &body));
    from.Take(size);
  } else {
    body = from.Take(left_.value_or(std::string::npos));
    if (left_) *left_ -= body.size();
  }
  return body;
}

Task<bool> RelayBody(const HttpConnection& connection, HttpReader& reader, Direction direction) {
  Session& session = connection.session;
  if (!reader.chunked())
    co_return co_await Pump(session, direction,
                            reader.length().value_or(std::numeric_limits<uint64_t>::max()));
  const bool upload = direction == Direction::kUpload;
  Stream& from = upload ? session.inner : session.outer;
  while (!reader.done()) {
    const absl::StatusOr<size_t> size = reader.ReadChunks(from.input);
    if (!size.ok() && upload) {
      connection.Refuse(GatewayCheck::kBadRequest,
                        absl::StrCat("its body is refused: ", size.status().message()));
      throw std::runtime_error("a malformed body");
    }
    if (!size.ok()) co_return false;
    if (*size > 0) {
      co_await Pump(session, direction, *size);
    } else if (!co_await from.Fill()) {
      if (upload) from.Take();
      co_return false;
    }
  }
  co_return true;
}

Task<> Http1Replies::AwaitAll() {
  while (follows && !awaited_.empty()) co_await progress_.Wait();
}

void Http1Replies::CutOff(const absl::Status& why) {
  has_refused_ = true;
  connection_.Withhold(true, why);
  session_.Abort(std::string(why.message()));
}

Task<> Http1Replies::Withhold(absl::Status why) {
  has_refused_ = true;
  session_.error = std::string(why.message());
  const std::string reply = AsHttp1(connection_.Withhold(false, why));
  co_await session_.Deliver(reply);
}

Task<bool> Http1Replies::FilterReply(const Awaited& awaited, HttpReader& reader,
                                     ReplyFilter& filter, HttpHead head, std::string text) {
  bool chunked = reader.chunked();
  bool needs_close = false;
  if (filter.changes_length()) {
    const bool has_length = !head.Values("Content-Length").empty();
    chunked = !has_length && awaited.version >= 11 && head.version >= 11;
    needs_close = !has_length && !chunked;
    if (!has_length)
      head.Set(chunked ? "Transfer-Encoding" : "Connection", chunked ? "chunked" : "close");
    text = StatusLine(head.status) + AsLines(head.fields);
  } else {
    text = Redactor(session_.context.echoes).Finish(text);
  }
  const auto deliver = [&](const std::string& bytes) {
    return std::exchange(text, {}) + (chunked ? AsChunk(bytes) : bytes);
  };

  BodyTaker taker(reader);
  absl::StatusOr<std::string> output;
  for (bool has_waited = false;; has_waited = true) {
    absl::StatusOr<std::string> body = taker.Take(session_.outer);
    if (!body.ok()) {
      output = body.status();
      break;
    }
    awaited.exchange->log().NoteReceived(body->size());
    while ((output = filter.Next(*body)).ok() && !output->empty()) {
      const std::string bytes = deliver(*output);
      co_await session_.Deliver(bytes);
    }
    if (!output.ok() || taker.is_done()) break;
    if (!awaited.exchange->holds_reply_head()) {
      const std::string bytes = deliver("");
      co_await session_.Deliver(bytes);
    }
    if (!has_waited) awaited.exchange->log().ReportSoFar();
    if (co_await session_.outer.Fill()) continue;
    if (!taker.lasts_until_close()) co_return false;
    break;
  }
  if (output.ok()) output = filter.Finish();
  if (!output.ok()) {
    if (text.empty())
      CutOff(output.status());
    else
      co_await Withhold(output.status());
    co_return false;
  }
  std::string last = deliver(*output);
  if (chunked) absl::StrAppend(&last, "0\r\n", AsLines(filter.Redacted(reader.trailers())));
  if (head.status >= 200) awaited.exchange->log().End();
  co_await session_.Deliver(last);
  co_return !needs_close;
}

Task<> Http1Replies::RelayWebSocket() {
  WebSocketRedactor frames(session_.context.echoes);
  do {
    absl::StatusOr<std::string> output = session_.outer.Take();
    if (connection_.redacts) output = frames.Add(*output);
    if (output.ok() && socket_) output = socket_->FromServer(*output);
    if (!output.ok()) co_return CutOff(output.status());
    co_await session_.Deliver(*output);
  } while (co_await session_.outer.Fill());
}

Task<> Http1Replies::RelayRest() {
  has_refused_ |= !has_refused_ && !switched_ && !session_.outer.input.empty() &&
                  !connection_.AdmitUnread("the host's reply is not HTTP");
  // After a switch to another protocol, bytes pass unread, as on a connection that began with it. A
  // secret's host never gets this far.
  const bool reads =
      socket_ || (connection_.redacts && (!switched_ || is_websocket_ || connection_.gets_secret));
  if (!reads && !has_refused_) co_return co_await PumpToEnd(session_, Direction::kDownload);
  if (switched_ && !has_refused_) co_await RelayWebSocket();
  socket_.reset();
  if (session_.inner.socket.is_open()) co_await session_.EndDownload();
}

Task<bool> Http1Replies::RelayReply() {
  Stream& outer = session_.outer;
  if ((outer.input.empty() && !co_await outer.Fill()) || awaited_.empty()) co_return false;
  const Awaited awaited = awaited_.front();
  HttpReader reader(awaited.without_body ? HttpReader::Of::kResponseWithoutBody
                                         : HttpReader::Of::kResponse);
  absl::StatusOr<size_t> size;
  while ((size = reader.ReadHead(outer.input)).value_or(1) == 0) {
    if (!co_await outer.Fill()) co_return false;
  }
  if (!size.ok() && !connection_.redacts) co_return false;
  HttpHead head = reader.head();
  const bool has_body = !reader.done();
  absl::StatusOr<std::unique_ptr<ReplyFilter>> filter =
      size.ok() ? awaited.exchange->BeginReply(head, has_body) : size.status();
  if (filter.ok() && *filter && has_body &&
      reader.head().LowerCaseValue("Transfer-Encoding") != (reader.chunked() ? "chunked" : ""))
    filter = Error("its Transfer-Encoding is not chunked alone");
  if (!filter.ok()) {
    co_await Withhold(filter.status());
    co_return false;
  }

  const int status = reader.head().status;
  switched_ = (awaited.upgrades && status == 101) || (awaited.tunnels && status / 100 == 2);
  is_websocket_ = status == 101 && head.LowerCaseValue("Upgrade") == "websocket";
  reads_socket_ = switched_ && awaited.exchange->opens_model_socket();
  if (reads_socket_) socket_.emplace(session_.context.models, connection_.reporter);
  bool is_whole = true;
  if (*filter && !switched_) {
    is_whole = co_await FilterReply(awaited, reader, **filter, std::move(head), outer.Take(*size));
  } else {
    const std::string text = Redactor(session_.context.echoes).Finish(outer.Take(*size));
    co_await session_.Deliver(text);
    RequestLog& log = awaited.exchange->log();
    if (reader.length().value_or(UINT64_MAX) > outer.input.size()) log.ReportSoFar();
    const absl::Cleanup count = [&log, &policy = session_.policy,
                                 before = session_.policy.received()] {
      log.NoteReceived(policy.received() - before);
    };
    if (!switched_) is_whole = co_await RelayBody(connection_, reader, Direction::kDownload);
  }
  if (!is_whole || switched_ || status == 101) co_return false;
  if (status / 100 == 1) co_return true;
  awaited.exchange->log().End();
  awaited_.pop_front();
  progress_.Notify();
  co_return true;
}

Task<> Http1Replies::Run() {
  try {
    const absl::Cleanup wake_requests = [this] {
      for (const Awaited& awaited : std::exchange(awaited_, {})) awaited.exchange->log().End();
      progress_.Notify();
    };
    while (co_await RelayReply()) {
    }
  } catch (const system_error&) {
    // A denial closes the outer side, and then writes its own reply to the inner side.
    if (std::exchange(follows, false)) throw;
    co_return;
  }
  if (std::exchange(follows, false)) co_await RelayRest();
}

}  // namespace picket
