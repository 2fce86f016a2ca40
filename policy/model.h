// A policy, checked and merged.
#ifndef PICKET_POLICY_MODEL_H_
#define PICKET_POLICY_MODEL_H_

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "bpf/abi.h"
#include "policy/network_options.h"
#include "policy/parse/yaml.h"
#include "policy/selector.h"

namespace picket {

// Each list of names is in the order of its enumeration or its bits.
template <size_t N>
using Names = std::array<absl::string_view, N>;

inline constexpr Names<13> kKindNames = {"exec", "file",        "connect", "syscall", "dns",
                                         "http", "fork",        "exit",    "close",   "model",
                                         "tool", "tool_result", "listen"};
// The kinds that a rule can be on, and their names.
inline constexpr std::array kRuleKinds = {PK_EXEC, PK_FILE, PK_CONNECT, PK_SYSCALL,
                                          PK_DNS,  PK_HTTP, PK_TOOL,    PK_LISTEN};
inline constexpr Names<8> kRuleKindNames = {"exec", "file", "connect", "syscall",
                                            "dns",  "http", "tool",    "listen"};
inline constexpr Names<5> kActionNames = {"record", "alert", "deny", "freeze", "kill"};
inline constexpr Names<7> kAccessNames = {"read",   "write", "create", "delete",
                                          "rename", "link",  "chmod"};
inline constexpr Names<4> kProtocolNames = {"tcp", "udp", "unix", "icmp"};
// The first is PK_FROM_SANDBOX.
inline constexpr Names<3> kOriginNames = {"sandbox", "commit", "kept"};
inline constexpr Names<4> kSeverityNames = {"low", "medium", "high", "critical"};

inline constexpr Names<8> kUnknownNames = {"path",     "args",    "program", "parent",
                                           "ancestor", "written", "host",    "rules"};

enum class Mode { kEnforce, kAudit };
inline constexpr Names<2> kModeNames = {"enforce", "audit"};

// A lean trail folds more, and counts failed look-ups.
enum class TrailDetail { kLean, kFull };
inline constexpr Names<2> kTrailDetailNames = {"lean", "full"};

// What a trail keeps of the traffic with models.
enum class ModelDetail { kNone, kCalls, kFull };
inline constexpr Names<3> kModelDetailNames = {"none", "calls", "full"};

// The fact that a tool call went to an MCP server. No tool call has a standard input.
inline constexpr pk_fact kMcpFact = PK_STDIN_PIPE;

enum class Strength { kUnsupported, kDetected, kStopped, kPrevented };
inline constexpr Names<4> kStrengthNames = {"unsupported", "detected", "stopped", "prevented"};

// The first three are a Linux kernel's. The last is gVisor's trace stream.
enum class HookSet { kTracepoints, kLsm, kFmodRet, kTrace };
inline constexpr Names<3> kHookSetNames = {"tracepoints", "lsm", "fmod_ret"};
inline constexpr Names<4> kSensorNames = {"tracepoints", "lsm", "fmod_ret", "gvisor"};

// Whether the sensor judges operations at the kernel's security hooks, where it can refuse them.
constexpr bool CanRefuse(HookSet hooks) {
  return hooks == HookSet::kLsm || hooks == HookSet::kFmodRet;
}

enum class TierName { kProcess, kContainer, kGvisor, kMicrovm, kWasm, kPod };
inline constexpr Names<6> kTierNames = {"process", "container", "gvisor", "microvm", "wasm", "pod"};
// The last is for containers that Picket guards, but does not launch.
inline constexpr auto kLaunchedTierNames = std::span(kTierNames).first<5>();

// Each picks the tier at its own position.
enum class Threat { kLow, kMedium, kHigh, kCritical };

enum class WorkspaceMode { kDirect, kReadOnly, kReview };
inline constexpr Names<3> kWorkspaceModeNames = {"direct", "read-only", "review"};

// What ends when the workload passes its memory limit.
enum class OomKill { kSandbox, kProcess };
inline constexpr Names<2> kOomKillNames = {"sandbox", "process"};

enum class Field {
  kProgram,
  kParent,
  kAncestor,
  kMarked,
  kArgs,
  kCommand,
  kWritten,
  kStdin,
  kPath,
  kAccess,
  kExists,
  kHost,
  kCidr,
  kPort,
  kProtocol,
  kName,
  kFlags,
  kFailed,
  kOutside,
  kMethod,
  kOrigin,
  kInput,
  kRepeats,
  kMcp,
  kSubcommand,
  kOptions,
  kOperands,
  kRef,
};
inline constexpr Names<28> kFieldNames = {
    "program",  "parent",  "ancestor", "marked",     "args",    "command",  "written",
    "stdin",    "path",    "access",   "exists",     "host",    "cidr",     "port",
    "protocol", "name",    "flags",    "failed",     "outside", "method",   "origin",
    "input",    "repeats", "mcp",      "subcommand", "options", "operands", "ref"};

template <size_t N, typename Enum>
std::string NameIn(const Names<N>& names, Enum value) {
  return std::string(names.at(static_cast<size_t>(value)));
}

struct Value {
  std::string text;
  Location where;
};

using AnyOf = std::vector<Value>;

struct Condition {
  Field field = Field::kProgram;
  std::vector<AnyOf> all;
};

// Holds when all its conditions do.
struct Clause {
  std::vector<Condition> conditions;

  const Condition* Find(Field field) const {
    for (const Condition& condition : conditions) {
      if (condition.field == field) return &condition;
    }
    return nullptr;
  }
};

// Texts that only user space has, which `when` can match.
enum class TextField {
  kExecutable,
  kParentExecutable,
  kCommandLine,
  kParentCommandLine,
  kCwd,
  kUser,
  kOlderThan,
  kImage,
  kUid,
  kCapabilities,
  kTerminal,
  kPrivileged,
  kSha256,
  // Only some kinds of event have the rest.
  kFullPath,
  kHostname,
  kIp,
  kDirection,
  kRequestedPath,
  kSymlinkTarget,
  kMode,
  kTruncates,
  kArg0,  // the other arguments follow it
};
inline constexpr Names<31> kTextFieldNames = {"executable",
                                              "parent_executable",
                                              "command_line",
                                              "parent_command_line",
                                              "cwd",
                                              "user",
                                              "older_than",
                                              "image",
                                              "uid",
                                              "capabilities",
                                              "terminal",
                                              "privileged",
                                              "sha256",
                                              "full_path",
                                              "hostname",
                                              "ip",
                                              "direction",
                                              "requested_path",
                                              "symlink_target",
                                              "mode",
                                              "truncates",
                                              "arg0",
                                              "arg1",
                                              "arg2",
                                              "arg3",
                                              "arg4",
                                              "arg5",
                                              "arg6",
                                              "arg7",
                                              "arg8",
                                              "arg9"};

// A condition of `when`.
struct Expression {
  enum class Type { kAll, kAny, kNot, kField, kGlob, kCasedGlob, kRegex };

  Type type = Type::kAll;
  std::vector<Expression> parts;  // of the first three
  Condition condition;            // of the rest, whose last three use only its values
  TextField text = TextField::kExecutable;
};

struct Rate {
  int64_t count = 0;
  absl::Duration per;
};

struct Example {
  bool should_hit = false;
  Yaml::Ptr event;
};

struct Rule {
  std::string id;
  Location where;
  bool built_in = false;
  bool of_node = false;
  bool of_runtime = false;  // judges the processes of a runtime, not those of its workload
  // The pk_access bits that the sandbox's mounts prevent wherever it matches. Of a rule on
  // syscalls: 1 where a container's seccomp profile does.
  uint32_t fenced = 0;
  bool never_matched = false;  // has no conditions: the gateway's own checks name it
  pk_kind kind = PK_EXEC;
  Clause match;
  std::vector<Clause> except;
  std::optional<Expression> when;
  bool ignore_case = false;
  bool in_user_space = false;  // judged by the agent, as it records
  pk_action action = PK_ALERT;
  Mode mode = Mode::kEnforce;
  std::string severity = "medium";
  std::string reason;
  std::string title;
  std::string author;
  std::vector<std::string> tags;
  std::vector<std::string> marks;
  std::optional<Rate> rate;
  std::optional<Strength> require;
  std::vector<Example> examples;

  bool blocks() const { return action >= PK_DENY && mode == Mode::kEnforce; }
};

struct Limits {
  std::optional<absl::Duration> timeout;
  std::optional<absl::Duration> cpu_time;
  std::optional<int64_t> memory;
  std::optional<double> cpus;
  std::optional<int64_t> pids;
  std::optional<int64_t> disk;
  std::optional<int64_t> upload;
  std::optional<absl::Duration> idle;
  std::optional<int64_t> tokens;
};

struct MountRequest {
  std::string path;  // may start with `~`, the caller's home, or `${workspace}`
  bool writable = false;
  Location where;
  bool optional = false;  // left out where the host lacks it
};

// A file or folder of a tool's settings, of which the workload gets a copy.
struct SettingsRequest {
  std::string path;                  // may start with `~`
  std::vector<std::string> without;  // the keys that the copy leaves out
  Location where;
};

struct EnvRequest {
  std::string name;
  std::optional<std::string> value;  // without one, the caller's
};

struct EgressEntry {
  std::string host;  // a glob; empty where `cidr` is given
  std::string cidr;
  std::vector<std::string> ports;  // empty: 80 and 443
  std::vector<std::string> methods;
  std::vector<std::string> paths;
  bool model = false;
  bool peer = false;  // the host is the name of another sandbox
  Location where;
  bool mcp = false;

  bool restricts_http() const { return !methods.empty() || !paths.empty(); }
};

struct SecretRequest {
  std::string name;
  std::vector<std::string> hosts;
  std::string variable;  // the caller's; empty where `file` is given
  std::string file;      // may start with `~`
  bool optional = false;
  Location where;
};

struct Policy {
  std::string name;
  TierName tier = TierName::kContainer;
  std::optional<Threat> threat;
  std::optional<Value> image;  // a path, with any `:TAG`, or a registry's reference
  bool root = false;           // the workload is root in a user namespace of a guest
  bool disks = false;          // a guest gets copies of its folders
  bool allows_emulation = false;
  std::optional<WorkspaceMode> workspace_mode;  // without one, direct
  bool protects_git = true;
  bool undo = false;
  bool keep = false;
  bool ssh_agent = false;
  bool fails_on_violation = false;
  OomKill oom_kill = OomKill::kSandbox;
  bool nested_namespaces = false;          // those that a browser's own sandbox needs
  std::vector<std::string> state;          // folders below `~` that are kept from run to run
  std::map<std::string, std::string> etc;  // files below /etc, by FOLDER/NAME
  std::vector<std::string> files;          // that it was read from
  std::vector<MountRequest> mounts;
  std::vector<SettingsRequest> settings;
  std::vector<EnvRequest> env;
  Limits limits;
  std::optional<TrailDetail> trail_detail;  // without one, it depends on who reads the trail
  ModelDetail model_detail = ModelDetail::kNone;
  HookSet hooks = HookSet::kTracepoints;  // those that will see the workload
  std::vector<EgressEntry> egress;
  std::optional<std::vector<EgressEntry>> node_egress;  // a ceiling on that
  bool has_egress = false;                              // some file gives the key
  std::vector<std::vector<EgressEntry>> other_egress;  // of a pod's other policies; each must allow
  std::vector<uint16_t> host_ports;
  NetworkOptions network;
  bool asks = false;  // a connection that the egress lacks waits for a person
  absl::Duration ask_timeout = absl::Minutes(1);
  std::vector<SecretRequest> secrets;
  std::vector<Rule> rules;
  std::optional<Selector> select;
  std::optional<Value> launcher_key;  // the first that only `run` can honour

  bool has_open_egress() const { return tier == TierName::kPod && !has_egress; }
};

// What `${workspace}` and `~` stand for in one sandbox.
struct Anchors {
  std::string workspace;
  std::string home;
};

}  // namespace picket

#endif  // PICKET_POLICY_MODEL_H_
