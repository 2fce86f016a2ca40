#include "sandbox-launcher/sessions/attachment.h"

#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <functional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "audit/trail/trail_reader.h"
#include "base/event_loop.h"
#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/sessions/log_reader.h"
#include "sandbox-launcher/sessions/output_log.h"
#include "sandbox-launcher/sessions/session_client.h"
#include "sandbox-launcher/supervisor/descriptor_kinds.h"
#include "sandbox-launcher/supervisor/relay.h"
#include "sandbox-launcher/supervisor/terminal.h"

namespace picket {
namespace {

// Ctrl-], as a terminal sends it plainly, in kitty's protocol and in xterm's.
constexpr std::array<absl::string_view, 3> kDetachKeys = {"\x1d", "\x1b[93;5u", "\x1b[27;5;93~"};

bool HadCommand(const std::string& trail) {
  absl::StatusOr<TrailReader> reader = TrailReader::OpenStored(trail);
  Record first;
  return reader.ok() && reader->Next(first).value_or(false) && first.Is<StartRecord>() &&
         !first.As<StartRecord>()->command.empty();
}

class Attachment {
 public:
  Attachment(EventLoop& loop, LogReader log, SessionClient* client, Fd keys)
      : loop_(loop), log_(std::move(log)), client_(client), keys_(std::move(keys)) {}

  // Each returns whether the output came to its end. `modes` is as in LogReader::TakeScreen.
  absl::StatusOr<bool> ShowOnTerminal(Terminal& terminal, const std::string& modes) {
    ASSIGN_OR_RETURN(auto ends, SocketPair(SOCK_STREAM));
    ASSIGN_OR_RETURN(const Fd stop, Own(eventfd(0, EFD_CLOEXEC), "cannot make an eventfd"));
    const Fd own = std::move(ends.second);
    fcntl(own.get(), F_SETFL, O_NONBLOCK);
    const auto send_size = [&] {
      if (client_ != nullptr)
        client_->Send(to_sandbox::Resize{terminal.FollowWindowSize().value}).IgnoreError();
    };
    RETURN_IF_ERROR(
        loop_.OnSignals({SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGWINCH, SIGCONT}, [&](int signal) {
          if (signal == SIGCONT) terminal.Take();
          signal == SIGWINCH || signal == SIGCONT ? send_size() : loop_.Stop();
        }));
    RETURN_IF_ERROR(terminal.Attach(std::move(ends.first)));
    RETURN_IF_ERROR(loop_.Watch(own.get(), [&] { PassOnKeys(own.get()); }));
    RETURN_IF_ERROR(loop_.Watch(stop.get(), [this] { loop_.Stop(); }));
    bool has_ended = false;
    std::thread output([&, screen = log_.TakeScreen(modes)] {
      has_ended = WriteWhenReady(own.get(), screen, stop.get()).empty() &&
                  Follow(stop.get(), [&](const std::string& bytes) {
                    return WriteWhenReady(own.get(), bytes, stop.get()).empty();
                  });
      eventfd_write(stop.get(), 1);
    });
    send_size();
    loop_.Run();
    eventfd_write(stop.get(), 1);
    output.join();
    shutdown(own.get(), SHUT_WR);
    RETURN_IF_ERROR(terminal.Finish(absl::InfiniteFuture(), true));
    return has_ended;
  }

  // A terminal has put a carriage return before each newline, which a file or a pipe does without.
  absl::StatusOr<bool> Print() {
    if (keys_.valid() && isatty(STDIN_FILENO) == 0)
      const Relay input(Duplicate(STDIN_FILENO), std::move(keys_));
    std::string held;
    absl::Status written;
    const bool has_ended = Follow(-1, [&](const std::string& bytes) {
      std::string text = absl::StrReplaceAll(std::exchange(held, "") + bytes, {{"\r\n", "\n"}});
      if (text.ends_with('\r')) held = text.substr(text.size() - 1);
      text.resize(text.size() - held.size());
      if (!WriteWhenReady(STDOUT_FILENO, text).empty())
        written = ErrnoError("cannot write the output");
      return written.ok();
    });
    RETURN_IF_ERROR(written);
    WriteWhenReady(STDOUT_FILENO, held);
    return has_ended;
  }

 private:
  bool Follow(int stop, const std::function<bool(const std::string&)>& write) {
    do {
      for (std::string bytes = log_.Read(); !bytes.empty(); bytes = log_.Read()) {
        if (!write(bytes)) return false;
      }
    } while (log_.Await(stop));
    return log_.has_ended();
  }

  // Keys that a sandbox does not read are dropped once its buffers are full, as a terminal does.
  void PassOnKeys(int from) {
    std::string typed(4096, '\0');
    typed.resize(std::max<ssize_t>(0, read(from, typed.data(), typed.size())));
    for (const absl::string_view key : kDetachKeys) {
      if (const size_t at = absl::string_view(typed).find(key); at != std::string::npos) {
        typed.resize(at);
        loop_.Stop();
      }
    }
    fcntl(keys_.get(), F_SETFL, O_NONBLOCK);
    WriteAll(keys_.get(), typed).IgnoreError();
  }

  EventLoop& loop_;
  LogReader log_;
  SessionClient* client_;  // null for a sandbox that has ended
  Fd keys_;
};

}  // namespace

absl::StatusOr<int> AttachToSandbox(const Caller& caller, const std::string& sandbox) {
  for (const int signal : {SIGPIPE, SIGTTIN, SIGTTOU}) std::signal(signal, SIG_IGN);
  absl::StatusOr<SessionClient> client = SessionClient::Connect(caller, sandbox);
  absl::StatusOr<from_sandbox::Attached> attached =
      client.ok() ? client->Call<from_sandbox::Attached>(to_sandbox::Attach{}) : client.status();
  if (!attached.ok() && !absl::IsNotFound(attached.status()) &&
      !absl::IsUnavailable(attached.status()))
    return attached.status();
  const absl::StatusOr<std::vector<std::string>> found = caller.state.FindTrails(sandbox);
  if (!attached.ok() && !found.ok()) return attached.status();
  const std::string trail = attached.ok() ? client->hello().trail : found->back();
  absl::StatusOr<LogReader> log = LogReader::Open(OutputLogOf(caller.state, trail));
  if (!log.ok()) return attached.ok() ? log.status() : attached.status();

  Fd keys = attached.ok() ? client->TakeFd() : Fd();
  const Policy none;
  Reporter reporter(none, sandbox, false);
  ASSIGN_OR_RETURN(const auto terminal, Terminal::Find(false, reporter));
  ASSIGN_OR_RETURN(const auto loop, EventLoop::Create());
  // A sandbox without a command has no terminal, and its output no carriage returns.
  const bool uses_terminal = terminal && (attached.ok() ? keys.valid() : HadCommand(trail));
  Attachment attachment(*loop, *std::move(log), attached.ok() ? &*client : nullptr,
                        std::move(keys));
  if (uses_terminal && attached.ok()) Say("attached; to leave it running: Ctrl-]");
  ASSIGN_OR_RETURN(const bool has_ended,
                   uses_terminal
                       ? attachment.ShowOnTerminal(*terminal, attached.ok() ? attached->modes : "")
                       : attachment.Print());
  if (!has_ended) {
    Say(absl::StrCat("detached; to come back: picket attach ", sandbox));
    return 0;
  }
  ASSIGN_OR_RETURN(const RunResult result, ReadRunResult(trail));
  return result.status.value_or(kStatusCannotStart);
}

}  // namespace picket
