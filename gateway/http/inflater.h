// Decodes a compressed body.
#ifndef PICKET_GATEWAY_HTTP_INFLATER_H_
#define PICKET_GATEWAY_HTTP_INFLATER_H_

#include <zlib.h>

#include <string>

#include "base/status.h"

namespace picket {

// Decodes a whole body in the content coding gzip, deflate or zstd. Fails past `most` bytes.
absl::StatusOr<std::string> DecodeBody(const std::string& coding, const std::string& body,
                                       size_t most);

class Inflater {
 public:
  static bool Reads(const std::string& coding) {
    return coding == "gzip" || coding == "x-gzip" || coding == "deflate";
  }

  Inflater();
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  // Consumes some of `input`, and returns a bounded piece of the decoded body. It is empty only
  // when more input is needed.
  absl::StatusOr<std::string> Next(std::string& input);
  // Whether the input so far ends at the end of a compressed stream.
  bool complete() const { return complete_; }

 private:
  z_stream stream_{};
  bool complete_ = true;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_HTTP_INFLATER_H_
