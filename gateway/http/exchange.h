// Applies the policy to one request and its reply, in either version of HTTP. It does no I/O.
#ifndef PICKET_GATEWAY_HTTP_EXCHANGE_H_
#define PICKET_GATEWAY_HTTP_EXCHANGE_H_

#include <memory>
#include <optional>
#include <string>

#include "gateway/http/http_request.h"
#include "gateway/http/reply_filter.h"
#include "gateway/model/model_exchange.h"
#include "gateway/tcp/request_log.h"
#include "gateway/tcp/session.h"

namespace picket {

// What the gateway answers in a host's place.
struct OwnReply {
  static OwnReply Text(int status, const std::string& text);
  HttpHead Head() const;

  int status = 0;
  std::string type;
  std::string body;
};

// What the exchanges on one connection share.
struct HttpConnection {
  // `known_as` is the name or address that the connection is known by.
  HttpConnection(Session& on, std::string known_as);

  // Records that a request fails one of the gateway's own checks, and returns the answer.
  OwnReply Refuse(GatewayCheck check, const std::string& why,
                  const RequestSubject& subject = {}) const;
  // Tells the user why a reply, or the rest of it, does not reach the workload. Returns the answer
  // for one that has not begun.
  OwnReply Withhold(bool has_begun, const absl::Status& why) const;
  // For traffic with a model's host that is not HTTP. Returns whether it may pass.
  bool AdmitUnread(const std::string& why) const;

  Session& session;
  const std::string host;
  const bool redacts;
  const bool gets_secret;  // the host is one of a secret's
  const HostRole role;
  const std::shared_ptr<ModelReporter> reporter;  // null unless the policy watches models
};

class Exchange {
 public:
  explicit Exchange(const HttpConnection& connection) : connection_(connection) {}

  // Judges and records the request, and changes it to the one to send. Returns the answer if it
  // must not be sent.
  std::optional<OwnReply> Begin(HttpHead& request, bool has_body, bool follows_reply);
  // If so, send nothing yet: give the body to Hold until it returns false, and then call Release.
  bool holds_request() const { return push_ ? !log_ : model_ && model_->holds_request(); }
  bool Hold(absl::string_view piece) { return push_ ? push_->Add(piece) : model_->Hold(piece); }
  // As Begin. Then send TakeBody(), and whatever of the body is still to come.
  std::optional<OwnReply> Release(HttpHead& request);
  std::string TakeBody() { return push_ ? push_->TakeBody() : model_->TakeBody(); }

  // Changes the head to the one to pass on. Returns the filter that the body must go through, or
  // null if it passes as it is. Fails if the reply must be withheld.
  absl::StatusOr<std::unique_ptr<ReplyFilter>> BeginReply(HttpHead& reply, bool has_body);
  // Whether the head should wait for the filter's first output, so that it can still be withheld.
  bool holds_reply_head() const { return model_ && model_->may_refuse_reply(); }
  bool opens_model_socket() const { return model_ && model_->opens_socket(); }

  // Call it only for a request that has been allowed.
  RequestLog& log() { return *log_; }

 private:
  std::optional<OwnReply> Check(HttpHead& request, const RequestSubject& subject) const;
  std::optional<OwnReply> Decide(HttpHead& request);
  OwnReply NotSent(const absl::Status& why);

  const HttpConnection& connection_;
  RequestSubject subject_;
  bool follows_reply_ = false;
  std::unique_ptr<PushReader> push_;
  std::unique_ptr<RequestLog> log_;
  std::unique_ptr<ModelExchange> model_;
  FilteredRequest filtered_;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_HTTP_EXCHANGE_H_
