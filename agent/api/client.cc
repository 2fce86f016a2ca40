#include "agent/api/client.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "absl/time/clock.h"
#include "agent/api/control_socket.h"
#include "base/child.h"
#include "base/files.h"

namespace picket {

namespace {

constexpr absl::Duration kReplyTimeout = absl::Minutes(2);

// Returns when the new agent is ready, or has found that another one got there first.
absl::Status StartAgent(const StateFolder& state, const std::string& config) {
  std::vector<std::string> command = {"picket", "agent", "--on-demand"};
  if (!config.empty()) command.insert(command.end(), {"--config", config});
  ASSIGN_OR_RETURN(const Fd nothing, Open("/dev/null", O_RDWR));
  ASSIGN_OR_RETURN(const Fd log,
                   Open(state.path() + "/agent.log", O_WRONLY | O_CREAT | O_APPEND, 0600));
  ASSIGN_OR_RETURN(auto report, SocketPair(SOCK_STREAM));
  const pid_t child = fork();
  RETURN_IF_ERROR(Check(child, "cannot start the agent"));
  if (child == 0) {
    // Forked twice, so that the agent belongs to no terminal and to no supervisor.
    if (setsid() < 0 || chdir("/") != 0 || fork() != 0) _exit(0);
    absl::Status status =
        PrepareForExec(std::array{nothing.get(), nothing.get(), log.get(), report.second.get()});
    if (status.ok()) status = Exec("/proc/self/exe", command, {"PICKET_STATE_DIR=" + state.path()});
    WriteAll(kAgentReportFd, status.message()).IgnoreError();
    _exit(1);
  }
  report.second.Close();
  WaitFor(child);
  ASSIGN_OR_RETURN(const std::string error,
                   ReadAll(report.first.get(), "the agent's report", 1 << 16));
  return error.empty() ? absl::OkStatus() : Error(error);
}

}  // namespace

absl::StatusOr<AgentClient> AgentClient::Connect(const StateFolder& state) {
  absl::StatusOr<Fd> socket = ConnectToControlSocket(state);
  if (!socket.ok()) return absl::UnavailableError(socket.status().message());
  AgentClient client(*std::move(socket));
  SetSocketTimeout(client.fd(), kReplyTimeout);
  ASSIGN_OR_RETURN(const HelloRequest::Reply hello, client.Call(HelloRequest{kProtocolVersion}));
  client.hooks_ = hello.hooks;
  client.config_ = hello.config;
  return client;
}

absl::StatusOr<AgentClient> AgentClient::ConnectOrStart(const StateFolder& state,
                                                        const std::string& config) {
  constexpr int kTries = 50;
  for (int tries = 0; tries < kTries; ++tries) {
    absl::StatusOr<AgentClient> client = Connect(state);
    if (!absl::IsUnavailable(client.status())) return client;
    // An agent may be just leaving, or just starting for someone else.
    absl::SleepFor(absl::Milliseconds(5 * tries));
    RETURN_IF_ERROR(StartAgent(state, config));
  }
  return Error("the agent does not start; see ", state.path(), "/agent.log");
}

absl::StatusOr<bool> AgentClient::Rejoin(const StateFolder& state, const std::string& trail) {
  absl::StatusOr<AgentClient> next = ConnectOrStart(state, config_);
  if (!next.ok()) return absl::UnavailableError(next.status().message());
  next->on_notice_ = std::move(on_notice_);
  *this = *std::move(next);
  ASSIGN_OR_RETURN(const RejoinRequest::Reply reply, Call(RejoinRequest{trail}));
  return reply.armed;
}

absl::StatusOr<Json> AgentClient::AwaitResult() {
  while (true) {
    const absl::StatusOr<Json> message = channel_.Receive();
    if (!message.ok())
      return absl::Status(message.status().code(),
                          absl::StrCat("the agent did not answer: ", message.status().message()));
    absl::StatusOr<std::variant<AgentReply>> decoded = Decode<std::variant<AgentReply>>(*message);
    if (!decoded.ok()) {
      Dispatch(*message);
      continue;
    }
    AgentReply& reply = std::get<AgentReply>(*decoded);
    if (reply.error) return Error(*reply.error);
    return std::move(reply.result);
  }
}

// A later agent may send notices that this build does not know.
void AgentClient::Dispatch(const Json& notice) const {
  if (const absl::StatusOr<AgentNotice> known = Decode<AgentNotice>(notice); known.ok())
    on_notice_(*known);
}

absl::Status AgentClient::Poll() {
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<Json> message, channel_.TryReceive());
    if (!message) return absl::OkStatus();
    Dispatch(*message);
  }
}

}  // namespace picket
