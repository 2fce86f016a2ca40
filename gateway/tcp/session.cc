#include "gateway/tcp/session.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

namespace picket {

Session::Session(GatewayContext& shared, const pk_ticket& ticket, bool inbound)
    : context(shared),
      policy(shared.judge, ticket, inbound),
      secrets(shared.plan.secrets),
      inner(shared.io),
      outer(shared.io),
      scans(!shared.plan.secrets.empty()) {
  context.sessions.insert(this);
}

Session::~Session() {
  context.sessions.erase(this);
  policy.Close(error);
}

void Session::Run(Task<> task) {
  asio::co_spawn(context.io, std::move(task),
                 [self = shared_from_this()](const std::exception_ptr& failure) {
                   try {
                     if (failure) std::rethrow_exception(failure);
                   } catch (const HostStoppedReading&) {
                     // What the host sent before it closed is still to be delivered.
                     self->send_failed_ = true;
                     if (self->download_ended_) self->Abort("Connection reset by peer");
                   } catch (const std::exception& cause) {
                     self->Abort(cause.what());
                   }
                 });
}

void Session::CheckUpload(uint64_t bytes) {
  if (!policy.MaySend(bytes)) throw std::runtime_error("the upload limit was reached");
}

Task<> Session::Send(absl::string_view bytes) {
  if (bytes.empty()) co_return;
  CheckUpload(bytes.size());
  try {
    co_await outer.Write(bytes);
  } catch (const system_error&) {
    throw HostStoppedReading();
  }
}

Task<> Session::Deliver(absl::string_view bytes) {
  policy.NoteReceived(bytes.size());
  co_await inner.Write(bytes);
}

void Session::Scan(absl::string_view bytes) {
  const Secret* secret = scans ? secrets.MisplacedInNext(bytes) : nullptr;
  if (secret == nullptr) return;
  scans = false;
  NetworkAction action = policy.Record();
  action.already_open = true;
  policy.ReportFailedCheck(GatewayCheck::kPlaceholderInData,
                           absl::StrCat("its data holds the stand-in for ", secret->name),
                           std::move(action));
}

Task<> Session::EndUpload() {
  co_await outer.EndOutput(false);
  upload_ended_ = true;
  if (download_ended_) co_return Close();
  // Waiting for an error is the only way to notice a workload that has gone while the host stays
  // silent.
  error_code closed;
  co_await inner.socket.async_wait(Tcp::socket::wait_error, Catching(closed));
  if (!closed && !download_ended_) Abort("");
}

Task<> Session::EndDownload() {
  if (send_failed_) co_return Abort("Connection reset by peer");
  download_ended_ = true;
  co_await inner.EndOutput(!outer.truncated);
  if (upload_ended_) Close();
}

void Session::Abort(const std::string& why) {
  if (error.empty() && (inner.socket.is_open() || outer.socket.is_open())) error = why;
  inner.Reset();
  outer.Reset();
}

void Session::Close() {
  error_code ignored;
  std::ignore = inner.socket.close(ignored);
  std::ignore = outer.socket.close(ignored);
}

bool Session::Flushed() {
  int unsent = 0;
  return !outer.socket.is_open() || send_failed_ ||
         (upload_ended_ && ioctl(outer.socket.native_handle(), SIOCOUTQ, &unsent) == 0 &&
          unsent == 0);
}

}  // namespace picket
