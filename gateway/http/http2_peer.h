// One side of a connection of HTTP/2, as streams of heads and bytes. It does no I/O.
#ifndef PICKET_GATEWAY_HTTP_HTTP2_PEER_H_
#define PICKET_GATEWAY_HTTP_HTTP2_PEER_H_

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gateway/http/http_reader.h"

struct nghttp2_session;

namespace picket {

struct Http2Stream {
  int32_t id = 0;
  // What the other end has sent. A request's `:authority` is its Host field.
  std::deque<HttpHead> heads;
  std::string received;
  HttpFields trailers;
  bool has_ended = false;
  std::optional<uint32_t> closed;  // with its error code

  // What waits to be sent: bytes, and then the end, with its trailers.
  std::string unsent;
  size_t unsent_start = 0;
  std::optional<HttpFields> end;
  size_t backlog() const { return unsent.size() - unsent_start; }

  HttpHead reading;
  size_t reading_bytes = 0;
};

class Http2Peer {
 public:
  static constexpr size_t kMostStreams = 100;
  enum class Role { kServer, kClient };

  explicit Http2Peer(Role role);
  Http2Peer(const Http2Peer&) = delete;
  Http2Peer& operator=(const Http2Peer&) = delete;
  ~Http2Peer();

  // Each fails on a fault that ends the connection.
  absl::Status Receive(absl::string_view bytes);
  absl::StatusOr<std::string> TakeOutput();

  // A stream stays valid until it is passed to Drop.
  std::vector<Http2Stream*> TakeNewStreams() { return std::exchange(new_streams_, {}); }
  // Returns null if the connection takes no more requests.
  Http2Stream* SendRequest(const HttpHead& request, bool has_body);
  void SendReplyHead(Http2Stream& stream, const HttpHead& reply, bool has_body);
  void Send(Http2Stream& stream, std::string bytes);
  void End(Http2Stream& stream, HttpFields trailers);
  // Returns the bytes that have come, and lets the other end send as many again.
  std::string Take(Http2Stream& stream);
  // Resets it with that code, unless it is closed.
  void Drop(Http2Stream& stream, uint32_t error_code);

  // Whether the connection has nothing more to read or to write, as after a fault.
  bool is_over() const;
  // Tells the other end to begin no more streams.
  void GoAway();
  bool is_going_away() const { return is_going_away_; }

 private:
  struct Callbacks;

  Http2Stream* Find(int32_t id);

  nghttp2_session* session_ = nullptr;
  std::map<int32_t, Http2Stream> streams_;
  std::vector<Http2Stream*> new_streams_;
  bool is_going_away_ = false;  // either end has said so
};

}  // namespace picket

#endif  // PICKET_GATEWAY_HTTP_HTTP2_PEER_H_
