// Every type of record in a trail. One struct serves both the writer and the readers, and lists the
// fields in their order on disk. docs/trail.md describes each field.
//
// The texts here are views: of an event while it is written, or of a Record while it is read.
#ifndef PICKET_AUDIT_TRAIL_RECORDS_H_
#define PICKET_AUDIT_TRAIL_RECORDS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <variant>

#include "audit/trail/fields.h"
#include "audit/trail/model_records.h"
#include "audit/trail/run_result.h"
#include "audit/trail/sandbox_records.h"

namespace picket {

// The fields that every record begins with.
struct RecordHeader {
  std::optional<int64_t> seq;  // a parsed record always has one
  absl::string_view time;
  int64_t mono = 0;
  absl::string_view sandbox;
  absl::string_view type;
  absl::string_view prev;
  PICKET_FIELDS(seq, time, mono, sandbox, type, prev)
};

// How an event was judged and what became of it. These fields follow the record's own.
struct Judgement {
  static constexpr absl::string_view kAllow = "allow";
  static constexpr std::array<absl::string_view, 3> kOutcomes = {"happened", "refused", "killed"};
  static constexpr absl::string_view kHostSensor = "host";

  bool is_violation() const { return !verdict.empty() && verdict != kAllow; }
  bool happened() const { return outcome == kOutcomes[0]; }
  bool refused() const { return outcome == kOutcomes[1]; }
  // Whether this was the runtime's own action, seen from the host, and not the workload's.
  bool by_runtime() const { return sensor == kHostSensor; }

  absl::string_view verdict;
  OptionalText enforced;
  absl::string_view outcome;
  OptionalText errno_;
  OptionalText sensor;
  OptionalFlag process_killed;
  OptionalList truncated;
  OptionalList marks;
  std::optional<uint64_t> generation;
  std::optional<uint64_t> folded;  // only an exit has this and the next
  std::optional<uint64_t> missing;
  TextList rules;
  PICKET_FIELDS(verdict, enforced, outcome, errno_, sensor, process_killed, truncated, marks,
                generation, folded, missing, rules)
};

// The process that a record is about. This object comes last in the record.
struct ProcessFields {
  static constexpr absl::string_view kName = "process";
  absl::string_view id;
  absl::string_view parent_id;
  std::optional<int64_t> pid;
  int64_t host_pid = 0;
  absl::string_view program;
  absl::string_view invoked_as;
  OptionalText interpreter;
  OptionalText parent;
  std::optional<TextList> ancestors;
  PICKET_FIELDS(id, parent_id, pid, host_pid, program, invoked_as, interpreter, parent, ancestors)
};

// Three lists of equal length, with an item for each program.
struct ProgramLists {
  TextList program;
  TextList invoked_as;
  TextList interpreter;
  PICKET_FIELDS(program, invoked_as, interpreter)
};

// A process that was already running when its piece of the trail began.
struct ProcessRecord {
  static constexpr const char* kType = "process";
  OptionalList args;
  OptionalText cwd;
  OptionalList parent_args;
  std::optional<ProgramLists> forebears;
  std::optional<int64_t> started;  // the `mono` of its last exec, whose record has the rest
  std::optional<int64_t> uid;
  OptionalList capabilities;
  OptionalFlag terminal;
  OptionalFlag privileged;
  OptionalText sha256;
  PICKET_FIELDS(args, cwd, parent_args, forebears, started, uid, capabilities, terminal, privileged,
                sha256)
};

struct ForkRecord {
  static constexpr const char* kType = "fork";
};

struct ExecRecord {
  static constexpr const char* kType = "exec";
  TextList args;
  absl::string_view cwd;
  bool written = false;
  OptionalText stdin_;
  std::optional<int64_t> uid;
  OptionalList capabilities;
  OptionalFlag terminal;
  OptionalFlag privileged;
  OptionalText sha256;
  OptionalText tool_call;
  OptionalText tool_link;
  PICKET_FIELDS(args, cwd, written, stdin_, uid, capabilities, terminal, privileged, sha256,
                tool_call, tool_link)
};

struct ExitRecord {
  static constexpr const char* kType = "exit";
  int64_t status = 0;
  PICKET_FIELDS(status)
};

struct FileRecord {
  static constexpr const char* kType = "file";

  bool only_reads() const { return access.size() == 1 && access[0] == "read"; }

  absl::string_view path;
  OptionalText target;
  OptionalFlag exchange;
  std::optional<bool> resolved;  // written only if false, as is the next
  std::optional<bool> exists;
  TextList access;
  OptionalText origin;
  OptionalText requested;
  OptionalText symlink_target;
  OptionalText mode;
  OptionalFlag truncates;
  PICKET_FIELDS(path, target, exchange, resolved, exists, access, origin, requested, symlink_target,
                mode, truncates)
};

// Files that a process looked for in vain, in a lean trail.
struct MissingRecord {
  static constexpr const char* kType = "missing";
  TextList paths;
  OptionalList folders;  // in which its program's further failed look-ups are only counted
  PICKET_FIELDS(paths, folders)
};

// The fields that the four types of network record share.
struct NetworkFields {
  absl::string_view host_or_ip() const { return host.empty() ? ip : host; }

  OptionalText protocol;
  OptionalText host;
  OptionalText ip;
  OptionalText method;
  OptionalText path;  // of a request, or of a Unix socket
  std::optional<bool> resolved;
  std::optional<bool> exists;
  OptionalText why;
  OptionalText error;
  std::optional<int64_t> port;
  std::optional<uint32_t> connection;
  std::optional<uint64_t> bytes_sent;
  std::optional<uint64_t> bytes_received;
  OptionalFlag outside;
  OptionalFlag inbound;
  OptionalFlag already_open;
  OptionalFlag probe;
  // The sensor's records have `connection` in this position. Readers always find it in the first.
  std::optional<uint32_t> connection_;
  OptionalList secrets;
  std::optional<int> status;
  std::optional<uint64_t> duration_ns;
  std::optional<TextList> refs;
  PICKET_FIELDS(protocol, host, ip, method, path, resolved, exists, why, error, port, connection,
                bytes_sent, bytes_received, outside, inbound, already_open, probe, connection_,
                secrets, status, duration_ns, refs)
};

struct ConnectRecord : NetworkFields {
  static constexpr const char* kType = "connect";
};

struct CloseRecord : NetworkFields {
  static constexpr const char* kType = "close";
};

struct DnsRecord : NetworkFields {
  static constexpr const char* kType = "dns";
};

struct HttpRecord : NetworkFields {
  static constexpr const char* kType = "http";
};

struct ListenRecord {
  static constexpr const char* kType = "listen";

  absl::string_view protocol;
  OptionalText ip;
  std::optional<int64_t> port;
  OptionalText path;
  OptionalFlag outside;
  PICKET_FIELDS(protocol, ip, port, path, outside)
};

struct SyscallRecord {
  static constexpr const char* kType = "syscall";
  absl::string_view name;
  OptionalList flags;
  PICKET_FIELDS(name, flags)
};

struct MarkRecord {
  static constexpr const char* kType = "mark";
  absl::string_view mark;
  OptionalText why;  // only where no event set the mark
  PICKET_FIELDS(mark, why)
};

struct LimitRecord {
  static constexpr const char* kType = "limit";
  absl::string_view limit;
  absl::string_view value;
  PICKET_FIELDS(limit, value)
};

struct GapRecord {
  static constexpr const char* kType = "gap";
  int64_t lost = 0;
  OptionalFlag uncounted;
  absl::string_view reason;
  // Where the kernel's ring buffer lost the events: how many it has lost in the whole run.
  std::optional<uint64_t> ring_losses;
  PICKET_FIELDS(lost, uncounted, reason, ring_losses)
};

struct CheckpointRecord {
  static constexpr const char* kType = "checkpoint";
  absl::string_view signature;
  PICKET_FIELDS(signature)
};

// An `end` record as it is read.
struct EndRecord : RunResult {
  absl::string_view reason_name;  // as stored, since a newer version may have more reasons
  absl::string_view signature;
};

// A record of a type that only a newer version knows.
struct UnknownRecord {
  static constexpr const char* kType = "";
};

// Code that must treat every type visits this without a catch-all case, so that a type which is
// added here does not compile until it is handled there.
using RecordBody =
    std::variant<UnknownRecord, StartRecord, ProcessRecord, ForkRecord, ExecRecord, ExitRecord,
                 FileRecord, MissingRecord, ConnectRecord, CloseRecord, DnsRecord, HttpRecord,
                 SyscallRecord, PolicyRecord, MarkRecord, LimitRecord, StateRecord, SnapshotRecord,
                 AgentRecord, CommandRecord, QuestionRecord, GapRecord, CheckpointRecord, EndRecord,
                 ModelRecord, ToolRecord, ToolResultRecord, ListenRecord>;

// The `type` of each alternative of RecordBody, in its order.
inline constexpr auto kRecordTypes = []<typename... R>(std::variant<R...>*) {
  return std::array{absl::string_view(R::kType)...};
}(static_cast<RecordBody*>(nullptr));

template <typename T, typename... Types>
concept OneOf = (std::is_same_v<T, Types> || ...);

}  // namespace picket

#endif  // PICKET_AUDIT_TRAIL_RECORDS_H_
