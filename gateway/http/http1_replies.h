// Relays the replies on a connection of HTTP/1, and follows them to know where each ends.
#ifndef PICKET_GATEWAY_HTTP_HTTP1_REPLIES_H_
#define PICKET_GATEWAY_HTTP_HTTP1_REPLIES_H_

#include <deque>
#include <memory>
#include <optional>

#include "gateway/http/exchange.h"
#include "gateway/model/model_socket.h"
#include "gateway/tcp/pump.h"

namespace picket {

// The bytes as one chunk of a chunked body; nothing for none.
std::string AsChunk(absl::string_view bytes);
std::string AsHttp1(const OwnReply& reply);

// Takes the bytes of a body out of a stream's input, without their chunk framing.
class BodyTaker {
 public:
  explicit BodyTaker(HttpReader& reader) : reader_(reader), left_(reader.length()) {}

  absl::StatusOr<std::string> Take(Stream& from);
  bool is_done() const { return reader_.chunked() ? reader_.done() : left_ == 0; }
  bool lasts_until_close() const { return !reader_.chunked() && !left_; }

 private:
  HttpReader& reader_;
  std::optional<uint64_t> left_;
};

// Passes on a body as it is. Returns whether it was whole.
Task<bool> RelayBody(const HttpConnection& connection, HttpReader& reader, Direction direction);

class Http1Replies {
 public:
  struct Awaited {
    std::shared_ptr<Exchange> exchange;
    int version = 11;
    bool without_body = false;
    bool tunnels = false;  // CONNECT
    bool upgrades = false;
  };

  explicit Http1Replies(const HttpConnection& connection)
      : connection_(connection), session_(connection.session), progress_(session_.context.io) {}

  Task<> Run();
  // Call it for each request, before that is sent.
  void Expect(Awaited awaited) { awaited_.push_back(std::move(awaited)); }
  size_t awaited() const { return awaited_.size(); }
  Task<> AwaitAll();
  bool has_switched() const { return switched_; }
  // Whether the connection has switched to a model's WebSocket. That is null once it has ended.
  bool reads_socket() const { return reads_socket_; }
  ModelSocket* socket() { return socket_ ? &*socket_ : nullptr; }

  // Whether replies are parsed. If they are not, the gateway cannot put a reply of its own between
  // them.
  bool follows = false;

 private:
  // Returns whether the next bytes begin a reply.
  Task<bool> RelayReply();
  // Returns whether the body was whole. If not, what was held back is dropped.
  Task<bool> FilterReply(const Awaited& awaited, HttpReader& reader, ReplyFilter& filter,
                         HttpHead head, std::string text);
  Task<> RelayWebSocket();
  // Passes on what follows the last reply, and the end of the stream.
  Task<> RelayRest();
  // These two refuse a reply: Withhold before it has begun, and CutOff afterwards.
  Task<> Withhold(absl::Status why);
  void CutOff(const absl::Status& why);

  const HttpConnection& connection_;
  Session& session_;
  std::deque<Awaited> awaited_;
  AsyncEvent progress_;
  std::optional<ModelSocket> socket_;
  bool switched_ = false;
  bool is_websocket_ = false;
  bool reads_socket_ = false;
  bool has_refused_ = false;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_HTTP_HTTP1_REPLIES_H_
