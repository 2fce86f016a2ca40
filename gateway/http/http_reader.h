// Reads the head of one HTTP/1 message, and finds where its body ends.
#ifndef PICKET_GATEWAY_HTTP_HTTP_READER_H_
#define PICKET_GATEWAY_HTTP_HTTP_READER_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace picket {

inline constexpr size_t kMaxHttpHead = 64 << 10;

using HttpFields = std::vector<std::pair<std::string, std::string>>;

// Returns a line for each field, and the blank line that ends them.
std::string AsLines(const HttpFields& fields);

struct HttpHead {
  std::string method;
  std::string target;
  int status = 0;
  int version = 11;
  HttpFields fields;

  // Names are compared without case.
  std::vector<std::string> Values(absl::string_view name) const;
  // All of them, joined with commas.
  std::string LowerCaseValue(absl::string_view name) const;
  void Remove(absl::string_view name);
  void Set(absl::string_view name, std::string value);
  std::string AsRequest() const;
};

class HttpReader {
 public:
  enum class Of { kRequest, kResponse, kResponseWithoutBody };

  explicit HttpReader(Of of);
  ~HttpReader();

  // Returns the head's size, or 0 until it is all there. A request that two servers could frame
  // differently is an error.
  absl::StatusOr<size_t> ReadHead(absl::string_view bytes);
  HttpHead& head();

  // Returns the body's length, or nothing where it is chunked or lasts until the connection closes.
  std::optional<uint64_t> length() const;
  bool chunked() const;

  // Returns how many of the bytes belong to the chunked body. Offer the others again, with more.
  // With `content`, appends to it what the chunks hold.
  absl::StatusOr<size_t> ReadChunks(absl::string_view bytes, std::string* content = nullptr);
  bool done() const;
  const HttpFields& trailers() const;

 private:
  struct Parser;
  template <bool kIsRequest>
  struct BeastParser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_HTTP_HTTP_READER_H_
