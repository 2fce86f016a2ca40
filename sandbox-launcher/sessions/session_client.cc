#include "sandbox-launcher/sessions/session_client.h"

#include <absl/strings/match.h>
#include <poll.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "agent/api/control_socket.h"
#include "agent/api/sandbox_registry.h"
#include "agent/api/service.h"
#include "audit/trail/compression.h"
#include "audit/trail/pieces.h"
#include "audit/trail/record.h"
#include "audit/trail/trail_reader.h"
#include "base/child.h"
#include "base/files.h"
#include "base/text.h"

namespace picket {
namespace {

absl::Status ExplainAbsence(const Caller& caller, const std::string& sandbox,
                            const absl::Status& cause) {
  if (absl::IsPermissionDenied(cause))
    return Error("the sandbox ", Quoted(sandbox), " is another user's");
  if (absl::IsNotFound(cause) &&
      std::ranges::count(ReadRegistry(caller.state), sandbox, &RegistryEntry::sandbox) > 0)
    return Error(
        "the sandbox ", Quoted(sandbox),
        " takes no requests: it is a container, or is starting, or an earlier release started it");
  const absl::StatusOr<std::vector<std::string>> trails = caller.state.FindTrails(sandbox);
  if (!trails.ok() || SandboxOfTrail(trails->back()) != sandbox)
    return absl::NotFoundError(absl::StrCat("no sandbox named ", Quoted(sandbox), " is running"));
  const std::optional<int> status = ReadRunResult(trails->back()).value_or(RunResult()).status;
  return absl::NotFoundError(absl::StrCat("the sandbox ", Quoted(sandbox), " has ended",
                                          status ? absl::StrCat(", with status ", *status) : "",
                                          "; for its trail: picket log ", sandbox));
}

}  // namespace

absl::StatusOr<SessionClient> SessionClient::Connect(const Caller& caller,
                                                     const std::string& sandbox) {
  if (absl::StrContains(sandbox, '/'))
    return absl::NotFoundError(Quoted(sandbox) + " is not a sandbox's ID");
  absl::StatusOr<Fd> socket = ConnectTo(SessionSocketOf(caller.state, sandbox));
  if (!socket.ok()) return ExplainAbsence(caller, sandbox, socket.status());
  ASSIGN_OR_RETURN(const SocketPeer peer, PeerOf(socket->get()));
  if (peer.uid != 0) return Error("the socket of ", Quoted(sandbox), " is not root's");
  SessionClient client(*std::move(socket), sandbox, peer.pid);
  ASSIGN_OR_RETURN(client.hello_, client.Await<from_sandbox::Hello>());
  return client;
}

absl::Status SessionClient::AwaitReadable() const {
  for (pollfd socket{fd(), POLLIN, 0}; poll(&socket, 1, 200) < 1;) {
    const absl::StatusOr<Fd> stat = Open(absl::StrCat("/proc/", supervisor_, "/stat"), O_RDONLY);
    if (stat.ok() && IsStopped(stat->get()))
      return absl::FailedPreconditionError(
          absl::StrCat("the sandbox ", Quoted(sandbox_),
                       " is suspended; `fg` or `bg` in its terminal resumes it"));
  }
  return absl::OkStatus();
}

absl::StatusOr<SessionEvent> SessionClient::Receive() {
  const absl::StatusOr<Json> received = channel_.Receive();
  if (!received.ok())
    return absl::UnavailableError(absl::StrCat("the sandbox ", Quoted(sandbox_),
                                               " has ended; for its trail: picket log ", sandbox_));
  absl::StatusOr<SessionEvent> event = Decode<SessionEvent>(*received);
  // A later release may send more kinds. A second greeting means nothing.
  if (absl::IsUnimplemented(event.status())) return hello_;
  const auto* refused = event.ok() ? std::get_if<from_sandbox::Refused>(&*event) : nullptr;
  if (refused == nullptr) return event;
  return refused->no_such_question.value_or(false) ? absl::NotFoundError(refused->error)
                                                   : Error(refused->error);
}

Fd SessionClient::TakeFd() {
  std::vector<Fd> fds = channel_.TakeFds();
  return fds.empty() ? Fd() : std::move(fds.back());
}

absl::StatusOr<RunResult> ReadRunResult(const std::string& trail) {
  const std::vector<std::string> pieces = PiecesOf(trail);
  Record last;
  const EndRecord* end = !pieces.empty() && last.Parse(LastRecordOf(pieces.back())).ok()
                             ? last.As<EndRecord>()
                             : nullptr;
  if (end == nullptr) return Error("its trail has no end, so its status is unknown");
  RunResult result = *end;
  result.sandbox = std::string(last.header().sandbox);
  result.trail = pieces.back();
  ASSIGN_OR_RETURN(TrailReader reader, TrailReader::OpenStored(pieces.back()));
  Record first;
  const StartRecord* start = reader.Next(first).value_or(false) ? first.As<StartRecord>() : nullptr;
  if (start == nullptr) return result;
  if (const std::optional<Json> earlier = start->previous.value_or(PreviousPiece()).violations) {
    Json& counts =
        result.violations ? *result.violations : result.violations.emplace(Json::object());
    for (const auto& [rule, count] : earlier->items())
      counts[rule] = NumberOf(counts, rule.c_str()) + NumberOf(*earlier, rule.c_str());
  }
  if (FieldOf(FieldOf(start->policy, "sandbox"), "fail_on_violation") == true)
    result.FailIfViolated();
  return result;
}

}  // namespace picket
