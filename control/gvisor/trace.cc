#include "control/gvisor/trace.h"

#include <sys/syscall.h>

#include <protozero/pbf_reader.hpp>

#include "absl/strings/match.h"
#include "bpf/abi.h"

namespace picket {
namespace {

using protozero::pbf_reader;

// Unknown fields are passed over, and a field of the wrong type reads as empty.
struct WireField {
  uint32_t tag = 0;
  uint64_t number = 0;
  absl::string_view text;
};

template <typename Visit>
void ForEachField(absl::string_view bytes, const Visit& visit) {
  for (pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
    WireField field{reader.tag()};
    if (reader.wire_type() == protozero::pbf_wire_type::varint) {
      field.number = reader.get_uint64();
    } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
      const protozero::data_view view = reader.get_view();
      field.text = {view.data(), view.size()};
    } else {
      reader.skip();
    }
    visit(field);
  }
}

void ReadContext(absl::string_view bytes, TraceMessage& message) {
  ForEachField(bytes, [&message](const WireField& field) {
    if (field.tag == 2) message.thread = static_cast<int32_t>(field.number);
    if (field.tag == 4) message.pid = static_cast<int32_t>(field.number);
    if (field.tag == 8) message.cwd = std::string(field.text);
  });
}

void ReadReturn(absl::string_view bytes, TraceMessage& message) {
  message.returned = true;
  ForEachField(bytes, [&message](const WireField& field) {
    if (field.tag == 1) message.result = static_cast<int64_t>(field.number);
    if (field.tag == 2) message.error = field.number;
  });
}

void ReadField(const WireField& field, TraceMessage& message) {
  const uint32_t tag = field.tag;
  const auto is = [&message](TraceMessage::Type type) { return message.type == type; };
  if (tag == 1) return ReadContext(field.text, message);
  if (is(TraceMessage::kClone) || is(TraceMessage::kExit)) {
    if (tag == (is(TraceMessage::kClone) ? 4 : 2))
      message.result = static_cast<int32_t>(field.number);
  } else if (is(TraceMessage::kStart)) {
    if (tag == 3) message.cwd = std::string(field.text);
    if (tag == 4) message.args.emplace_back(field.text);
  } else if (is(TraceMessage::kExec)) {
    if (tag == 2) message.path = std::string(field.text);
    if (tag == 3) message.args.emplace_back(field.text);
  } else if (tag == 2) {
    ReadReturn(field.text, message);
  } else if (is(TraceMessage::kSyscall)) {
    if (tag == 4) message.syscall = static_cast<int>(field.number % PK_SYSCALLS);
    if (tag >= 5 && tag <= 10) message.arguments.at(tag - 5) = field.number;
  } else if (is(TraceMessage::kSocket)) {
    if (tag == 5) message.flags = field.number;
  } else {
    if (tag == 4) message.fd = static_cast<int32_t>(field.number);
    if (tag == 5) message.fd_path = std::string(field.text);
    if (tag == 6) message.path = std::string(field.text);
    if (tag == 7 && is(TraceMessage::kOpen)) message.flags = field.number;
    if (tag == 7 && is(TraceMessage::kExecCall)) message.args.emplace_back(field.text);
  }
}

}  // namespace

bool IsDecodedOnExit(int syscall) {
  return syscall == SYS_open || syscall == SYS_openat || syscall == SYS_creat ||
         syscall == SYS_connect;
}

Json TraceConfig(const std::string& endpoint, const std::set<int>& syscalls, bool for_pods) {
  Json points;
  const auto add = [&points](const std::string& name, bool with_folder) {
    Json point = {{"name", name}, {"context_fields", Json::array({"thread_id", "group_id"})}};
    if (with_folder) point["context_fields"].push_back("cwd");
    if (absl::StrContains(name, "at/") && !absl::StrContains(name, "creat"))
      point["optional_fields"] = Json::array({"fd_path"});
    points.push_back(std::move(point));
  };
  for (const char* name : {"sentry/clone", "sentry/execve", "sentry/exit_notify_parent",
                           "syscall/socket/exit", "syscall/connect/enter"})
    add(name, false);
  if (for_pods) add("container/start", false);
  for (const char* name :
       {"execve/enter", "execveat/enter", "open/exit", "openat/exit", "creat/exit", "connect/exit"})
    add(absl::StrCat("syscall/", name), true);
  // gVisor drops, uncounted, any message with text that is not UTF-8. A raw one has no text, and so
  // shows up the loss.
  std::set<int> raw = {SYS_open,     SYS_openat, SYS_creat, SYS_connect, SYS_execve,
                       SYS_execveat, SYS_clone,  SYS_fork,  SYS_vfork};
  raw.insert(syscalls.begin(), syscalls.end());
  // gVisor has no point for later calls, and fails them with ENOSYS.
  for (const int syscall : raw) {
    if (syscall > SYS_epoll_pwait2) continue;
    // It says which process made a call only if the entry is traced too.
    for (const char* end : {"/enter", "/exit"})
      add(absl::StrCat("syscall/sysno/", syscall, end), false);
  }
  // A full socket holds the workload up for about ten seconds before a message is dropped.
  const Json sink = {{"name", "remote"}, {"config", {{"endpoint", endpoint}, {"retries", 1000}}}};
  return {
      {"trace_session", {{"name", "Default"}, {"points", points}, {"sinks", Json::array({sink})}}}};
}

absl::StatusOr<TraceMessage> TraceMessage::Parse(absl::string_view packet) {
  struct {
    uint16_t size;
    uint16_t type;
    uint32_t dropped;
  } header{};
  if (packet.copy(reinterpret_cast<char*>(&header), sizeof(header)) < sizeof(header) ||
      header.size < sizeof(header) || header.size > packet.size())
    return Error("a message has no header");
  TraceMessage message{.type = header.type, .dropped = header.dropped};
  try {
    ForEachField(packet.substr(header.size),
                 [&message](const WireField& field) { ReadField(field, message); });
  } catch (const protozero::exception& error) {
    return Error("a message is malformed: ", error.what());
  }
  return message;
}

}  // namespace picket
