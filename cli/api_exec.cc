#include "cli/api_exec.h"

#include <absl/strings/escaping.h>

#include <csignal>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/event_loop.h"
#include "sandbox-launcher/supervisor/descriptor_kinds.h"
#include "sandbox-launcher/supervisor/relay.h"

namespace picket {
namespace {

void EmitOutput(const std::string& event, const Fd& pipe) {
  std::vector<char> buffer(1 << 16);
  for (ssize_t size = 0; (size = read(pipe.get(), buffer.data(), buffer.size())) > 0;)
    EmitEvent(event, {{"data", absl::Base64Escape({buffer.data(), static_cast<size_t>(size)})}});
}

}  // namespace

void EmitEvent(const std::string& event, const Json& fields) {
  static std::mutex lock;
  Json line = {{"version", kApiVersion}, {"event", event}};
  line.update(fields);
  const std::string text = ToLine(std::move(line)) + "\n";
  const std::scoped_lock held(lock);
  if (!WriteWhenReady(STDOUT_FILENO, text).empty()) _exit(1);
}

void EmitNotice(const from_sandbox::Notice& notice) {
  EmitEvent(notice.denial ? "denial" : "notice",
            notice.denial.value_or(Json{{"message", notice.line}}));
}

absl::Status EmitCommand(SessionClient& client, to_sandbox::Exec request, bool input) {
  ASSIGN_OR_RETURN(const auto loop, EventLoop::Create());
  RETURN_IF_ERROR(loop->OnSignals(
      {SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2},
      [&client](int signal) { client.Send(to_sandbox::Signal{signal}).IgnoreError(); }));
  // It cannot be watched if it is a file, which has no reader to lose.
  loop->Watch(STDOUT_FILENO, [] { _exit(1); }, EPOLLERR).IgnoreError();
  ASSIGN_OR_RETURN(auto pipes, StartWithPipes(client, std::move(request), input));
  if (input) const Relay relay(Duplicate(STDIN_FILENO), std::move(pipes[STDIN_FILENO]));

  absl::StatusOr<SessionEvent> last;
  RETURN_IF_ERROR(loop->Watch(client.fd(), [&] {
    last = client.Receive();
    if (!last.ok() || std::holds_alternative<from_sandbox::Exited>(*last)) return loop->Stop();
    if (const auto* notice = std::get_if<from_sandbox::Notice>(&*last)) EmitNotice(*notice);
  }));
  {
    const std::jthread output([&pipes] { EmitOutput("stdout", pipes[STDOUT_FILENO]); });
    const std::jthread errors([&pipes] { EmitOutput("stderr", pipes[STDERR_FILENO]); });
    loop->Run();
  }
  RETURN_IF_ERROR(last.status());
  EmitEvent("exited", ToJson(std::get<from_sandbox::Exited>(*last)));
  return absl::OkStatus();
}

}  // namespace picket
