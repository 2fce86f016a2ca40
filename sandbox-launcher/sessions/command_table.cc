#include "sandbox-launcher/sessions/command_table.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/child.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/compile/egress_rules.h"
#include "sandbox-launcher/supervisor/reporter.h"

namespace picket {
namespace {

// How long a command has to tidy up once its client has gone, and to die once it is killed.
constexpr absl::Duration kCommandGrace = absl::Seconds(2);
constexpr const char* kEndedWithSandbox = "sandbox";

std::string DescribeSandboxEnd(const RunResult& result, const Limits& limits) {
  if (result.rule) return "a rule killed the sandbox";
  if (result.limit)
    return absl::StrCat("the ", *result.limit, " limit of ", LimitValue(limits, *result.limit),
                        " ended the sandbox");
  if (result.by) return "the sandbox was ended by " + *result.by;
  return result.exited() ? "the sandbox ended with its main command"
                         : "the sandbox ended: " + result.error.value_or("");
}

}  // namespace

WorkloadSpec CommandTable::WorkloadOf(const to_sandbox::Exec& request) const {
  WorkloadSpec workload = parts_.workload;
  workload.arguments = request.args;
  workload.settings.inherited.ignored_signals = 0;
  std::vector<std::string> variables = request.env;
  if (!request.cwd.empty()) {
    workload.folder = AbsolutePath(request.cwd, workload.folder);
    variables.insert(variables.begin(), "PWD=" + workload.folder);
  }
  for (const std::string& variable : variables) {
    std::erase_if(workload.environment,
                  [prefix = variable.substr(0, variable.find('=') + 1)](const std::string& entry) {
                    return entry.starts_with(prefix);
                  });
    workload.environment.push_back(variable);
  }
  return workload;
}

absl::Status CommandTable::Start(SessionId session, const to_sandbox::Exec& request,
                                 const std::vector<Fd>& fds) {
  if (request.args.empty() || Running(session) != nullptr ||
      !std::ranges::all_of(request.env,
                           [](const std::string& entry) { return entry.find('=') + 1 > 1; }))
    return Error("a command needs a program, and each variable a name");
  for (const auto& texts : {request.args, request.env, {request.cwd}}) {
    if (std::ranges::any_of(texts,
                            [](const std::string& text) { return absl::StrContains(text, '\0'); }))
      return Error("a command's arguments, variables and folder cannot hold a zero byte");
  }
  const int32_t number = ++started_;
  const auto settle_later = [this, number] {
    parts_.loop.After(absl::ZeroDuration(), [this, number] { Settle(number); });
  };
  Command& command =
      commands_.try_emplace(number, parts_.loop, parts_.log, settle_later).first->second;
  absl::Cleanup forget = [this, number] { commands_.erase(number); };
  WorkloadSpec workload = WorkloadOf(request);
  ASSIGN_OR_RETURN(const std::vector<Fd> own,
                   command.streams.Open(request, fds, parts_.is_remote, workload.settings));
  const SessionServer::Peer peer = parts_.server.PeerOfSession(session);
  command.session = session;
  command.record = {number,       CommandRecord::kStarted, peer.name, peer.uid,
                    request.args, workload.folder};
  if (const absl::Status recorded = parts_.agent.Call(RecordRequest{command.record}).status();
      !recorded.ok())
    return Error("the agent cannot record the command: ", recorded.message());
  std::move(forget).Cancel();

  std::vector<int> passed;
  std::ranges::transform(own, std::back_inserter(passed), &Fd::get);
  if (!parts_.init.Start(number, workload, std::move(passed)).ok()) {
    End(command, InitMessage{InitMessage::kCannotPrepare, errno});
    return absl::OkStatus();
  }
  if (Fd master = command.streams.TakeRemoteTerminal(); master.valid())
    GiveTerminal(command, std::move(master));
  if (request.timeout_ns <= 0) return absl::OkStatus();
  command.timer.Set(absl::Nanoseconds(request.timeout_ns),
                    [this, &command, limit = absl::Nanoseconds(request.timeout_ns)] {
                      command.ended_early = {
                          .status = kStatusTimeout,
                          .reason = "timeout",
                          .message = absl::StrCat("the command passed its time limit of ",
                                                  absl::FormatDuration(limit))};
                      Kill(command);
                    });
  return absl::OkStatus();
}

void CommandTable::GiveTerminal(Command& command, Fd master) {
  const absl::StatusOr<Fd> socket = command.streams.JoinTerminal(std::move(master));
  if (!socket.ok()) return Kill(command);
  if (!command.session) return command.streams.DropSinks();
  parts_.server.Send(*command.session, from_sandbox::TerminalOpened{}, std::array{socket->get()});
}

CommandTable::Command* CommandTable::Running(SessionId session) {
  for (auto& [number, command] : commands_) {
    if (command.session == session && !command.result) return &command;
  }
  return nullptr;
}

void CommandTable::Signal(SessionId session, int signal) {
  if (const Command* command = Running(session))
    parts_.init.Send(
        {.type = InitMessage::kSignal, .value = signal, .command = command->record.number});
}

void CommandTable::Resize(SessionId session, int32_t size) {
  const Command* command = Running(session);
  if (command == nullptr) return;
  command->streams.Resize(size);
  parts_.init.Send(
      {.type = InitMessage::kResize, .value = size, .command = command->record.number});
}

// In a frozen sandbox init acts only after the thaw, which the client need not wait for.
void CommandTable::Kill(Command& command) {
  parts_.init.Send({.type = InitMessage::kEnd, .command = command.record.number});
  command.timer.Set(kCommandGrace, [this, &command] { End(command, std::nullopt); });
}

void CommandTable::OnClose(SessionId session) {
  Signal(session, SIGHUP);
  for (auto& [number, command] : commands_) {
    if (command.session != session) continue;
    command.session.reset();
    command.streams.DropSinks();
    if (command.result || command.ended_early) continue;
    command.ended_early = {.status = kStatusKilled, .reason = "abandoned"};
    command.timer.Set(kCommandGrace, [this, &abandoned = command] { Kill(abandoned); });
  }
}

void CommandTable::OnInit(InitLink::Report report) {
  const auto found = commands_.find(report.message.command);
  if (found == commands_.end() || found->second.result) return;
  Command& command = found->second;
  if (report.message.type == InitMessage::kTerminal) GiveTerminal(command, std::move(report.fd));
  if (report.message.type == InitMessage::kStarted) command.pid = report.message.value;
  // Its death may be only the first sign of the sandbox's.
  if (report.message.type >= InitMessage::kExited && parts_.catch_up())
    End(command, report.message);
}

void CommandTable::OnDenial(const ViolationNotice& denial, const Json& line) {
  for (auto& [number, command] : commands_) {
    if (command.pid == 0 || denial.root_pid != static_cast<uint32_t>(command.pid)) continue;
    if (denial.pid == denial.root_pid && (denial.killed || denial.kind == PK_EXEC))
      command.fatal_rule = denial.id;
    if (command.session) parts_.server.Notify(*command.session, {TextOf(line, "message"), line});
  }
}

void CommandTable::TellAll(const std::string& line) {
  for (const auto& [number, command] : commands_) {
    if (command.session) parts_.server.Notify(*command.session, {line});
  }
}

from_sandbox::Exited CommandTable::ResultOf(const Command& command,
                                            const InitMessage& report) const {
  const int value = report.value;
  if (report.type == InitMessage::kExited) return {ShellStatus(value), "exited"};
  if (report.type == InitMessage::kCannotExec)
    return {.status = value == ENOENT ? kStatusNotFound : kStatusCannotRun,
            .reason = "failed",
            .message = parts_.explain_exec_failure(command.record.args[0], value)};
  const std::string step = report.type == InitMessage::kCannotEnter
                               ? "cannot enter " + Quoted(command.record.cwd)
                               : "cannot start the command";
  return {.status = kStatusCannotStart,
          .reason = "failed",
          .message = absl::StrCat(step, ": ", std::strerror(value))};
}

void CommandTable::SetRule(const std::string& id, from_sandbox::Exited& result) const {
  const auto rule = std::ranges::find(parts_.policy.rules, id, &Rule::id);
  result.rule = id;
  result.rule_reason = rule != parts_.policy.rules.end() ? rule->reason : "";
}

void CommandTable::Record(Command& command) {
  from_sandbox::Exited& result = *command.result;
  CommandRecord& record = command.record;
  record.state = CommandRecord::kEnded;
  record.pid = command.pid;
  record.status = result.status;
  record.reason = result.reason;
  result.violations = parts_.agent.Record({record}).violations;
}

void CommandTable::End(Command& command, const std::optional<InitMessage>& report) {
  command.timer.Cancel();
  command.result =
      report && !command.ended_early
          ? ResultOf(command, *report)
          : command.ended_early.value_or(from_sandbox::Exited{kStatusKilled, "failed"});
  from_sandbox::Exited& result = *command.result;
  if (report && !command.session) result.status = ResultOf(command, *report).status;
  const bool may_be_denied = result.status == kStatusKilled || result.status == kStatusCannotRun;
  if (may_be_denied) parts_.take_denials(true);
  if (may_be_denied && command.fatal_rule) {
    result.reason = "rule";
    result.message.reset();
    SetRule(*command.fatal_rule, result);
  }
  Record(command);
  parts_.take_denials(false);
  if (parts_.policy.fails_on_violation && result.status == 0 && result.violations > 0)
    result.status = kStatusViolation;
  command.streams.Linger();
  Settle(command.record.number);
}

void CommandTable::Settle(int32_t number) {
  const auto found = commands_.find(number);
  if (found == commands_.end()) return;
  Command& command = found->second;
  if (!command.result || command.streams.has_reader()) return;
  if (command.session)
    parts_.server.Send(*std::exchange(command.session, std::nullopt), *command.result);
  command.pid = 0;
  if (!command.streams.is_open()) commands_.erase(found);
}

void CommandTable::Finish(const RunResult& result) {
  for (auto& [number, command] : commands_) {
    command.streams.Finish();
    if (command.result) continue;
    const bool timed_out = result.reason == EndReason::kTimeout;
    command.result = {timed_out ? kStatusTimeout : kStatusKilled, kEndedWithSandbox};
    Record(command);
  }
  if (!commands_.empty()) parts_.take_denials(false);
}

void CommandTable::Farewell(const RunResult& result) {
  for (auto& [number, command] : commands_) {
    if (!command.session || !command.result) continue;
    from_sandbox::Exited& exit = *command.result;
    if (exit.reason == kEndedWithSandbox) {
      exit.message = DescribeSandboxEnd(result, parts_.policy.limits);
      if (result.rule) SetRule(*result.rule, exit);
      if (result.rule)
        *exit.message += " " + Cite({.id = *result.rule, .reason = exit.rule_reason.value_or("")});
    }
    parts_.server.Send(*command.session, exit);
  }
}

bool CommandTable::is_busy() const {
  return std::ranges::any_of(commands_, [](const auto& each) { return !each.second.result; });
}

}  // namespace picket
