// Joins a stream from the workload to one towards the host.
#ifndef PICKET_GATEWAY_HTTP_HTTP2_EXCHANGE_H_
#define PICKET_GATEWAY_HTTP_HTTP2_EXCHANGE_H_

#include <memory>
#include <optional>
#include <string>

#include "gateway/http/exchange.h"
#include "gateway/http/http2_peer.h"

namespace picket {

class Http2Exchange {
 public:
  Http2Exchange(const HttpConnection& connection, Http2Peer& inner, Http2Peer& outer,
                Http2Stream& stream)
      : connection_(connection),
        inner_peer_(inner),
        outer_peer_(outer),
        inner_(stream),
        exchange_(connection) {}
  Http2Exchange(const Http2Exchange&) = delete;
  Http2Exchange& operator=(const Http2Exchange&) = delete;
  // Resets whichever of the two is still open.
  ~Http2Exchange();

  // Moves on as far as the other sides' backlogs allow. Returns false once it is over. Throws where
  // the policy forbids the connection to send.
  bool Advance(bool host_has_gone);

 private:
  void BeginRequest();
  void AdvanceRequest();
  void SendHead(bool has_body);
  void SendBody(std::string bytes);
  absl::Status AdvanceReply();
  absl::Status BeginReply(HttpHead head);
  void Deliver(std::string bytes);
  void Answer(const OwnReply& reply);

  const HttpConnection& connection_;
  Http2Peer& inner_peer_;
  Http2Peer& outer_peer_;
  Http2Stream& inner_;
  Http2Stream* outer_ = nullptr;
  Exchange exchange_;
  std::optional<HttpHead> request_;
  std::optional<HttpHead> held_reply_;
  std::unique_ptr<ReplyFilter> filter_;
  std::string unfiltered_;
  bool is_request_over_ = false;
  bool has_reply_head_ = false;  // from the host
  bool is_reply_over_ = false;
  bool has_reported_head_ = false;
  std::optional<uint32_t> reset_;  // for the workload's stream, once its backlog has gone
};

}  // namespace picket

#endif  // PICKET_GATEWAY_HTTP_HTTP2_EXCHANGE_H_
