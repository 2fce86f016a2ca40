#include "agent/launched_sandbox.h"

#include <utility>

#include "control/cgroup_tree.h"

namespace picket {

void LaunchedSandbox::Notify(const AgentNotice& notice) {
  if (supervisor_) return clients_.Notify(*supervisor_, notice);
  backlog_.push_back(notice);
}

absl::Status LaunchedSandbox::Reserve(ClientId supervisor, ReserveRequest request) {
  if (request.hooks != node_.sensor.objects().hooks())
    return Error("the agent has just changed its hooks; try again");
  supervisor_ = supervisor;
  ownership_ = Ownership(request.start);
  ASSIGN_OR_RETURN(watched_,
                   WatchedSandbox::Reserve(node_, std::move(request), clients_.PidOf(supervisor),
                                           std::bind_front(&LaunchedSandbox::Notify, this)));
  const Fd lease = watched_->trail().TakeLease();
  clients_.Reply<ReserveRequest::Reply>(supervisor, ReserveRequest::Reply{watched_->entry().trail},
                                        std::array{lease.get()});
  return absl::OkStatus();
}

absl::Status LaunchedSandbox::Inherit(const RegistryEntry& entry, InheritedBindings& bindings) {
  ASSIGN_OR_RETURN(watched_,
                   WatchedSandbox::Inherit(node_, entry, bindings,
                                           std::bind_front(&LaunchedSandbox::Notify, this)));
  ownership_ = Ownership(watched_->trail().ReadStart().value_or(StartRecord()));
  return absl::OkStatus();
}

void LaunchedSandbox::Rejoin(ClientId supervisor) {
  supervisor_ = supervisor;
  for (const AgentNotice& notice : std::exchange(backlog_, {})) Notify(notice);
  clients_.Reply<RejoinRequest::Reply>(supervisor, RejoinRequest::Reply{watched_->is_armed()});
}

void LaunchedSandbox::Handle(const ArmRequest& request) {
  const absl::Status armed =
      watched_->is_armed() ? Error("the sandbox is armed already") : watched_->Arm(request);
  if (!armed.ok()) return clients_.Reply(*supervisor_, armed);
  clients_.Reply<ArmRequest::Reply>(*supervisor_, ArmRequest::Reply{watched_->binding().slot()},
                                    node_.sensor.SupervisorFds());
}

void LaunchedSandbox::Handle(const GatewayRequest& /*request*/) {
  const absl::StatusOr<std::vector<Fd>> fds = watched_->ConnectGateway();
  if (!fds.ok()) return clients_.Reply(*supervisor_, fds.status());
  std::vector<int> numbers;
  std::ranges::transform(*fds, std::back_inserter(numbers), &Fd::get);
  clients_.Reply<Done>(*supervisor_, Done{}, numbers);
}

void LaunchedSandbox::Handle(const ChangePolicyRequest& request) {
  const absl::Status changed = watched_->ChangeEgress(request);
  Flush();
  clients_.Reply(*supervisor_, changed);
}

void LaunchedSandbox::Handle(const ForwardedEvents& events) {
  const absl::Status recorded = watched_->RecordForwardedEvents(events);
  Flush();
  clients_.Reply(*supervisor_, recorded);
}

void LaunchedSandbox::Handle(const DenialsRequest& /*request*/) {
  watched_->HearGateway();
  clients_.Reply<DenialsRequest::Reply>(*supervisor_, watched_->recorder().TakeDenials());
}

void LaunchedSandbox::Handle(RecordRequest request) {
  RecordRequest::Reply reply;
  watched_->HearGateway();
  if (request.command && request.command->pid)
    request.command->violations = reply.violations =
        watched_->recorder().TakeViolationsOf(*request.command->pid);
  if (request.command) watched_->trail().Add(*request.command);
  if (request.question) watched_->trail().Add(*request.question);
  Flush();
  clients_.Reply<RecordRequest::Reply>(*supervisor_, reply);
}

void LaunchedSandbox::Handle(const LimitReport& report) {
  watched_->recorder().NoteLimit(report.limit, report.value, watched_->Mono());
}

// It is echoed, so that the user hears of the freeze after its cause, and when `resume` will work.
void LaunchedSandbox::Handle(FrozenReport report) {
  const FrozenNotice echo{report.rule};
  if (watched_->NoteFrozen(std::move(report))) Notify(echo);
}

void LaunchedSandbox::Handle(const ThawedReport& /*report*/) {
  watched_->freezes().Remove(kFrozenBySupervisor);
}

void LaunchedSandbox::Handle(const AllowedReport& report) {
  if (std::erase(awaiting_allow_, report.operator_) > 0)
    clients_.Reply(report.operator_, report.error.empty() ? absl::OkStatus() : Error(report.error));
}

void LaunchedSandbox::Handle(FinishRequest request) {
  const RunResult result = watched_->Finish(std::move(request.end));
  if (supervisor_) clients_.Reply<RunResult>(*supervisor_, result);
  for (const ClientId client : awaiting_end_) clients_.Reply(client, absl::OkStatus());
  for (const ClientId client : awaiting_allow_)
    clients_.Reply(client, Error("the sandbox has ended"));
}

// The agent kills it itself, since the supervisor may be stopped or dead.
void LaunchedSandbox::Handle(ClientId client, const KillRequest& request) {
  awaiting_end_.push_back(client);
  if (awaiting_end_.size() > 1) return;
  const RunResult why = RunResult::ByOperator(request.by);
  Notify(StopNotice{why});
  watched_->controller().Kill(why);
}

void LaunchedSandbox::Handle(ClientId client, const ResumeRequest& request) {
  const absl::Status resumed = watched_->Resume(request.by);
  if (resumed.ok()) Notify(ResumeNotice{});
  Flush();
  clients_.Reply(client, resumed);
}

void LaunchedSandbox::Handle(ClientId client, const AllowRequest& request) {
  awaiting_allow_.push_back(client);
  Notify(AllowNotice{client, request.by, request.allow, request.for_, request.widening});
}

bool LaunchedSandbox::Sweep() {
  const RunResult why = RunResult::Failure("the supervisor died");
  watched_->controller().Kill(why);
  const std::vector<std::string>& cgroups = watched_->entry().cgroups;
  if (IsPopulated(cgroups[0]) || !RemoveCgroups(cgroups).ok()) return false;
  node_.sensor.Drain();
  Handle(FinishRequest{why});
  return true;
}

void LaunchedSandbox::Flush() {
  if (const std::optional<NoRoomNotice> frozen = watched_->FlushOrFreeze()) Notify(*frozen);
}

}  // namespace picket
