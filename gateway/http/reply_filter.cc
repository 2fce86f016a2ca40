#include "gateway/http/reply_filter.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"

namespace picket {

namespace {

std::string LowerCaseValue(const HttpHead& head, absl::string_view name) {
  return absl::AsciiStrToLower(absl::StrJoin(head.Values(name), ","));
}

}  // namespace

FilteredRequest AskForReadableReply(HttpHead& request, std::span<const std::string> echoes,
                                    bool gets_secret) {
  size_t longest = 0;
  for (const std::string& echo : echoes) longest = std::max(longest, echo.size());
  FilteredRequest filtered{request.version,
                           ByteRange::Parse(LowerCaseValue(request, "Range"), longest)};
  const bool compresses = !gets_secret && !filtered.range &&
                          absl::StrContains(LowerCaseValue(request, "Accept-Encoding"), "gzip");
  // A request that offers no coding stays as it is, since it may be signed.
  if (!request.Values("Accept-Encoding").empty())
    request.Set("Accept-Encoding", compresses ? "gzip" : "identity");
  for (const char* name : {"Range", "Request-Range", "TE", "Sec-WebSocket-Extensions"})
    request.Remove(name);
  if (filtered.range) request.Set("Range", filtered.range->Widened());
  return filtered;
}

absl::StatusOr<std::string> ReplyFilter::Begin(const FilteredRequest& request, HttpReader& reply,
                                               absl::string_view text) {
  HttpHead head = reply.head();
  const bool has_body = !reply.done();
  chunked_ = reply.chunked();
  const std::string transfer = LowerCaseValue(head, "Transfer-Encoding");
  if (has_body && transfer != (chunked_ ? "chunked" : ""))
    return Error("its Transfer-Encoding is not chunked alone");
  const std::string coding = LowerCaseValue(head, "Content-Encoding");
  const bool encoded = has_body && !coding.empty() && coding != "identity";
  const bool partial = head.status == 206 && (has_body || request.range);
  if (!encoded && !partial) return Redactor(echoes_).Finish(text);

  absl::string_view status_line = text.substr(0, text.find('\r'));
  for (const char* name : {"Content-Length", "Transfer-Encoding"}) head.Remove(name);
  if (partial) {
    if (!request.range || encoded) return Error("it is a part that was not asked for");
    ASSIGN_OR_RETURN(slice_, request.range->SliceOf(LowerCaseValue(head, "Content-Range")));
    chunked_ = false;
    head.Set("Content-Range", slice_->content_range);
    head.Set("Content-Length", absl::StrCat(slice_->size));
    if (slice_->size == 0) status_line = "HTTP/1.1 416 Range Not Satisfiable";
    if (!has_body) slice_.reset();
  } else {
    if (coding != "gzip" && coding != "x-gzip" && coding != "deflate")
      return Error("its Content-Encoding is neither gzip nor deflate");
    inflater_.emplace();
    head.Remove("Content-Encoding");
    chunked_ = request.version >= 11 && head.version >= 11;
    needs_close_ = !chunked_;
    head.Set(chunked_ ? "Transfer-Encoding" : "Connection", chunked_ ? "chunked" : "close");
  }
  return Redactor(echoes_).Finish(absl::StrCat(status_line, "\r\n", AsLines(head.fields)));
}

std::string ReplyFilter::Frame(std::string text) {
  if (slice_) {
    const uint64_t skipped = std::min<uint64_t>(slice_->skip, text.size());
    text = text.substr(skipped, slice_->size);
    slice_->skip -= skipped;
    slice_->size -= text.size();
  }
  if (!chunked_ || text.empty()) return text;
  return absl::StrCat(absl::Hex(text.size()), "\r\n", text, "\r\n");
}

absl::StatusOr<std::string> ReplyFilter::Next(std::string& body) {
  while (true) {
    ASSIGN_OR_RETURN(const std::string plain,
                     inflater_ ? inflater_->Next(body) : std::exchange(body, {}));
    if (plain.empty()) return "";
    if (std::string framed = Frame(body_.Add(plain)); !framed.empty()) return framed;
  }
}

absl::StatusOr<std::string> ReplyFilter::Finish(const HttpFields& trailers) {
  std::string rest = Frame(body_.Finish());
  if ((inflater_ && !inflater_->complete()) || (slice_ && slice_->size > 0))
    return Error("its body is cut short");
  if (chunked_) absl::StrAppend(&rest, "0\r\n", Redactor(echoes_).Finish(AsLines(trailers)));
  return rest;
}

}  // namespace picket
