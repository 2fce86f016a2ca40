#include "agent/recording/event_fields.h"

#include <absl/strings/str_format.h>

#include <cstring>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/bit_names.h"
#include "base/child.h"
#include "policy/address.h"
#include "policy/model.h"
#include "policy/syscalls.h"

namespace picket {

namespace {

// For a field that is written only where it is false.
std::optional<bool> FalseUnless(bool holds) { return holds ? std::nullopt : std::optional(false); }

ExecRecord ExecRecordOf(const EventView& event) {
  ExecRecord exec{.cwd = event.Text(event->cwd), .written = (event->facts & PK_WRITTEN) != 0};
  for (const absl::string_view arg :
       absl::StrSplit(absl::StripSuffix(event.Text(event->args), {"\0", 1}), '\0'))
    exec.args.push_back(arg);
  if ((event->facts & PK_STDIN_PIPE) != 0) exec.stdin_ = "pipe";
  if ((event->facts & PK_STDIN_SOCKET) != 0) exec.stdin_ = "socket";
  WriteTraits(TraitsOf(event), exec);
  return exec;
}

FileRecord FileRecordOf(const EventView& event) {
  const auto origins = NamesOfBits(event->facts / PK_FROM_SANDBOX, kOriginNames);
  return {.path = event.Text(event->path),
          .target = OptionalText::IfNotEmpty(event.Text(event->target)),
          .exchange = (event->flags & PK_EXCHANGE) != 0,
          .resolved = FalseUnless((event->flags & PK_UNRESOLVED) == 0),
          .exists = FalseUnless((event->facts & PK_EXISTS) != 0),
          .access = NamesOfBits(event->access, kAccessNames),
          .origin = OptionalText::IfNotEmpty(origins.empty() ? "" : origins[0])};
}

void AddFile(const EventView& event, Fields& fields) {
  FileRecord file = FileRecordOf(event);
  const uint64_t detail = event->arguments[PK_FILE_DETAIL];
  const std::string mode =
      (detail & PK_HAS_MODE) != 0 ? absl::StrFormat("%04o", detail & 07777) : "";
  file.requested = OptionalText::IfNotEmpty(event.Text(event->cwd));
  file.symlink_target = OptionalText::IfNotEmpty(event.Text(event->args));
  file.mode = OptionalText::IfNotEmpty(mode);
  file.truncates = (detail & PK_TRUNCATES) != 0;
  fields.Add(file);
}

std::string IpOfEvent(const EventView& event) {
  Address address;
  std::memcpy(address.bytes.data(), event->address, address.bytes.size());
  return address.ToString();
}

void AddListen(const EventView& event, Fields& fields) {
  ListenRecord listen{.protocol = NamesOfBits(event->protocol, kProtocolNames).at(0),
                      .outside = (event->facts & PK_OUTSIDE) != 0};
  const std::string ip = IpOfEvent(event);
  if (event->protocol == PK_UNIX) {
    listen.path = event.Text(event->path);
  } else {
    listen.ip = ip;
    listen.port = event->port;
  }
  fields.Add(listen);
}

void AddConnect(const EventView& event, Fields& fields) {
  ConnectRecord connect;
  std::string ip;
  connect.protocol = NamesOfBits(event->protocol, kProtocolNames).at(0);
  if (event->protocol == PK_UNIX) {
    const FileRecord socket = FileRecordOf(event);
    connect.path = socket.path;
    connect.resolved = socket.resolved;
    connect.exists = socket.exists;
  } else {
    ip = IpOfEvent(event);
    connect.host = OptionalText::IfNotEmpty(event.Text(event->host));
    connect.ip = ip;
    connect.port = event->port;
    connect.outside = (event->facts & PK_OUTSIDE) != 0;
    connect.probe = (event->flags & PK_PROBE) != 0;
    if (event->number != 0) connect.connection_ = event->number;
  }
  fields.Add(connect);
}

absl::string_view VerdictName(uint8_t action) {
  return action == PK_RECORD ? Judgement::kAllow : kActionNames.at(action);
}

}  // namespace

ProcessTraits TraitsOf(const EventView& exec) {
  const uint64_t user = exec->arguments[PK_EXEC_USER];
  ProcessTraits traits{.started = absl::Nanoseconds(exec->mono_ns)};
  if ((user & PK_HAS_TRAITS) == 0) return traits;
  traits.uid = static_cast<uint32_t>(user);
  traits.capabilities = exec->arguments[PK_EXEC_CAPABILITIES];
  traits.has_terminal = (user & PK_HAS_TERMINAL) != 0;
  traits.is_privileged = (user & PK_IS_PRIVILEGED) != 0;
  return traits;
}

void AddActionFields(const EventView& event, Fields& fields) {
  const auto number = static_cast<int>(event->number);
  if (event->kind == PK_EXEC) {
    fields.Add(ExecRecordOf(event));
  } else if (event->kind == PK_FILE) {
    AddFile(event, fields);
  } else if (event->kind == PK_LISTEN) {
    AddListen(event, fields);
  } else if (event->kind == PK_CONNECT) {
    AddConnect(event, fields);
  } else if (event->kind == PK_SYSCALL) {
    const std::vector<absl::string_view> flags = FlagsShown(number, event->arguments);
    fields.Add(SyscallRecord{SyscallName(number), TextList(flags.begin(), flags.end())});
  } else if (event->kind == PK_EXIT) {
    fields.Add(ExitRecord{ShellStatus(number)});
  }
}

Judgement JudgementOf(const EventView& event, bool ancestors_cut) {
  Judgement judgement{
      .verdict = VerdictName(event->verdict),
      .outcome = Judgement::kOutcomes.at(event->outcome),
      .process_killed = (event->flags & PK_PROCESS_KILLED) != 0,
      .truncated =
          NamesOfBits(event->unknown | (ancestors_cut ? PK_UNKNOWN_ANCESTOR : 0), kUnknownNames)};
  if (event->enforced != event->verdict) judgement.enforced = VerdictName(event->enforced);
  if (event->error != 0) {
    const char* name = strerrorname_np(static_cast<int>(event->error));
    judgement.errno_ = name != nullptr ? name : "EINTR";
  }
  if ((event->flags & PK_OF_RUNTIME) != 0) judgement.sensor = Judgement::kHostSensor;
  if (event->generation != 0) judgement.generation = event->generation;
  return judgement;
}

}  // namespace picket
