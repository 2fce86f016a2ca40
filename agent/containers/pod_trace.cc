#include "agent/containers/pod_trace.h"

#include <fcntl.h>

#include <array>

#include "control/cgroup_tree.h"
#include "policy/syscalls.h"

namespace picket {

namespace {

absl::Status GiveToHolder(const HelperProcess& helper, const Fd& stream) {
  ASSIGN_OR_RETURN(HelperProcess::Started holder, helper.Start(kHolderCommand, absl::OkStatus));
  return helper.Send(holder.control, Json::object(),
                     std::array{stream.get(), holder.listener.get()});
}

absl::StatusOr<Fd> TakeFromHolder(const HelperProcess& helper) {
  absl::StatusOr<Channel> holder = helper.Call();
  std::vector<Fd> fds =
      holder.ok() && helper.Receive(*holder).ok() ? holder->TakeFds() : std::vector<Fd>();
  if (fds.empty()) return Error("gVisor's trace stream was lost while there was no agent");
  return std::move(fds[0]);
}

}  // namespace

absl::Status PodTrace::Record(const ForwardedEvents& events) {
  absl::Status recorded = sandbox_.RecordForwardedEvents(events);
  node_.flush_trails();
  return recorded;
}

absl::StatusOr<std::unique_ptr<PodTrace>> PodTrace::Create(const Node& node,
                                                           WatchedSandbox& sandbox,
                                                           const Container& container,
                                                           Policy policy, Fd stream,
                                                           std::function<void()> on_state) {
  const HelperProcess helper(node, container);
  if (stream.valid()) {
    RETURN_IF_ERROR(GiveToHolder(helper, stream));
  } else {
    ASSIGN_OR_RETURN(stream, TakeFromHolder(helper));
  }
  std::unique_ptr<PodTrace> trace(
      new PodTrace(node, sandbox, std::move(policy), std::move(on_state)));
  ASSIGN_OR_RETURN(trace->evaluator_, UserspaceEvaluator::Create(trace->policy_, container.anchors,
                                                                 sandbox.binding().state()));

  // Each source numbers its processes in a range of its own.
  __u64& births = sandbox.binding().state().processes;
  trace->stream_ = stream.get();
  TraceEventSource::Parts parts{.stream = std::move(stream),
                                .of_pod = true,
                                .skips_first_process = container.has_pause,
                                .births = std::exchange(births, births + (1ULL << 40))};
  for (const Rule& rule : trace->policy_.rules) {
    if (rule.kind == PK_SYSCALL)
      parts.named_syscalls.merge(SyscallsOf(rule).value_or(std::set<int>()));
  }
  trace->event_source_ = std::make_unique<TraceEventSource>(std::move(parts));
  RETURN_IF_ERROR(trace->event_source_->Begin(*trace));
  const ProcessTable& table = sandbox.recorder().processes();
  for (const ProcessTable::Process* process : table.Living())
    trace->event_source_->Restore(process->id, process->parent_id,
                                  static_cast<int32_t>(process->pid), table.ProgramsOf(*process));
  return trace;
}

void PodTrace::EndByRule(size_t rule) {
  sandbox_.controller().KillByRule(rule);
  on_state_();
}

void PodTrace::FreezeByRule(size_t rule) {
  if (sandbox_.binding().MarkFreezing(rule)) on_state_();
}

// The stream also closes when the pod ends, a moment before its cgroup is empty.
void PodTrace::EndUnseen(const std::string& cause) {
  stream_ = -1;
  node_.loop.After(absl::Seconds(2), [this, cause, alive = std::weak_ptr(alive_)] {
    if (alive.expired()) return;
    sandbox_.controller().Kill(RunResult::Failure(cause));
  });
}

}  // namespace picket
