#include "control/gvisor/trace.h"

#include <sys/syscall.h>

#include "absl/strings/match.h"
#include "base/proto.h"
#include "bpf/abi.h"

namespace picket {
namespace {

// Field numbers, named as in gVisor's pkg/sentry/seccheck/points/*.proto.
namespace proto {
// Every message starts with its context, and every syscall's message goes on with its exit.
enum Common : uint8_t { kContextData = 1, kExit = 2 };
enum ContextData : uint8_t { kThreadId = 2, kThreadGroupId = 4, kCwd = 8 };
enum Exit : uint8_t { kResult = 1, kErrorno = 2 };
enum Start : uint8_t { kStartCwd = 3, kStartArgs = 4 };
enum CloneInfo : uint8_t { kCreatedThreadGroupId = 4 };
enum ExecveInfo : uint8_t { kBinaryPath = 2, kInfoArgv = 3 };
enum ExitNotifyParentInfo : uint8_t { kExitStatus = 2 };
enum Syscall : uint8_t { kSysno = 4, kArg1 = 5, kArg6 = 10 };
enum Socket : uint8_t { kSocketType = 5 };
// Open, Execve and Connect share the first three. Connect calls the third `address`.
enum FileCall : uint8_t { kFd = 4, kFdPath = 5, kPathname = 6, kOpenFlags = 7, kExecveArgv = 7 };
}  // namespace proto

void ReadContext(absl::string_view bytes, TraceMessage& message) {
  ForEachWireField(bytes, [&message](const WireField& field) {
    if (field.tag == proto::kThreadId) message.thread = static_cast<int32_t>(field.number);
    if (field.tag == proto::kThreadGroupId) message.pid = static_cast<int32_t>(field.number);
    if (field.tag == proto::kCwd) message.cwd = std::string(field.text);
  });
}

void ReadReturn(absl::string_view bytes, TraceMessage& message) {
  message.returned = true;
  ForEachWireField(bytes, [&message](const WireField& field) {
    if (field.tag == proto::kResult) message.result = static_cast<int64_t>(field.number);
    if (field.tag == proto::kErrorno) message.error = field.number;
  });
}

void ReadField(const WireField& field, TraceMessage& message) {
  const uint32_t tag = field.tag;
  const auto is = [&message](TraceMessage::Type type) { return message.type == type; };
  if (tag == proto::kContextData) return ReadContext(field.text, message);
  if (is(TraceMessage::kClone)) {
    if (tag == proto::kCreatedThreadGroupId) message.result = static_cast<int32_t>(field.number);
  } else if (is(TraceMessage::kExit)) {
    if (tag == proto::kExitStatus) message.result = static_cast<int32_t>(field.number);
  } else if (is(TraceMessage::kStart)) {
    if (tag == proto::kStartCwd) message.cwd = std::string(field.text);
    if (tag == proto::kStartArgs) message.args.emplace_back(field.text);
  } else if (is(TraceMessage::kExec)) {
    if (tag == proto::kBinaryPath) message.path = std::string(field.text);
    if (tag == proto::kInfoArgv) message.args.emplace_back(field.text);
  } else if (tag == proto::kExit) {
    ReadReturn(field.text, message);
  } else if (is(TraceMessage::kSyscall)) {
    if (tag == proto::kSysno) message.syscall = static_cast<int>(field.number % PK_SYSCALLS);
    if (tag >= proto::kArg1 && tag <= proto::kArg6)
      message.arguments.at(tag - proto::kArg1) = field.number;
  } else if (is(TraceMessage::kSocket)) {
    if (tag == proto::kSocketType) message.flags = field.number;
  } else {
    if (tag == proto::kFd) message.fd = static_cast<int32_t>(field.number);
    if (tag == proto::kFdPath) message.fd_path = std::string(field.text);
    if (tag == proto::kPathname) message.path = std::string(field.text);
    if (tag == proto::kOpenFlags && is(TraceMessage::kOpen)) message.flags = field.number;
    if (tag == proto::kExecveArgv && is(TraceMessage::kExecCall))
      message.args.emplace_back(field.text);
  }
}

}  // namespace

bool IsDecodedOnExit(int syscall) {
#ifdef __x86_64__
  if (syscall == SYS_open || syscall == SYS_creat) return true;
#endif
  return syscall == SYS_openat || syscall == SYS_connect;
}

bool IsFork(int syscall) {
#ifdef __x86_64__
  if (syscall == SYS_fork || syscall == SYS_vfork) return true;
#endif
  return syscall == SYS_clone;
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
  for (const char* name : {"execve/enter", "execveat/enter", "openat/exit", "connect/exit"})
    add(absl::StrCat("syscall/", name), true);
  // gVisor drops, uncounted, any message with text that is not UTF-8. A raw one has no text, and so
  // shows up the loss.
  std::set<int> raw = {SYS_openat, SYS_connect, SYS_execve, SYS_execveat, SYS_clone};
#ifdef __x86_64__
  for (const char* name : {"syscall/open/exit", "syscall/creat/exit"}) add(name, true);
  raw.insert({SYS_open, SYS_creat, SYS_fork, SYS_vfork});
#endif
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
    ForEachWireField(packet.substr(header.size),
                     [&message](const WireField& field) { ReadField(field, message); });
  } catch (const protozero::exception& error) {
    return Error("a message is malformed: ", error.what());
  }
  return message;
}

}  // namespace picket
