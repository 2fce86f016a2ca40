#include "sandbox-launcher/sessions/sessions.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/reflect.h"
#include "base/text.h"
#include "sandbox-launcher/supervisor/descriptor_kinds.h"

namespace picket {

SessionServer::Parts Sessions::ServerParts() {
  from_sandbox::Hello hello{parts_.trail};
  for (const PlannedMount& mount : setup_.mount_plan.mounts) {
    if (mount.writable && mount.type == PlannedMount::Type::kHost)
      hello.writable.push_back(mount.path);
  }
  return {parts_.caller,
          parts_.loop,
          std::move(setup_.listener),
          std::move(hello),
          std::bind_front(&Sessions::OnRequest, this),
          std::bind_front(&Sessions::OnClose, this)};
}

absl::Status Sessions::Watch() {
  parts_.network.OnQuestion(std::bind_front(&Questions::Ask, &questions_));
  parts_.reporter.AlsoTell(std::bind_front(&CommandTable::TellAll, &commands_));
  RETURN_IF_ERROR(server_.Watch());
  // Someone is at a run in the foreground, so it is never idle.
  if (setup_.detachment == nullptr || !parts_.policy.limits.idle) return absl::OkStatus();
  const auto is_busy = [this] {
    return commands_.is_busy() || !attached_.empty() || !questions_.Open().empty() ||
           parts_.controller.freezer().IsFrozen();
  };
  idle_.emplace(IdleWatch::Parts{
      parts_.loop, parts_.cgroup, *parts_.policy.limits.idle, is_busy,
      [this] { return visits_ + setup_.log.size() + parts_.network.inbound_connections(); },
      [this] { parts_.controller.Kill(RunResult::ByLimit("idle")); }});
  return absl::OkStatus();
}

void Sessions::OnRequest(SessionId session, const SessionRequest& request,
                         const std::vector<Fd>& fds) {
  absl::Status status;
  std::visit(
      Overloaded{
          [&](const to_sandbox::Exec& exec) { status = Exec(session, exec, fds); },
          [&](const to_sandbox::Attach&) { status = Attach(session); },
          [&](const to_sandbox::Signal& signal) { commands_.Signal(session, signal.number); },
          [&](const to_sandbox::Resize& resize) { Resize(session, resize.size); },
          [&](const to_sandbox::Look&) { server_.Send(session, Look()); },
          [&](const to_sandbox::Answer& answer) { Answer(session, answer); },
          [&](const to_sandbox::Freeze& freeze) { status = Freeze(session, freeze.frozen); },
          [&](const to_sandbox::End&) {
            parts_.controller.Kill(RunResult::ByOperator(server_.PeerOfSession(session).name));
          }},
      request);
  if (!status.ok()) server_.Refuse(session, status);
}

void Sessions::OnClose(SessionId session) {
  attached_.erase(session);
  commands_.OnClose(session);
}

absl::Status Sessions::Exec(SessionId session, const to_sandbox::Exec& request,
                            const std::vector<Fd>& fds) {
  if (!setup_.runs_commands)
    return Error("the ", NameIn(kTierNames, parts_.policy.tier),
                 " tier runs nothing beside its module");
  if (parts_.controller.freezer().IsFrozen())
    return Error("the sandbox ", Quoted(parts_.reporter.sandbox()),
                 " is frozen; `picket ps` says why, and `picket resume` thaws it");
  RETURN_IF_ERROR(parts_.network.CheckSecretsAbsent(request.args, "the command"));
  RETURN_IF_ERROR(parts_.network.CheckSecretsAbsent(request.env, "a variable for the command"));
  visits_++;
  setup_.note_processes(true);
  absl::Status started = commands_.Start(session, request, fds);
  // Init reports that it is idle only after a command.
  if (!started.ok() && !has_processes_) setup_.note_processes(false);
  return started;
}

absl::Status Sessions::Attach(SessionId session) {
  if (setup_.detachment == nullptr)
    return Error("the sandbox ", Quoted(parts_.reporter.sandbox()),
                 " runs in the foreground, where it was started; to work beside it: picket exec ",
                 parts_.reporter.sandbox(), " -- bash");
  visits_++;
  std::optional<Pump>& keys = attached_[session];
  const from_sandbox::Attached reply{setup_.log.Modes()};
  if (setup_.detachment->terminal() < 0) {
    server_.Send(session, reply);
    return absl::OkStatus();
  }
  std::array<int, 2> ends{};
  RETURN_IF_ERROR(Check(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe"));
  const Fd clients_end(ends[1]);
  keys.emplace(Pump::Parts{parts_.loop, Fd(ends[0]), Duplicate(setup_.detachment->terminal())});
  server_.Send(session, reply, std::array{clients_end.get()});
  return absl::OkStatus();
}

void Sessions::Resize(SessionId session, int32_t size) {
  if (!attached_.contains(session)) return commands_.Resize(session, size);
  const winsize window = UnpackWindowSize(size);
  if (ioctl(setup_.detachment->terminal(), TIOCSWINSZ, &window) == 0) parts_.on_resize();
}

void Sessions::Answer(SessionId session, const to_sandbox::Answer& answer) {
  questions_.Answer(answer, server_.PeerOfSession(session).name,
                    [this, session](const absl::StatusOr<std::vector<std::string>>& entries) {
                      if (entries.ok())
                        return server_.Send(session, from_sandbox::Accepted{*entries});
                      server_.Send(session,
                                   from_sandbox::Refused{std::string(entries.status().message()),
                                                         absl::IsNotFound(entries.status())});
                    });
}

absl::Status Sessions::Freeze(SessionId session, bool frozen) {
  RETURN_IF_ERROR(frozen ? parts_.freezes.FreezeForOwner(server_.PeerOfSession(session).name)
                         : parts_.freezes.ThawForOwner());
  server_.Send(session, from_sandbox::Accepted{});
  return absl::OkStatus();
}

from_sandbox::State Sessions::Look() const {
  return {.frozen = parts_.controller.freezer().IsFrozen(),
          .cpu_ns = absl::ToInt64Nanoseconds(parts_.cgroup.CpuTime()),
          .memory = parts_.cgroup.MemoryInUse(),
          .memory_limit = parts_.policy.limits.memory.value_or(0),
          .questions = questions_.Open()};
}

}  // namespace picket
