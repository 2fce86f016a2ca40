// The value of a Range header. A range could cut a secret's value into pieces that no redactor
// would know, so the host is asked for a margin round it, which is dropped after redaction.
#ifndef PICKET_GATEWAY_HTTP_BYTE_RANGE_H_
#define PICKET_GATEWAY_HTTP_BYTE_RANGE_H_

#include <cstdint>
#include <optional>
#include <string>

#include "base/status.h"

namespace picket {

// The part of a reply's body that the workload asked for.
struct BodySlice {
  uint64_t skip = 0;
  uint64_t size = 0;  // 0 where the range begins past the end of the whole
  std::string content_range;
};

class ByteRange {
 public:
  // Returns nothing unless the header is a single range of bytes.
  static std::optional<ByteRange> Parse(const std::string& header, uint64_t margin);

  // Returns the Range header's value, widened by the margin.
  std::string Widened() const;
  // Returns the requested part of a reply that has this Content-Range. Fails unless the reply
  // includes the margin.
  absl::StatusOr<BodySlice> SliceOf(const std::string& content_range) const;

 private:
  std::optional<uint64_t> first_;  // without it, `last_` counts bytes from the end
  std::optional<uint64_t> last_;
  uint64_t margin_ = 0;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_HTTP_BYTE_RANGE_H_
