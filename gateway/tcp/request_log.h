// Completes the `http` record of one request, which the agent holds until its reply has ended.
#ifndef PICKET_GATEWAY_TCP_REQUEST_LOG_H_
#define PICKET_GATEWAY_TCP_REQUEST_LOG_H_

#include <optional>
#include <string>

#include "gateway/judge.h"

namespace picket {

class RequestLog {
 public:
  // `number` is from Judge::ReportRequest.
  RequestLog(Judge& judge, uint64_t number) : judge_(judge), report_{number} {}
  RequestLog(const RequestLog&) = delete;
  RequestLog& operator=(const RequestLog&) = delete;
  ~RequestLog() { End(); }

  // Each counts bytes of a body.
  void NoteSent(uint64_t bytes) { report_.bytes_sent += bytes; }
  void NoteReceived(uint64_t bytes) { report_.bytes_received += bytes; }
  void NoteStatus(int status) { report_.status = status; }
  void NoteError(absl::string_view why) { report_.error = std::string(why.substr(0, 1024)); }

  // Call it where the body may be long in coming.
  void ReportSoFar() const {
    if (report_.request != 0 && !report_.is_last) judge_.ReportReply(report_);
  }
  void End() {
    if (!std::exchange(report_.is_last, true) && report_.request != 0) judge_.ReportReply(report_);
  }

 private:
  Judge& judge_;
  ReplyReport report_;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_TCP_REQUEST_LOG_H_
