// Cuts the body of a model's reply into events, and writes events back in the same form.
#ifndef PICKET_GATEWAY_MODEL_EVENT_FRAMER_H_
#define PICKET_GATEWAY_MODEL_EVENT_FRAMER_H_

#include <optional>
#include <string>

#include "gateway/model/reply_format.h"

namespace picket {

inline constexpr size_t kLargestApiEvent = 32 << 20;

// The first byte tells the form, since not every server sends a Content-Type: server-sent events, a
// JSON list that grows an item at a time, or one JSON object.
class EventFramer {
 public:
  void Add(absl::string_view bytes);
  // Returns the next event, if it is all there. After a failure, its bytes are still in the rest.
  absl::StatusOr<std::optional<ApiEvent>> Next(bool at_end);
  bool is_whole() const { return form_ == Form::kWhole; }
  bool is_event_stream() const { return form_ == Form::kEvents; }

  std::string Write(const ApiEvent& event) const;
  // Returns the bytes of no event so far, and forgets them.
  std::string TakeRest();

 private:
  enum class Form { kUndecided, kEvents, kList, kWhole };

  absl::string_view rest() const { return absl::string_view(buffer_).substr(start_); }
  // Each returns the size of the next event, or 0 until it is all there.
  size_t FindEventEnd();
  size_t FindItemEnd();
  absl::StatusOr<Json> Parse(absl::string_view raw);

  Form form_ = Form::kUndecided;
  std::string buffer_;
  size_t start_ = 0;
  size_t scanned_ = 0;  // of the rest
  bool is_line_start_ = true;
  bool follows_return_ = false;
  int depth_ = 0;
  bool is_in_string_ = false;
  bool is_escaped_ = false;
  std::string before_item_;  // the bracket or comma before the list's last item
};

}  // namespace picket

#endif  // PICKET_GATEWAY_MODEL_EVENT_FRAMER_H_
