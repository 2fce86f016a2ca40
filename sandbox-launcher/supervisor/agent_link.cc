#include "sandbox-launcher/supervisor/agent_link.h"

#include <utility>

namespace picket {

absl::Status AgentLink::Watch() {
  return parts_.loop.Watch(parts_.client.fd(), [this] { Poll(); });
}

void AgentLink::Poll() {
  // Long enough for an agent that is replacing the last to get there first.
  constexpr absl::Duration kHeadStart = absl::Milliseconds(300);
  if (!connected_ || parts_.client.Poll().ok()) return;
  connected_ = false;
  parts_.loop.Forget(parts_.client.fd());
  parts_.loop.After(kHeadStart, [this] { Rejoin(); });
}

void AgentLink::CatchUp() {
  Poll();
  Rejoin();
}

RecordRequest::Reply AgentLink::Record(const RecordRequest& request) {
  const absl::StatusOr<RecordRequest::Reply> reply = Call(request);
  if (!reply.ok()) unrecorded_.push_back(request);
  return reply.value_or(RecordRequest::Reply());
}

// Meanwhile the sensor goes on enforcing, and its events wait in the ring.
void AgentLink::Rejoin() {
  if (connected_) return;
  SandboxController& controller = parts_.controller;
  const absl::StatusOr<bool> armed = parts_.client.Rejoin(parts_.state, parts_.trail);
  if (absl::IsUnavailable(armed.status())) {
    if (!controller.freezer().Has(FreezeReason::kNoAgent) && !controller.result())
      parts_.reporter.Tell(
          absl::StrCat("frozen until an agent starts, since nothing would record it: ",
                       armed.status().message()));
    if (!controller.Freeze(FreezeReason::kNoAgent).ok())
      controller.Kill(RunResult::Failure("the agent died"));
    return parts_.loop.After(absl::Seconds(1), [this] { Rejoin(); });
  }
  absl::Status joined = armed.status();
  if (joined.ok())
    joined = *armed ? Watch() : Error("the new agent did not find the sandbox's sensor");
  if (!joined.ok()) return controller.Kill(RunResult::Failure(joined.message()));
  connected_ = true;
  for (const RecordRequest& request : std::exchange(unrecorded_, {})) Record(request);
  parts_.on_rejoined();
}

}  // namespace picket
