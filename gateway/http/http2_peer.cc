#include "gateway/http/http2_peer.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <nghttp2/nghttp2.h>

#include <algorithm>

namespace picket {

namespace {

// The connection's window bounds the bytes that wait here.
constexpr int32_t kStreamWindow = 1 << 20;
constexpr int32_t kConnectionWindow = 8 << 20;

absl::string_view TextAt(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

// Points into `fields`, whose names it lowers. No value is indexed, since the size of a compressed
// head would tell how much of a secret a workload has guessed.
std::vector<nghttp2_nv> AsPairs(HttpFields& fields) {
  std::vector<nghttp2_nv> pairs;
  for (auto& [name, value] : fields) {
    absl::AsciiStrToLower(&name);
    pairs.push_back({reinterpret_cast<uint8_t*>(name.data()),
                     reinterpret_cast<uint8_t*>(value.data()), name.size(), value.size(),
                     NGHTTP2_NV_FLAG_NO_INDEX});
  }
  return pairs;
}

void AddField(absl::string_view name, absl::string_view value, HttpHead& head) {
  if (name == ":method") head.method = std::string(value);
  if (name == ":path") head.target = std::string(value);
  if (name == ":status") std::ignore = absl::SimpleAtoi(value, &head.status);
  if (name == ":authority") name = "host";
  const bool repeats_host = name == "host" && head.Values(name) == std::vector{std::string(value)};
  if (!name.empty() && name[0] != ':' && !repeats_host) head.fields.emplace_back(name, value);
}

}  // namespace

struct Http2Peer::Callbacks {
  static Http2Peer& PeerAt(void* peer) { return *static_cast<Http2Peer*>(peer); }

  static int BeginHeaders(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* context) {
    Http2Peer& peer = PeerAt(context);
    if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST) return 0;
    // Streams that the workload has reset count here until they are dropped.
    if (peer.streams_.size() >= 4 * kMostStreams) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    Http2Stream& stream = peer.streams_[frame->hd.stream_id];
    stream.id = frame->hd.stream_id;
    peer.new_streams_.push_back(&stream);
    return 0;
  }

  static int Header(nghttp2_session* /*session*/, const nghttp2_frame* frame, const uint8_t* name,
                    size_t name_size, const uint8_t* value, size_t value_size, uint8_t /*flags*/,
                    void* context) {
    constexpr size_t kBytesPerField = 32;
    Http2Stream* stream = PeerAt(context).Find(frame->hd.stream_id);
    if (stream == nullptr) return 0;
    stream->reading_bytes += name_size + value_size + kBytesPerField;
    if (stream->reading_bytes > kMaxHttpHead) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    AddField(TextAt(name, name_size), TextAt(value, value_size), stream->reading);
    return 0;
  }

  static int Frame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* context) {
    constexpr size_t kMostHeads = 16;
    Http2Peer& peer = PeerAt(context);
    peer.is_going_away_ |= frame->hd.type == NGHTTP2_GOAWAY;
    Http2Stream* stream = peer.Find(frame->hd.stream_id);
    if (stream == nullptr || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
      return 0;
    stream->has_ended = (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    if (frame->hd.type == NGHTTP2_DATA) return 0;
    HttpHead head = std::exchange(stream->reading, {});
    stream->reading_bytes = 0;
    if (head.method == "CONNECT" && head.target.empty()) head.target = head.LowerCaseValue("host");
    if (head.method.empty() && head.status == 0) {
      stream->trailers = std::move(head.fields);
    } else {
      stream->heads.push_back(std::move(head));
    }
    return stream->heads.size() > kMostHeads ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
  }

  static int Data(nghttp2_session* session, uint8_t /*flags*/, int32_t id, const uint8_t* bytes,
                  size_t size, void* context) {
    Http2Stream* stream = PeerAt(context).Find(id);
    if (stream == nullptr) return nghttp2_session_consume(session, id, size);
    stream->received.append(reinterpret_cast<const char*>(bytes), size);
    return 0;
  }

  static int Close(nghttp2_session* /*session*/, int32_t id, uint32_t error_code, void* context) {
    if (Http2Stream* stream = PeerAt(context).Find(id)) stream->closed = error_code;
    return 0;
  }

  static ssize_t Provide(nghttp2_session* session, int32_t id, uint8_t* buffer, size_t room,
                         uint32_t* flags, nghttp2_data_source* /*source*/, void* context) {
    Http2Stream* stream = PeerAt(context).Find(id);
    if (stream == nullptr || (stream->backlog() == 0 && !stream->end)) return NGHTTP2_ERR_DEFERRED;
    const size_t size =
        stream->unsent.copy(reinterpret_cast<char*>(buffer), room, stream->unsent_start);
    stream->unsent_start += size;
    if (stream->backlog() > 0) return static_cast<ssize_t>(size);
    stream->unsent = {};
    stream->unsent_start = 0;
    if (stream->end) *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (stream->end && !stream->end->empty()) {
      *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
      const std::vector<nghttp2_nv> trailers = AsPairs(*stream->end);
      nghttp2_submit_trailer(session, id, trailers.data(), trailers.size());
    }
    return static_cast<ssize_t>(size);
  }

  static constexpr nghttp2_data_provider kProvider{{}, Provide};
};

Http2Peer::Http2Peer(Role role) {
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_option* options = nullptr;
  if (nghttp2_session_callbacks_new(&callbacks) != 0 || nghttp2_option_new(&options) != 0)
    throw std::bad_alloc();
  nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, Callbacks::BeginHeaders);
  nghttp2_session_callbacks_set_on_header_callback(callbacks, Callbacks::Header);
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, Callbacks::Frame);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Callbacks::Data);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Callbacks::Close);
  nghttp2_option_set_no_auto_window_update(options, 1);
  nghttp2_option_set_no_closed_streams(options, 1);
  nghttp2_option_set_max_send_header_block_length(options, 2 * kMaxHttpHead);
  const int made =
      (role == Role::kServer ? nghttp2_session_server_new2 : nghttp2_session_client_new2)(
          &session_, callbacks, this, options);
  nghttp2_session_callbacks_del(callbacks);
  nghttp2_option_del(options);
  if (made != 0) throw std::bad_alloc();
  const std::array<nghttp2_settings_entry, 3> settings = {
      {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMostStreams},
       {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kStreamWindow},
       {NGHTTP2_SETTINGS_ENABLE_PUSH, 0}}};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, settings.data(),
                          role == Role::kClient ? settings.size() : settings.size() - 1);
  nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, kConnectionWindow);
}

Http2Peer::~Http2Peer() { nghttp2_session_del(session_); }

Http2Stream* Http2Peer::Find(int32_t id) {
  const auto found = streams_.find(id);
  return found == streams_.end() ? nullptr : &found->second;
}

absl::Status Http2Peer::Receive(absl::string_view bytes) {
  const ssize_t used = nghttp2_session_mem_recv(
      session_, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  return used >= 0 ? absl::OkStatus() : Error("HTTP/2: ", nghttp2_strerror(static_cast<int>(used)));
}

absl::StatusOr<std::string> Http2Peer::TakeOutput() {
  constexpr size_t kEnough = 128 << 10;
  std::string output;
  for (ssize_t size = 1; size > 0 && output.size() < kEnough;) {
    const uint8_t* bytes = nullptr;
    size = nghttp2_session_mem_send(session_, &bytes);
    if (size < 0) return Error("HTTP/2: ", nghttp2_strerror(static_cast<int>(size)));
    output.append(reinterpret_cast<const char*>(bytes), size);
  }
  return output;
}

Http2Stream* Http2Peer::SendRequest(const HttpHead& request, bool has_body) {
  HttpHead rest = request;
  rest.Remove("host");
  HttpFields fields = {{":method", request.method},
                       {":scheme", "https"},
                       {":authority", request.Values("host").at(0)},
                       {":path", request.target}};
  fields.insert(fields.end(), rest.fields.begin(), rest.fields.end());
  const std::vector<nghttp2_nv> pairs = AsPairs(fields);
  const int32_t id =
      is_going_away_ ? -1
                     : nghttp2_submit_request(session_, nullptr, pairs.data(), pairs.size(),
                                              has_body ? &Callbacks::kProvider : nullptr, nullptr);
  if (id < 0) return nullptr;
  streams_[id].id = id;
  return &streams_[id];
}

void Http2Peer::SendReplyHead(Http2Stream& stream, const HttpHead& reply, bool has_body) {
  HttpFields fields = {{":status", absl::StrCat(reply.status)}};
  fields.insert(fields.end(), reply.fields.begin(), reply.fields.end());
  const std::vector<nghttp2_nv> pairs = AsPairs(fields);
  if (reply.status < 200) {
    nghttp2_submit_headers(session_, NGHTTP2_FLAG_NONE, stream.id, nullptr, pairs.data(),
                           pairs.size(), nullptr);
  } else {
    nghttp2_submit_response(session_, stream.id, pairs.data(), pairs.size(),
                            has_body ? &Callbacks::kProvider : nullptr);
  }
}

void Http2Peer::Send(Http2Stream& stream, std::string bytes) {
  if (bytes.empty()) return;
  stream.unsent.erase(0, std::exchange(stream.unsent_start, 0));
  if (stream.unsent.empty())
    stream.unsent = std::move(bytes);
  else
    stream.unsent += bytes;
  nghttp2_session_resume_data(session_, stream.id);
}

void Http2Peer::End(Http2Stream& stream, HttpFields trailers) {
  stream.end = std::move(trailers);
  nghttp2_session_resume_data(session_, stream.id);
}

std::string Http2Peer::Take(Http2Stream& stream) {
  if (!stream.received.empty())
    nghttp2_session_consume(session_, stream.id, stream.received.size());
  return std::exchange(stream.received, {});
}

void Http2Peer::Drop(Http2Stream& stream, uint32_t error_code) {
  Take(stream);
  if (!stream.closed) nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, stream.id, error_code);
  std::erase(new_streams_, &stream);
  streams_.erase(stream.id);
}

bool Http2Peer::is_over() const {
  return nghttp2_session_want_read(session_) == 0 && nghttp2_session_want_write(session_) == 0;
}

void Http2Peer::GoAway() {
  if (std::exchange(is_going_away_, true)) return;
  nghttp2_submit_goaway(session_, NGHTTP2_FLAG_NONE,
                        nghttp2_session_get_last_proc_stream_id(session_), NGHTTP2_NO_ERROR,
                        nullptr, 0);
}

}  // namespace picket
