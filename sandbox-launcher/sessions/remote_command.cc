#include "sandbox-launcher/sessions/remote_command.h"

#include <fcntl.h>

#include <array>
#include <csignal>
#include <span>
#include <vector>

#include "base/event_loop.h"
#include "base/files.h"
#include "sandbox-launcher/supervisor/job_control.h"
#include "sandbox-launcher/supervisor/stdio.h"

namespace picket {
namespace {

void DescribeStdio(const Stdio& stdio, to_sandbox::Exec& request) {
  InitSpec spec;
  stdio.Describe(spec);
  const auto* settings = reinterpret_cast<const uint8_t*>(&spec.settings);
  request.relays_input = stdio.relay_pipe() != 0;
  request.terminal_fds = spec.terminal_fds;
  request.terminal_settings.assign(settings, settings + sizeof(termios));
  request.terminal_size = PackWindowSize(spec.size);
}

void PassOnSignal(SessionClient& client, Terminal* terminal, int signal) {
  if (signal != SIGWINCH && signal != SIGCONT)
    return client.Send(to_sandbox::Signal{signal}).IgnoreError();
  if (terminal == nullptr) return;
  if (signal == SIGCONT) terminal->Take();
  client.Send(to_sandbox::Resize{terminal->FollowWindowSize().value}).IgnoreError();
}

}  // namespace

absl::StatusOr<from_sandbox::Exited> RunWithOwnStdio(SessionClient& client,
                                                     to_sandbox::Exec request, bool quiet) {
  // A reader that leaves must not end it, and in the background it leaves the terminal alone.
  for (const int signal : {SIGPIPE, SIGTTIN, SIGTTOU}) std::signal(signal, SIG_IGN);
  const Policy none;
  Reporter reporter(none, client.sandbox(), quiet);
  ASSIGN_OR_RETURN(const auto loop, EventLoop::Create());
  ASSIGN_OR_RETURN(const auto stdio, Stdio::Plan({}, false, reporter));
  RETURN_IF_ERROR(
      loop->OnSignals({SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH, SIGCONT},
                      [&](int signal) { PassOnSignal(client, stdio->terminal(), signal); }));
  DescribeStdio(*stdio, request);
  const std::vector<int> fds = stdio->WorkloadFds();
  // If this fails, what is received next says why.
  client.Send(request, std::span(fds).last(3)).IgnoreError();
  RETURN_IF_ERROR(stdio->Start());

  absl::StatusOr<from_sandbox::Exited> result;
  const auto handle = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const SessionEvent event, client.Receive());
    if (const auto* notice = std::get_if<from_sandbox::Notice>(&event)) reporter.Tell(notice->line);
    if (const auto* exited = std::get_if<from_sandbox::Exited>(&event)) result = *exited;
    if (!std::holds_alternative<from_sandbox::TerminalOpened>(event) ||
        stdio->terminal() == nullptr)
      return absl::OkStatus();
    return stdio->terminal()->Attach(client.TakeFd());
  };
  RETURN_IF_ERROR(loop->Watch(client.fd(), [&] {
    const absl::Status handled = handle();
    if (!handled.ok()) result = handled;
    if (!handled.ok() || result.ok()) loop->Stop();
  }));
  loop->Run();

  UnblockEndingSignals();
  const absl::Status written =
      stdio->Finish(absl::InfiniteFuture(), !result.ok() || result->status != 0);
  if (result.ok() && result->message && result->reason != "failed") reporter.Tell(*result->message);
  reporter.Summarize({});
  RETURN_IF_ERROR(written);
  return result;
}

absl::StatusOr<std::array<Fd, 3>> StartWithPipes(SessionClient& client, to_sandbox::Exec request,
                                                 bool input) {
  std::array<Fd, 3> own;
  std::array<Fd, 3> given;
  ASSIGN_OR_RETURN(given[STDIN_FILENO], Open("/dev/null", O_RDWR));
  for (int fd = input ? STDIN_FILENO : STDOUT_FILENO; fd <= STDERR_FILENO; ++fd) {
    std::array<int, 2> ends{};
    RETURN_IF_ERROR(Check(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe"));
    own.at(fd) = Fd(ends[fd == STDIN_FILENO ? 1 : 0]);
    given.at(fd) = Fd(ends[fd == STDIN_FILENO ? 0 : 1]);
  }
  request.relays_input = true;
  client.Send(request, std::array{given[0].get(), given[1].get(), given[2].get()}).IgnoreError();
  return own;
}

absl::StatusOr<from_sandbox::Exited> AwaitExit(SessionClient& client, const OnNotice& on_notice) {
  while (true) {
    ASSIGN_OR_RETURN(const SessionEvent event, client.Receive());
    if (const auto* exited = std::get_if<from_sandbox::Exited>(&event)) return *exited;
    if (const auto* notice = std::get_if<from_sandbox::Notice>(&event)) on_notice(*notice);
  }
}

}  // namespace picket
