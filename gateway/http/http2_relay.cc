#include "gateway/http/http2_relay.h"

#include <absl/cleanup/cleanup.h>

#include <list>

#include "gateway/http/http2_exchange.h"

namespace picket {

namespace {

class Http2Relay {
 public:
  Http2Relay(Session& session, std::string host)
      : session_(session),
        connection_(session, std::move(host)),
        inner_{session.inner, Http2Peer(Http2Peer::Role::kServer), AsyncEvent(session.context.io)},
        outer_{session.outer, Http2Peer(Http2Peer::Role::kClient), AsyncEvent(session.context.io)} {
  }

  // Each task holds a reference to the relay, since any may outlast the others.
  static Task<> Read(std::shared_ptr<Http2Relay> self, bool of_workload) {
    Side& side = of_workload ? self->inner_ : self->outer_;
    const absl::Cleanup wake = [&self, &side] {
      side.has_ended = true;
      self->WakeWriters();
    };
    do {
      if (const absl::Status read = side.peer.Receive(side.stream.Take()); !read.ok())
        throw std::runtime_error(std::string(read.message()));
      self->Advance();
    } while (!side.peer.is_over() && co_await side.stream.Fill());
    side.has_ended = true;
    self->Advance();
  }

  static Task<> Write(std::shared_ptr<Http2Relay> self, bool to_workload) {
    Side& side = to_workload ? self->inner_ : self->outer_;
    while (side.stream.socket.is_open()) {
      const absl::StatusOr<std::string> bytes = side.peer.TakeOutput();
      if (!bytes.ok()) throw std::runtime_error(std::string(bytes.status().message()));
      if (!bytes->empty()) {
        self->Advance();
        co_await Send(side, *bytes);
      } else if (self->IsDoneWriting(to_workload)) {
        if (self->inner_.has_ended && !to_workload) self->exchanges_.clear();
        co_return co_await (to_workload ? self->session_.EndDownload()
                                        : self->session_.EndUpload());
      } else {
        co_await side.has_output.Wait();
      }
    }
  }

 private:
  struct Side {
    Stream& stream;
    Http2Peer peer;
    AsyncEvent has_output;
    bool has_ended = false;
  };

  // An end that has closed may still have sent bytes which the other must get, so a failed write
  // ends nothing. The reader finds out what has become of the connection.
  static Task<> Send(Side& side, const std::string& bytes) {
    try {
      if (!side.has_ended) co_await side.stream.Write(bytes);
    } catch (const system_error&) {
      co_return;
    }
  }

  bool IsDoneWriting(bool to_workload) const {
    return inner_.has_ended || inner_.peer.is_over() ||
           (outer_.has_ended && (!to_workload || exchanges_.empty()));
  }

  void Advance() {
    if (!session_.inner.socket.is_open()) return exchanges_.clear();
    for (Http2Stream* stream : inner_.peer.TakeNewStreams())
      exchanges_.emplace_back(connection_, inner_.peer, outer_.peer, *stream);
    const bool host_has_gone = outer_.has_ended || outer_.peer.is_over();
    for (auto exchange = exchanges_.begin(); exchange != exchanges_.end();)
      exchange =
          exchange->Advance(host_has_gone) ? std::next(exchange) : exchanges_.erase(exchange);
    if (host_has_gone || outer_.peer.is_going_away()) inner_.peer.GoAway();
    WakeWriters();
  }

  void WakeWriters() {
    inner_.has_output.Notify();
    outer_.has_output.Notify();
  }

  Session& session_;
  const HttpConnection connection_;
  Side inner_;
  Side outer_;
  std::list<Http2Exchange> exchanges_;
};

}  // namespace

void RelayHttp2(Session& session, std::string host) {
  const auto relay = std::make_shared<Http2Relay>(session, std::move(host));
  for (const bool is_workload : {true, false}) {
    session.Run(Http2Relay::Write(relay, is_workload));
    session.Run(Http2Relay::Read(relay, is_workload));
  }
}

}  // namespace picket
