// What a running sandbox's owner and its supervisor say to each other, over the sandbox's socket.
// Either may be of an earlier release, so names stay as they are, and a new field must be optional.
#ifndef PICKET_SANDBOX_LAUNCHER_SESSIONS_PROTOCOL_H_
#define PICKET_SANDBOX_LAUNCHER_SESSIONS_PROTOCOL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "audit/trail/sandbox_records.h"
#include "base/message.h"

namespace picket {

// More than the kernel allows for a command's arguments and environment.
inline constexpr size_t kLargestSessionMessage = 8 << 20;

namespace to_sandbox {

// Comes with stdin, stdout and stderr, each an anonymous pipe or the null device. It is answered by
// Exited, and the connection serves no other command.
struct Exec {
  static constexpr const char* kOp = "exec";
  std::vector<std::string> args;
  std::string cwd;               // relative to the workspace
  std::vector<std::string> env;  // NAME=VALUE, in addition to the sandbox's
  int64_t timeout_ns = 0;        // 0: none
  bool relays_input = false;     // the caller's own stdin is no pipe
  uint32_t terminal_fds = 0;     // bit n: a new terminal takes the place of descriptor n
  Bytes terminal_settings;       // a termios
  int32_t terminal_size = 0;     // as in InitMessage::kResize, here and below
  PICKET_FIELDS(args, cwd, env, timeout_ns, relays_input, terminal_fds, terminal_settings,
                terminal_size)
};

// Is answered by Attached.
struct Attach {
  static constexpr const char* kOp = "attach";
};

// These two are for the connection's command, and have no answer.
struct Signal {
  static constexpr const char* kOp = "signal";
  int number = 0;
  PICKET_FIELDS(number)
};

struct Resize {
  static constexpr const char* kOp = "resize";
  int32_t size = 0;
  PICKET_FIELDS(size)
};

// Is answered by State.
struct Look {
  static constexpr const char* kOp = "look";
};

// Settles the open question of that number, or else those on that HOST[:PORT]. This and the next
// are answered by Accepted.
struct Answer {
  static constexpr const char* kOp = "answer";
  std::optional<int32_t> number;
  std::string host;
  QuestionState state = QuestionState::kDenied;
  PICKET_FIELDS(number, host, state)
};

struct Freeze {
  static constexpr const char* kOp = "freeze";
  bool frozen = false;
  PICKET_FIELDS(frozen)
};

// The connection closes once the sandbox is gone.
struct End {
  static constexpr const char* kOp = "end";
};

}  // namespace to_sandbox

namespace from_sandbox {

// The first message.
struct Hello {
  static constexpr const char* kOp = "hello";
  std::string trail;
  std::vector<std::string> writable;  // the host's folders that the workload can change
  PICKET_FIELDS(trail, writable)
};

// May answer any request.
struct Refused {
  static constexpr const char* kOp = "refused";
  std::string error;
  std::optional<bool> no_such_question;
  PICKET_FIELDS(error, no_such_question)
};

struct Accepted {
  static constexpr const char* kOp = "accepted";
  std::vector<std::string> entries;  // for the policy's egress, after an answer of `always`
  PICKET_FIELDS(entries)
};

// Comes with a socket that stands for the master of the command's terminal.
struct TerminalOpened {
  static constexpr const char* kOp = "terminal";
};

// A line for the user.
struct Notice {
  static constexpr const char* kOp = "notice";
  std::string line;
  std::optional<Json> denial;  // as in $PICKET_DENIALS
  PICKET_FIELDS(line, denial)
};

// Follows the last of the command's output.
struct Exited {
  static constexpr const char* kOp = "exited";
  int status = 0;
  std::string reason;  // as in the trail's `command` record
  std::optional<std::string> rule;
  std::optional<std::string> rule_reason;
  std::optional<std::string> message;  // for the user, unless the command simply exited
  uint64_t violations = 0;
  PICKET_FIELDS(status, reason, rule, rule_reason, message, violations)
};

// Where the sandbox has a terminal, it comes with a pipe for keys.
struct Attached {
  static constexpr const char* kOp = "attached";
  std::string modes;  // the sequences that set the terminal's modes as they are now
  PICKET_FIELDS(modes)
};

struct OpenQuestion {
  int32_t number = 0;
  std::string host;
  uint16_t port = 0;
  uint32_t pid = 0;
  int64_t seconds_left = 0;
  PICKET_FIELDS(number, host, port, pid, seconds_left)
};

struct State {
  static constexpr const char* kOp = "state";
  bool frozen = false;
  int64_t cpu_ns = 0;
  int64_t memory = 0;
  int64_t memory_limit = 0;
  std::vector<OpenQuestion> questions;  // the oldest first
  PICKET_FIELDS(frozen, cpu_ns, memory, memory_limit, questions)
};

}  // namespace from_sandbox

using SessionRequest =
    std::variant<to_sandbox::Exec, to_sandbox::Attach, to_sandbox::Signal, to_sandbox::Resize,
                 to_sandbox::Look, to_sandbox::Answer, to_sandbox::Freeze, to_sandbox::End>;
using SessionEvent =
    std::variant<from_sandbox::Hello, from_sandbox::Refused, from_sandbox::Accepted,
                 from_sandbox::TerminalOpened, from_sandbox::Notice, from_sandbox::Exited,
                 from_sandbox::Attached, from_sandbox::State>;

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SESSIONS_PROTOCOL_H_
