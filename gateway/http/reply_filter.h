// Rewrites one HTTP reply so that no secret's value in it reaches the workload.
#ifndef PICKET_GATEWAY_HTTP_REPLY_FILTER_H_
#define PICKET_GATEWAY_HTTP_REPLY_FILTER_H_

#include <optional>
#include <span>
#include <string>

#include "gateway/http/byte_range.h"
#include "gateway/http/http_reader.h"
#include "gateway/http/inflater.h"
#include "gateway/http/redactor.h"

namespace picket {

// What the filter of a reply must know of its request.
struct FilteredRequest {
  int version = 11;
  std::optional<ByteRange> range;
};

// Changes a request so that its reply can be read. A host that gets a secret is asked for no
// compression, since the size of a compressed echo tells of its content.
FilteredRequest AskForReadableReply(HttpHead& request, std::span<const std::string> echoes,
                                    bool gets_secret);

class ReplyFilter {
 public:
  explicit ReplyFilter(std::span<const std::string> echoes) : echoes_(echoes), body_(echoes) {}

  // `reply` has read the head `text`. Returns the head to pass on, or fails where the body that it
  // announces could not be read.
  absl::StatusOr<std::string> Begin(const FilteredRequest& request, HttpReader& reply,
                                    absl::string_view text);
  // Consumes some of `body`, which has no chunk framing. Returns what to pass on, which is empty
  // only when more is needed.
  absl::StatusOr<std::string> Next(std::string& body);
  // Returns the rest, once the whole body has been consumed.
  absl::StatusOr<std::string> Finish(const HttpFields& trailers);

  // Whether the workload can tell the body's end only by the end of the connection.
  bool needs_close() const { return needs_close_; }

 private:
  std::string Frame(std::string text);

  std::span<const std::string> echoes_;
  Redactor body_;
  std::optional<Inflater> inflater_;
  std::optional<BodySlice> slice_;  // what is left of it
  bool chunked_ = false;
  bool needs_close_ = false;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_HTTP_REPLY_FILTER_H_
