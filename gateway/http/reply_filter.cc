#include "gateway/http/reply_filter.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "gateway/model/model_exchange.h"

namespace picket {

FilteredRequest AskForReadableReply(HttpHead& request, std::span<const std::string> echoes,
                                    bool gets_secret) {
  size_t longest = 0;
  for (const std::string& echo : echoes) longest = std::max(longest, echo.size());
  FilteredRequest filtered{request.version,
                           ByteRange::Parse(request.LowerCaseValue("Range"), longest)};
  const bool compresses = !gets_secret && !filtered.range &&
                          absl::StrContains(request.LowerCaseValue("Accept-Encoding"), "gzip");
  // A request that offers no coding stays as it is, since it may be signed.
  if (!request.Values("Accept-Encoding").empty())
    request.Set("Accept-Encoding", compresses ? "gzip" : "identity");
  for (const char* name : {"Range", "Request-Range", "TE", "Sec-WebSocket-Extensions"})
    request.Remove(name);
  if (!request.Values("grpc-accept-encoding").empty())
    request.Set("grpc-accept-encoding", "identity");
  if (filtered.range) request.Set("Range", filtered.range->Widened());
  return filtered;
}

absl::Status ReplyFilter::Begin(const FilteredRequest& request, HttpHead& reply, bool has_body) {
  if (const std::string coding = reply.LowerCaseValue("grpc-encoding");
      !echoes_.empty() && !coding.empty() && coding != "identity")
    return Error("its gRPC messages are compressed");
  const std::string coding = reply.LowerCaseValue("Content-Encoding");
  const bool encoded = has_body && !coding.empty() && coding != "identity";
  const bool partial = reply.status == 206 && (has_body || request.range);
  changes_length_ = encoded || partial || model_ != nullptr;
  if (changes_length_) {
    for (const char* name : {"Content-Length", "Transfer-Encoding"}) reply.Remove(name);
  }
  if (partial) {
    if (!request.range || encoded) return Error("it is a part that was not asked for");
    ASSIGN_OR_RETURN(slice_, request.range->SliceOf(reply.LowerCaseValue("Content-Range")));
    reply.Set("Content-Range", slice_->content_range);
    reply.Set("Content-Length", absl::StrCat(slice_->size));
    if (slice_->size == 0) reply.status = 416;
    if (!has_body) slice_.reset();
  } else if (encoded) {
    if (!Inflater::Reads(coding)) return Error("its Content-Encoding is neither gzip nor deflate");
    inflater_.emplace();
    reply.Remove("Content-Encoding");
  }
  reply.fields = Redacted(std::move(reply.fields));
  return absl::OkStatus();
}

HttpFields ReplyFilter::Redacted(HttpFields fields) const {
  for (auto& [name, value] : fields) {
    name = Redactor(echoes_).Finish(name);
    value = Redactor(echoes_).Finish(value);
  }
  return fields;
}

absl::StatusOr<std::string> ReplyFilter::Pass(std::string text) {
  if (slice_) {
    const uint64_t skipped = std::min<uint64_t>(slice_->skip, text.size());
    text = text.substr(skipped, slice_->size);
    slice_->skip -= skipped;
    slice_->size -= text.size();
  }
  return model_ != nullptr ? model_->ReadReply(text) : std::move(text);
}

absl::StatusOr<std::string> ReplyFilter::Next(std::string& body) {
  while (true) {
    ASSIGN_OR_RETURN(const std::string plain,
                     inflater_ ? inflater_->Next(body) : std::exchange(body, {}));
    if (plain.empty()) return "";
    ASSIGN_OR_RETURN(std::string passed, Pass(body_.Add(plain)));
    if (!passed.empty()) return passed;
  }
}

absl::StatusOr<std::string> ReplyFilter::Finish() {
  ASSIGN_OR_RETURN(std::string rest, Pass(body_.Finish()));
  if ((inflater_ && !inflater_->complete()) || (slice_ && slice_->size > 0))
    return Error("its body is cut short");
  if (model_ == nullptr) return rest;
  ASSIGN_OR_RETURN(const std::string last, model_->EndReply());
  return rest + last;
}

}  // namespace picket
