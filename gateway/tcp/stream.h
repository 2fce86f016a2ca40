// One side of a connection, in plain TCP or intercepted TLS. While idle and plain it holds no
// buffer.
#ifndef PICKET_GATEWAY_TCP_STREAM_H_
#define PICKET_GATEWAY_TCP_STREAM_H_

#include <optional>

#include "absl/strings/string_view.h"
#include "gateway/io.h"

namespace picket {

class Stream {
 public:
  explicit Stream(asio::io_context& io) : socket(io) {}

  // Takes over a connected socket.
  void Adopt(Tcp::socket connected);

  // Reads more bytes into `input`. Returns false at the end of the stream.
  Task<bool> Fill();
  // Removes the first bytes of `input`.
  std::string Take(size_t size = std::string::npos);
  Task<> Write(absl::string_view bytes);

  // Ends this direction. Only an `orderly` end is announced in TLS, so a cut stream stays one.
  Task<> EndOutput(bool orderly);
  void Reset();

  Tcp::socket socket;
  std::optional<asio::ssl::stream<Tcp::socket&>> tls;
  std::string input;
  bool truncated = false;  // its TLS ended unannounced

 private:
  bool ended_ = false;
  bool output_cut_ = false;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_TCP_STREAM_H_
