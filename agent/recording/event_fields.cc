#include "agent/recording/event_fields.h"

#include <cstring>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/child.h"
#include "policy/address.h"
#include "policy/model.h"
#include "policy/syscalls.h"

namespace picket {

namespace {

void AddExec(const EventView& event, Fields& fields) {
  const absl::string_view args = absl::StripSuffix(event.Text(event->args), {"\0", 1});
  fields.Texts("args", std::vector<absl::string_view>(absl::StrSplit(args, '\0')))
      .Text("cwd", event.Text(event->cwd))
      .Flag("written", (event->facts & PK_WRITTEN) != 0);
  if ((event->facts & PK_STDIN_PIPE) != 0) fields.Text("stdin", "pipe");
}

void AddPath(const EventView& event, Fields& fields) {
  fields.Text("path", event.Text(event->path));
  if (event->target.size > 0) fields.Text("target", event.Text(event->target));
  if ((event->flags & PK_EXCHANGE) != 0) fields.Flag("exchange", true);
  if ((event->flags & PK_UNRESOLVED) != 0) fields.Flag("resolved", false);
  if ((event->facts & PK_EXISTS) == 0) fields.Flag("exists", false);
}

void AddConnect(const EventView& event, Fields& fields) {
  fields.Text("protocol", NamesOfBits(event->protocol, kProtocolNames).at(0));
  if (event->protocol == PK_UNIX) return AddPath(event, fields);
  Address address;
  std::memcpy(address.bytes.data(), event->address, address.bytes.size());
  if (event->host.size > 0) fields.Text("host", event.Text(event->host));
  fields.Text("ip", address.ToString()).Number("port", event->port);
  if ((event->facts & PK_OUTSIDE) != 0) fields.Flag("outside", true);
  if ((event->flags & PK_PROBE) != 0) fields.Flag("probe", true);
  if (event->number != 0) fields.Number("connection", event->number);
}

void AddSyscall(const EventView& event, Fields& fields) {
  const auto syscall = static_cast<int>(event->number);
  fields.Text("name", SyscallName(syscall));
  if (const auto flags = FlagsShown(syscall, event->arguments); !flags.empty())
    fields.Texts("flags", flags);
}

}  // namespace

void AddActionFields(const EventView& event, Fields& fields) {
  if (event->kind == PK_EXEC) {
    AddExec(event, fields);
  } else if (event->kind == PK_FILE) {
    AddPath(event, fields);
    fields.Words("access", NamesOfBits(event->access, kAccessNames));
  } else if (event->kind == PK_CONNECT) {
    AddConnect(event, fields);
  } else if (event->kind == PK_SYSCALL) {
    AddSyscall(event, fields);
  } else if (event->kind == PK_EXIT) {
    fields.Number("status", ShellStatus(static_cast<int>(event->number)));
  }
}

absl::string_view VerdictName(uint8_t action) {
  return action == PK_RECORD ? "allow" : kActionNames.at(action);
}

void AddOutcomeFields(const EventView& event, bool ancestors_cut, Fields& fields) {
  constexpr Names<3> kOutcomes = {"happened", "refused", "killed"};
  fields.Word("verdict", VerdictName(event->verdict));
  if (event->enforced != event->verdict) fields.Text("enforced", VerdictName(event->enforced));
  fields.Word("outcome", kOutcomes.at(event->outcome));
  if (event->error != 0) {
    const char* name = strerrorname_np(static_cast<int>(event->error));
    fields.Word("errno", name != nullptr ? name : "EINTR");
  }
  if ((event->flags & PK_OF_RUNTIME) != 0) fields.Text("sensor", "host");
  if ((event->flags & PK_PROCESS_KILLED) != 0) fields.Flag("process_killed", true);
  if (const uint32_t cut = event->unknown | (ancestors_cut ? PK_UNKNOWN_ANCESTOR : 0); cut != 0) {
    fields.Texts("truncated", NamesOfBits(cut, kUnknownNames));
  }
}

}  // namespace picket
