// Rewrites one HTTP reply so that no secret's value, and no denied tool call, reaches the workload.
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

class ModelExchange;

// What the filter of a reply must know of its request.
struct FilteredRequest {
  int version = 11;
  std::optional<ByteRange> range;
};

// Changes a request so that its reply can be read. A host that gets a secret is asked for no
// compression, since the size of a compressed echo tells of its content.
FilteredRequest AskForReadableReply(HttpHead& request, std::span<const std::string> echoes,
                                    bool gets_secret);

// It knows nothing of how a version of HTTP frames a body.
class ReplyFilter {
 public:
  // `model`, if given, reads the body after it has been decoded and redacted.
  ReplyFilter(std::span<const std::string> echoes, ModelExchange* model)
      : echoes_(echoes), body_(echoes), model_(model) {}

  // Changes the head to the one to pass on, or fails where the body that it announces could not be
  // read. Without a Content-Length afterwards, a changed body's length is not known.
  absl::Status Begin(const FilteredRequest& request, HttpHead& reply, bool has_body);
  bool changes_length() const { return changes_length_; }
  // Consumes some of `body`. Returns what to pass on, which is empty only when more is needed.
  absl::StatusOr<std::string> Next(std::string& body);
  // Returns the rest, once the whole body has been consumed.
  absl::StatusOr<std::string> Finish();
  HttpFields Redacted(HttpFields fields) const;

 private:
  absl::StatusOr<std::string> Pass(std::string text);

  std::span<const std::string> echoes_;
  Redactor body_;
  ModelExchange* model_;
  std::optional<Inflater> inflater_;
  std::optional<BodySlice> slice_;  // what is left of it
  bool changes_length_ = false;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_HTTP_REPLY_FILTER_H_
