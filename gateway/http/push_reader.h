// Reads the refs that a push over HTTP updates, from the commands before its pack.
#ifndef PICKET_GATEWAY_HTTP_PUSH_READER_H_
#define PICKET_GATEWAY_HTTP_PUSH_READER_H_

#include <absl/strings/string_view.h>

#include <string>
#include <vector>

namespace picket {

class PushReader {
 public:
  // One record must hold them.
  static constexpr size_t kMostRefBytes = 16 << 10;

  // Returns whether it needs more of the body.
  bool Add(absl::string_view bytes);
  std::string TakeBody() { return std::move(body_); }

  const std::vector<std::string>& refs() const { return refs_; }
  // Whether `refs` has all that the push updates.
  bool is_whole() const { return is_whole_; }

 private:
  std::string body_;
  size_t position_ = 0;
  size_t ref_bytes_ = 0;
  std::vector<std::string> refs_;
  bool is_whole_ = false;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_HTTP_PUSH_READER_H_
