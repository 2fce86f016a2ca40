#include "control/gvisor/trace_event_source.h"

#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/files.h"

namespace picket {
namespace {

// A workload decides how many of each there are, so each has a bound.
constexpr size_t kMaxProcesses = 1 << 16;
constexpr size_t kMaxPerProcess = 256;
constexpr size_t kMaxDials = 4096;
constexpr absl::Duration kDialLife = absl::Seconds(10);
constexpr int kBatch = 512;

// The kernel's own restart codes, from 512 up, are no failure either.
uint32_t FailureOf(const TraceMessage& call) {
  return call.error == EINPROGRESS || call.error >= 512 ? 0 : call.error;
}

}  // namespace

absl::Status TraceEventSource::Begin(EventResponder& responder) {
  responder_ = &responder;
  for (const MountedMark& mark : parts_.marks) {
    const std::vector<std::string>& names = responder.evaluator().tables().marks;
    const uint64_t bit = 1ULL << (std::ranges::find(names, mark.name) - names.begin());
    if ((responder.evaluator().sandbox().binding.marks & bit) != 0) continue;
    responder.evaluator().ApplyMarks(bit);
    responder.forwarder().AddMarks(bit, mark.path + " is mounted");
  }
  responder.forwarder().Flush();
  if (!parts_.of_pod) {
    CatchUp();
    if (!saw_init_open_)
      return Error("gVisor's trace stream did not show a test call, so no rule could be judged");
  }
  return responder.loop().Watch(parts_.stream.get(), [this] { ReadSome(); });
}

absl::Status TraceEventSource::ChangePolicy(uint64_t generation) {
  CatchUp();
  parts_.host_ports = responder_->evaluator().policy().host_ports;
  return responder_->evaluator().ChangePolicy(generation);
}

bool TraceEventSource::ReadSome() {
  int count = 0;
  for (; parts_.stream.valid() && count < kBatch; ++count) {
    const ssize_t size = recv(parts_.stream.get(), buffer_.data(), buffer_.size(), MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN) break;
    const absl::StatusOr<TraceMessage> message =
        size > 0 ? TraceMessage::Parse({buffer_.data(), static_cast<size_t>(size)})
                 : Error("it was closed");
    if (message.ok()) {
      Handle(*message);
      continue;
    }
    responder_->loop().Forget(parts_.stream.get());
    parts_.stream.Close();
    if (size > 0)
      responder_->forwarder().AddGap(std::nullopt, "gVisor's trace stream could not be read");
    if (!ending_)
      responder_->EndUnseen(
          absl::StrCat("gVisor's trace stream was lost: ", message.status().message()));
  }
  responder_->forwarder().Flush();
  return count == kBatch;
}

// Bounded, since the workload may write on. The socket holds less than this.
void TraceEventSource::CatchUp() {
  for (int batches = 0; batches < 16 && ReadSome();) ++batches;
}

void TraceEventSource::Finish() {
  CatchUp();
  for (const auto& [pid, process] : std::exchange(processes_, {})) {
    CountUndecoded(process.awaited.size());
    if (!process.starting) AddTreeEvent(PK_EXIT, process.who, SIGKILL);
  }
  responder_->forwarder().Flush();
}

// gVisor does not report what is closed, so only the tree is known.
SnapshotRecord TraceEventSource::Snapshot() {
  constexpr size_t kMostShown = 1000;
  SnapshotRecord snapshot{.truncated = true};
  for (const auto& [pid, process] : processes_) {
    if (snapshot.processes.size() < kMostShown)
      snapshot.processes.push_back({pid, process.parent_pid, process.program});
  }
  return snapshot;
}

void TraceEventSource::CountUndecoded(size_t calls) {
  if (calls > 0)
    responder_->forwarder().AddGap(
        calls,
        "gVisor did not describe an open or a connect, as happens where a path is not UTF-8");
}

void TraceEventSource::Handle(const TraceMessage& message) {
  if (const uint32_t more = message.dropped - std::exchange(dropped_, message.dropped); more > 0)
    responder_->forwarder().AddGap(more, "gVisor dropped messages of its trace stream");
  if (processes_.size() > kMaxProcesses) processes_.erase(processes_.begin());
  if (message.type == TraceMessage::kClone) return OnClone(message);
  if (message.pid == 1 && parts_.skips_first_process) {
    saw_init_open_ |= message.type == TraceMessage::kOpen;
    return;
  }
  const auto [entry, fresh] = processes_.try_emplace(message.pid);
  Process& process = entry->second;
  if (fresh) process.who = {.id = ++births_, .pid = message.pid};
  if (message.type == TraceMessage::kStart) return OnStart(message, process);
  if (fresh && parts_.of_pod)
    responder_->forwarder().AddGap(
        std::nullopt,
        "gVisor does not report the start of a process that is run in a container from outside");
  if (message.type == TraceMessage::kExit) return OnExit(message, process);
  if (message.type == TraceMessage::kExec) return OnExec(message, process);
  if (message.type == TraceMessage::kSyscall) return OnSyscall(message, process);
  if (message.type == TraceMessage::kExecCall && process.exec_calls.size() < kMaxPerProcess)
    process.exec_calls[message.thread] = message;
  if (process.starting) return;
  if (message.returned) process.awaited.erase(message.thread);
  if (message.type == TraceMessage::kConnect) return OnConnect(message, process);
  if (message.type == TraceMessage::kSocket && message.error == 0) {
    const auto fd = static_cast<int32_t>(message.result);
    process.datagram_sockets.erase(fd);
    if ((message.flags & 0xf) == SOCK_DGRAM && process.datagram_sockets.size() < kMaxPerProcess)
      process.datagram_sockets.insert(fd);
  }
  if (message.type == TraceMessage::kOpen) OnOpen(message, process);
}

void TraceEventSource::OnOpen(const TraceMessage& message, const Process& process) {
  std::optional<Event> open = OpenEvent(message);
  if (!open) return;
  // Finding an origin means reading the file, so it is done only where a rule may match.
  if (find_origin_ && (open->facts & PK_EXISTS) != 0 &&
      responder_->evaluator().MayMatch(*open, process.who.lineage))
    open->facts |= find_origin_(open->path);
  OwnedEvent event = Judge(*open, process.who);
  event.head.flags = PK_UNRESOLVED;
  Enforce(std::move(event), FailureOf(message));
}

void TraceEventSource::OnClone(const TraceMessage& message) {
  const auto pid = static_cast<int32_t>(message.result);
  if (pid == message.pid) return;
  Process child{.who = {.id = ++births_, .pid = pid},
                .starting = message.pid == 1 && !parts_.of_pod};
  if (child.starting) child.who.lineage = {};
  if (const auto parent = processes_.find(message.pid); parent != processes_.end()) {
    child.who.parent_id = parent->second.who.id;
    child.who.lineage = Descend(parent->second.who.lineage);
    child.datagram_sockets = parent->second.datagram_sockets;
    child.parent_pid = message.pid;
    child.program = parent->second.program;
  }
  if (!child.starting) AddTreeEvent(PK_FORK, child.who, 0);
  processes_[pid] = std::move(child);
}

void TraceEventSource::Restore(uint64_t id, uint64_t parent_id, int32_t pid,
                               const std::vector<Program>& programs) {
  Process& process = processes_[pid] = {.who = {.id = id, .parent_id = parent_id, .pid = pid},
                                        .program = programs.back().path};
  if (!process.program.empty()) process.who.lineage = responder_->evaluator().LineageOf(programs);
}

// The program is as the container's specification names it, which may leave it to the PATH.
void TraceEventSource::OnStart(const TraceMessage& message, Process& process) {
  if (message.args.empty()) return;
  process.who.lineage = {};
  TraceMessage exec = message;
  exec.type = TraceMessage::kExec;
  exec.path = AbsolutePath(message.args[0],
                           message.args[0].find('/') == std::string::npos ? "/" : message.cwd);
  OnExec(exec, process);
}

void TraceEventSource::OnExit(const TraceMessage& message, Process& process) {
  CountUndecoded(process.awaited.size());
  if (!process.starting) AddTreeEvent(PK_EXIT, process.who, message.result);
  processes_.erase(message.pid);
}

// `message` is gVisor's report of the exec or, where that never came, the call's return.
void TraceEventSource::OnExec(const TraceMessage& message, Process& process) {
  const std::optional<TraceMessage> call =
      std::exchange(process.exec_calls[message.thread], std::nullopt);
  Event exec = ExecEvent(call, message.type == TraceMessage::kExec ? &message : nullptr,
                         parts_.root, start_);
  if (parts_.of_pod) exec.facts = 0;
  OwnedEvent event = Judge(std::move(exec), process.who);
  process.who.lineage = responder_->evaluator().lineage();
  process.starting = false;
  process.program = event.text.substr(event.head.path.start, event.head.path.size);
  if (call) event.head.cwd = event.AddText(call->cwd.substr(0, PK_MAX_PATH));
  Enforce(std::move(event), 0);
}

void TraceEventSource::OnSyscall(const TraceMessage& message, Process& process) {
  if (!message.returned) return;
  const int syscall = message.syscall;
  if (syscall == SYS_execve || syscall == SYS_execveat) {
    const auto call = process.exec_calls.find(message.thread);
    if (message.error == 0 && (call == process.exec_calls.end() || call->second))
      OnExec(message, process);
    process.exec_calls.erase(message.thread);
  }
  if (process.starting) return;
  CountUndecoded(process.awaited.erase(message.thread));
  if (IsDecodedOnExit(syscall) && process.awaited.size() < kMaxPerProcess)
    process.awaited.insert(message.thread);
  if (IsFork(syscall) && message.error == EAGAIN) responder_->NoteLimit("pids");
  if (!parts_.named_syscalls.contains(syscall)) return;
  const uint32_t error = FailureOf(message);
  Enforce(Judge({.kind = PK_SYSCALL,
                 .facts = static_cast<uint8_t>(error != 0 ? PK_FAILED : 0),
                 .syscall = syscall,
                 .arguments = message.arguments},
                process.who),
          error);
}

void TraceEventSource::OnConnect(const TraceMessage& message, const Process& process) {
  const bool datagram = process.datagram_sockets.contains(message.fd);
  std::optional<Event> event =
      ConnectEvent(message, datagram ? PK_UDP : PK_TCP, names_, parts_.host_ports);
  if (!event) return;
  const bool outside = (event->facts & PK_OUTSIDE) != 0;
  if (parts_.of_pod) {
    event->kind = PK_CONNECT;
  } else if (event->kind == PK_DNS || (outside && !datagram)) {
    if (!message.returned) dials_.push_back({process.who, message.thread, *event, MonotonicNow()});
    // The gateway never hears of one that failed at once.
    const auto last = std::find_if(dials_.rbegin(), dials_.rend(), [&message](const Dial& dial) {
      return dial.thread == message.thread;
    });
    const bool repeats = message.error == EALREADY || message.error == EISCONN;
    if (repeats && last != dials_.rend()) dials_.erase(std::next(last).base());
    if (dials_.size() > kMaxDials) dials_.pop_front();
    return;
  }
  // To a name, it is libc asking for a route to sort addresses by.
  if (!message.returned || (outside && !event->host.empty())) return;
  OwnedEvent judged = Judge(*event, process.who);
  if (event->protocol == PK_UNIX) judged.head.flags = PK_UNRESOLVED;
  Enforce(std::move(judged), FailureOf(message));
}

// The host sees only that gVisor connected, so the destination is all there is to match by.
TraceEventSource::Identity TraceEventSource::TakeDialer(const pk_ticket& ticket) {
  while (!dials_.empty() && dials_.front().time + kDialLife < MonotonicNow()) dials_.pop_front();
  const auto matches = [&ticket](const Dial& dial) {
    return dial.event.kind == ticket.kind && dial.event.port == ticket.port &&
           std::memcmp(dial.event.address.bytes.data(), ticket.destination.address,
                       sizeof(Address)) == 0;
  };
  const auto first = std::find_if(dials_.begin(), dials_.end(), matches);
  if (first == dials_.end()) return {};
  Identity who = first->who;
  dials_.erase(first);
  // Where rules would tell two candidates apart, neither gets the other's rights.
  const Identity known = who;
  for (Dial& rival : dials_) {
    if (!matches(rival) || std::memcmp(&rival.who.lineage, &known.lineage, sizeof(pk_lineage)) == 0)
      continue;
    who.lineage = rival.who.lineage = Identity().lineage;
  }
  return who;
}

std::optional<pk_ticket> TraceEventSource::AuthorizeConnection(uint32_t number,
                                                               std::optional<pk_ticket> from_host) {
  auto& [authorized_number, ticket] = authorized_[number % PK_MAX_TICKETS];
  if (std::exchange(authorized_number, number) == number) return ticket;
  ticket = from_host;
  if (!ticket) return ticket;
  CatchUp();
  const Identity who = TakeDialer(*ticket);
  ticket->lineage = who.lineage;
  ticket->process = who.id;
  ticket->parent_process = who.parent_id;
  ticket->pid = who.pid;
  ticket->host_pid = 0;
  if (ticket->kind == PK_DNS) return ticket;

  UserspaceEvaluator& evaluator = responder_->evaluator();
  ticket->markings = evaluator.sandbox().markings;
  OwnedEvent event = Judge(EventOfTicket(*ticket), who);
  const bool refused = event.head.enforced >= PK_DENY;
  if (event.head.new_marks != 0) ticket->markings++;
  ticket->own_marks = event.head.new_marks & ~event.head.marks;
  ticket->generation = evaluator.generation();
  if (refused) ticket.reset();
  event.head.number = refused ? 0 : number;
  Enforce(std::move(event), refused ? ECONNREFUSED : 0);
  responder_->forwarder().Flush();
  return ticket;
}

OwnedEvent TraceEventSource::Judge(Event event, const Identity& who) {
  event.lineage = &who.lineage;
  OwnedEvent judged = responder_->evaluator().Judge(std::move(event));
  judged.head.process = who.id;
  judged.head.parent_process = who.parent_id;
  judged.head.pid = who.pid;
  return judged;
}

void TraceEventSource::AddTreeEvent(pk_kind kind, const Identity& who, uint32_t status) {
  UserspaceEvaluator& evaluator = responder_->evaluator();
  responder_->forwarder().Add(
      {{.mono_ns = static_cast<uint64_t>(absl::ToInt64Nanoseconds(evaluator.Mono())),
        .process = who.id,
        .parent_process = who.parent_id,
        .marks = evaluator.sandbox().binding.marks,
        .pid = static_cast<uint32_t>(who.pid),
        .number = status,
        .generation = static_cast<uint16_t>(evaluator.generation()),
        .kind = static_cast<uint8_t>(kind)}});
}

void TraceEventSource::Enforce(OwnedEvent event, uint32_t error) {
  pk_event& head = event.head;
  head.error = error;
  head.outcome = error != 0 ? PK_REFUSED : PK_HAPPENED;
  // gVisor cannot fail a call, so denying one that succeeded takes the process's life.
  const bool must_die = head.enforced >= PK_DENY && error == 0;
  if (must_die || head.enforced == PK_KILL) head.flags |= PK_PROCESS_KILLED;
  responder_->evaluator().ApplyMarks(head.new_marks);
  responder_->forwarder().Add(event);
  if (must_die) responder_->KillProcess(static_cast<int32_t>(head.pid));
  if (head.enforced == PK_FREEZE) return responder_->FreezeByRule(head.deciding_rule);
  if (head.enforced == PK_KILL ||
      (must_die && ((head.process == 1 && parts_.has_main_command) || parts_.of_pod)))
    responder_->EndByRule(head.deciding_rule);
}

}  // namespace picket
