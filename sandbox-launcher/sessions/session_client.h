// The owner's connection to a running sandbox. It needs no privileges.
#ifndef PICKET_SANDBOX_LAUNCHER_SESSIONS_SESSION_CLIENT_H_
#define PICKET_SANDBOX_LAUNCHER_SESSIONS_SESSION_CLIENT_H_

#include <span>
#include <string>
#include <utility>

#include "audit/trail/run_result.h"
#include "base/channel.h"
#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/sessions/protocol.h"

namespace picket {

class SessionClient {
 public:
  // Fails with NotFound where no such sandbox is running, and then says if it has ended.
  static absl::StatusOr<SessionClient> Connect(const Caller& caller, const std::string& sandbox);

  const std::string& sandbox() const { return sandbox_; }
  const from_sandbox::Hello& hello() const { return hello_; }
  int fd() const { return channel_.fd(); }

  absl::Status Send(const SessionRequest& request, std::span<const int> fds = {}) {
    return channel_.Send(Encode(request), fds);
  }
  // A refusal becomes the error, which is NotFound for a question that is not open. It fails with
  // Unavailable once the sandbox is gone.
  absl::StatusOr<SessionEvent> Receive();
  // The descriptor that came with the last event, if one did.
  Fd TakeFd();

  template <typename Reply>
  absl::StatusOr<Reply> Call(const SessionRequest& request) {
    // If this fails, what is received next says why.
    Send(request).IgnoreError();
    return Await<Reply>();
  }

  // Fails with FailedPrecondition while the sandbox is suspended, and can then be called again.
  template <typename Reply>
  absl::StatusOr<Reply> Await() {
    while (true) {
      RETURN_IF_ERROR(AwaitReadable());
      ASSIGN_OR_RETURN(SessionEvent event, Receive());
      if (Reply* reply = std::get_if<Reply>(&event)) return std::move(*reply);
    }
  }

 private:
  SessionClient(Fd socket, std::string sandbox, pid_t supervisor)
      : channel_(std::move(socket), kLargestSessionMessage),
        sandbox_(std::move(sandbox)),
        supervisor_(supervisor) {}

  absl::Status AwaitReadable() const;

  Channel channel_;
  std::string sandbox_;
  pid_t supervisor_;
  from_sandbox::Hello hello_;
};

// How the run that has this trail ended, over all its pieces.
absl::StatusOr<RunResult> ReadRunResult(const std::string& trail);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SESSIONS_SESSION_CLIENT_H_
