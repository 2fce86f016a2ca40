// Everything that is said over the agent's socket. A supervisor or a hook of an earlier release may
// be at the other end, so names stay as they are, and a new field must be optional.
#ifndef PICKET_AGENT_API_MESSAGES_H_
#define PICKET_AGENT_API_MESSAGES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "audit/trail/run_result.h"
#include "audit/trail/sandbox_records.h"
#include "base/message.h"
#include "control/event_forwarder.h"
#include "policy/model.h"

namespace picket {

// ---- From any client

struct HelloRequest {
  static constexpr const char* kOp = "hello";
  struct Reply {
    HookSet hooks = HookSet::kTracepoints;
    std::string config;  // the file that the agent was given; empty for the default
    PICKET_FIELDS(hooks, config)
  };
  int version = 0;
  PICKET_FIELDS(version)
};

struct StatusRequest {
  static constexpr const char* kOp = "status";
  struct Reply {
    bool ready = false;
    // The generation of each policy resource that is in force, by its UID.
    std::optional<std::map<std::string, int64_t>> policies;
    PICKET_FIELDS(ready, policies)
  };
};

// Asks an agent that was started on demand to make way for another.
struct YieldRequest {
  static constexpr const char* kOp = "yield";
  using Reply = Done;
};

// ---- From a supervisor, in the order of a run

// What the agent needs to know of a rule, which events name by its position.
struct RuleSummary {
  std::string id;
  std::string action;
  std::string mode;
  PICKET_FIELDS(id, action, mode)
};

// Starts the trail. The reply comes with a lock that shows later agents that the supervisor lives.
struct ReserveRequest {
  static constexpr const char* kOp = "reserve";
  struct Reply {
    std::string trail;
    PICKET_FIELDS(trail)
  };
  std::string sandbox;
  std::string run;                   // tells this run from any other of that name
  std::vector<std::string> cgroups;  // the cgroup v2 group first; they need not exist yet
  HookSet hooks = HookSet::kTracepoints;
  std::vector<RuleSummary> rules;
  std::vector<std::string> marks;  // by bit
  Bytes tables;
  StartRecord start;
  PICKET_FIELDS(sandbox, run, cgroups, hooks, rules, marks, tables, start)
};

// Has the sensor judge the cgroup. The reply comes with Sensor::SupervisorFds.
struct ArmRequest {
  static constexpr const char* kOp = "arm";
  struct Reply {
    uint32_t slot = 0;
    PICKET_FIELDS(slot)
  };
  bool runtime = false;  // the cgroup holds gVisor or a virtual machine
  std::vector<uint16_t> host_ports;
  uint64_t relay_pipe = 0;  // the inode of a stdin that only Picket made a pipe
  PICKET_FIELDS(runtime, host_ports, relay_pipe)
};

// Claims a sandbox that this agent has inherited from another.
struct RejoinRequest {
  static constexpr const char* kOp = "rejoin";
  struct Reply {
    bool armed = false;
    PICKET_FIELDS(armed)
  };
  std::string trail;
  PICKET_FIELDS(trail)
};

// The reply comes with the descriptors that a gateway needs of the agent.
struct GatewayRequest {
  static constexpr const char* kOp = "gateway";
  using Reply = Done;
};

struct ChangePolicyRequest {
  static constexpr const char* kOp = "policy";
  using Reply = Done;
  Bytes tables;
  PolicyRecord change;
  PICKET_FIELDS(tables, change)
};

// The agent also sends this unasked, for the user to see.
struct ViolationNotice {
  static constexpr const char* kOp = "violation";
  uint64_t rule = 0;  // its position
  std::string id;
  std::string action;  // what the process did, in words
  bool happened = false;
  bool killed = false;
  uint8_t kind = 0;
  // The destination, if it has one.
  std::string host;
  int port = 0;
  std::string protocol;
  std::string why;  // what a check of the gateway's found
  // The process, and the first of its command, as the sandbox numbers them.
  std::optional<uint32_t> pid;
  std::optional<uint32_t> root_pid;
  PICKET_FIELDS(rule, id, action, happened, killed, kind, host, port, protocol, why, pid, root_pid)
};

// Takes the denials since the last such request, up to the moment of this one.
struct DenialsRequest {
  static constexpr const char* kOp = "denials";
  struct Reply {
    uint64_t skipped = 0;  // these came before the rest, and were too many to keep
    std::vector<ViolationNotice> denials;
    PICKET_FIELDS(skipped, denials)
  };
};

// Adds one of these to the trail.
struct RecordRequest {
  static constexpr const char* kOp = "record";
  struct Reply {
    uint64_t violations = 0;  // of a command that has ended
    PICKET_FIELDS(violations)
  };
  std::optional<CommandRecord> command;
  std::optional<QuestionRecord> question;
  PICKET_FIELDS(command, question)
};

// Reports have no reply.
struct LimitReport {
  static constexpr const char* kOp = "limit";
  std::string limit;
  std::string value;
  PICKET_FIELDS(limit, value)
};

struct FrozenReport {
  static constexpr const char* kOp = "frozen";
  std::string rule;  // empty where it is frozen for the `error`
  std::optional<std::string> error;
  std::optional<SnapshotRecord> snapshot;
  PICKET_FIELDS(rule, error, snapshot)
};

// The `error` of a FrozenReport is over.
struct ThawedReport {
  static constexpr const char* kOp = "thawed";
};

// Answers an AllowNotice.
struct AllowedReport {
  static constexpr const char* kOp = "allowed";
  uint64_t operator_ = 0;
  std::string error;  // empty on success
  PICKET_FIELDS(operator_, error)
};

// Ends the trail. The reply is the result, completed with what only the agent knows.
struct FinishRequest {
  static constexpr const char* kOp = "finish";
  using Reply = RunResult;
  RunResult end;
  PICKET_FIELDS(end)
};

// ---- From an operator. `user` is set where the service asks, for someone who is not root.

// The reply waits until the sandbox is gone.
struct KillRequest {
  static constexpr const char* kOp = "kill";
  using Reply = Done;
  std::string sandbox;
  std::string by;
  std::optional<uid_t> user;
  PICKET_FIELDS(sandbox, by, user)
};

struct ResumeRequest {
  static constexpr const char* kOp = "resume";
  using Reply = Done;
  std::string sandbox;
  std::string by;
  std::optional<uid_t> user;
  PICKET_FIELDS(sandbox, by, user)
};

// What a running sandbox can get besides an entry of egress. Each is as the flag of `run` takes it.
struct Widening {
  std::optional<std::string> publish;
  std::optional<std::string> host_port;
  std::optional<std::string> mount;
  PICKET_FIELDS(publish, host_port, mount)
};

struct AllowRequest {
  static constexpr const char* kOp = "allow";
  using Reply = Done;
  std::string sandbox;
  std::string by;
  std::string allow;  // an entry for the egress
  std::string for_;   // a duration, or empty
  std::optional<uid_t> user;
  std::optional<Widening> widening;  // in place of `allow`
  PICKET_FIELDS(sandbox, by, allow, for_, user, widening)
};

struct RetireRequest {
  static constexpr const char* kOp = "retire";
  struct Reply {
    uint64_t released = 0;
    PICKET_FIELDS(released)
  };
};

// The agent replaces the node's key, and then starts anew with it.
struct RotateKeyRequest {
  static constexpr const char* kOp = "rotate_key";
  using Reply = Done;
};

// ---- From the OCI hook or the NRI plugin, while a container's runtime waits

// Before a container is made.
struct SeccompRequest {
  static constexpr const char* kOp = "seccomp";
  struct Reply {
    std::optional<Json> profile;  // without one, it stays as it is
    PICKET_FIELDS(profile)
  };
  Json annotations;
  std::map<std::string, std::string> labels;
  std::optional<Json> profile;  // as the OCI specification has it; none is unconfined
  PICKET_FIELDS(annotations, labels, profile)
};

struct ContainerRequest {
  static constexpr const char* kOp = "container";
  struct Reply {
    bool settled = false;  // it is bound, or no policy selects it
    PICKET_FIELDS(settled)
  };
  std::string id;
  int32_t pid = 0;
  std::string root;
  bool shares_root = false;  // with the node
  Json annotations;          // this and the next are as the OCI specification has them
  Json process;
  std::optional<std::map<std::string, std::string>> labels;
  std::optional<Json> seccomp;
  // Through NRI: its first process is in its root already, and waits only to execute its command.
  std::optional<bool> created;
  PICKET_FIELDS(id, pid, root, shares_root, annotations, process, labels, seccomp, created)
};

// The runtime is about to start a container that it has created.
struct ContainerStartRequest {
  static constexpr const char* kOp = "container-start";
  using Reply = Done;
  std::string id;
  PICKET_FIELDS(id)
};

using AgentRequest =
    std::variant<HelloRequest, StatusRequest, YieldRequest, ReserveRequest, ArmRequest,
                 RejoinRequest, GatewayRequest, ChangePolicyRequest, ForwardedEvents, LimitReport,
                 FrozenReport, ThawedReport, AllowedReport, FinishRequest, KillRequest,
                 ResumeRequest, AllowRequest, RetireRequest, ContainerRequest,
                 ContainerStartRequest, DenialsRequest, RecordRequest, RotateKeyRequest,
                 SeccompRequest>;

// ---- From the agent

struct AgentReply {
  static constexpr const char* kOp = "reply";
  Json result;  // the request's Reply
  std::optional<std::string> error;
  PICKET_FIELDS(result, error)
};

// A freeze by this rule is in the trail, so `picket resume` will work.
struct FrozenNotice {
  static constexpr const char* kOp = "frozen";
  std::string rule;
  PICKET_FIELDS(rule)
};

// The agent has frozen the sandbox, since its trail has no room.
struct NoRoomNotice {
  static constexpr const char* kOp = "held";
  std::string error;
  std::optional<std::string> cause;  // to follow the word "frozen", unless the disk is at fault
  PICKET_FIELDS(error, cause)
};

// The agent has killed the sandbox for an operator.
struct StopNotice {
  static constexpr const char* kOp = "stop";
  RunResult why;
  PICKET_FIELDS(why)
};

struct ResumeNotice {
  static constexpr const char* kOp = "resume";
};

// A rule of the gateway's has begun a kill or a freeze, which the sandbox's state now shows.
struct StateNotice {
  static constexpr const char* kOp = "state";
};

// Passes on an operator's AllowRequest, since the policy is the supervisor's to change.
struct AllowNotice {
  static constexpr const char* kOp = "allow";
  uint64_t operator_ = 0;
  std::string by;
  std::string allow;
  std::string for_;
  std::optional<Widening> widening;
  PICKET_FIELDS(operator_, by, allow, for_, widening)
};

// A DenialsRequest would now get something. It is not repeated until one has been made.
struct DenialsNotice {
  static constexpr const char* kOp = "denials";
};

using AgentNotice = std::variant<ViolationNotice, FrozenNotice, NoRoomNotice, StopNotice,
                                 ResumeNotice, StateNotice, AllowNotice, DenialsNotice>;

}  // namespace picket

#endif  // PICKET_AGENT_API_MESSAGES_H_
