// The records of a trail that speak of the sandbox as a whole. docs/trail.md describes each field.
#ifndef PICKET_AUDIT_TRAIL_SANDBOX_RECORDS_H_
#define PICKET_AUDIT_TRAIL_SANDBOX_RECORDS_H_

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/reflect.h"

namespace picket {

struct CallerFields {
  uint32_t uid = 0;
  uint32_t gid = 0;
  std::string name;
  PICKET_FIELDS(uid, gid, name)
};

struct PodFields {
  std::string namespace_;
  std::string name;
  std::string container;
  std::string image;
  PICKET_FIELDS(namespace_, name, container, image)
};

struct ContainerFields {
  std::string id;
  std::string pod_uid;
  int32_t pid = 0;
  std::string cgroup;
  std::string resolver;
  std::vector<std::string> search;
  bool privileged = false;
  bool late = false;
  bool gvisor = false;
  bool pause = false;
  std::optional<bool> offline;                   // gVisor gives it no network
  std::optional<std::set<std::string>> refused;  // what its seccomp profile is known to refuse
  PICKET_FIELDS(id, pod_uid, pid, cgroup, resolver, search, privileged, late, gvisor, pause,
                offline, refused)
};

// What a piece of a trail says of the one before it.
struct PreviousPiece {
  std::string trail;
  std::string record;  // the hash of the last record before its end
  uint64_t ring_losses = 0;
  // Of a launched sandbox: the totals so far, and what `picket allow` has added.
  std::optional<Json> violations;
  std::optional<int64_t> lost;
  std::optional<std::vector<std::string>> allowed;
  std::optional<std::vector<uint16_t>>
      ports;  // published ones and the host's, by the sandbox's number
  PICKET_FIELDS(trail, record, ring_losses, violations, lost, allowed, ports)
};

struct StartRecord {
  static constexpr const char* kType = "start";
  bool is_lean() const { return detail == "lean"; }

  std::string tier;
  std::vector<std::string> command;
  std::optional<CallerFields> caller;
  std::string user;
  std::map<std::string, std::string> labels;
  std::string workspace;
  std::string home;
  std::optional<PodFields> pod;
  std::optional<ContainerFields> container;
  std::string sensor;
  std::string picket;
  std::optional<std::string> mandate;  // the hash of a container's effective policy
  Json policy;                         // in the keys of the policy language
  Json strengths;
  std::optional<std::string> detail;  // one of kTrailDetailNames; without it, full
  std::optional<Json> runtime;
  std::optional<Json> inputs;
  std::optional<bool> service;  // the caller came through the service, and not through sudo
  std::optional<bool> keep;
  std::optional<bool> ssh_agent;
  std::optional<Json> image;
  std::optional<Json> network;
  // The agent adds the rest.
  std::optional<std::string> host;
  std::optional<std::string> kernel;
  std::optional<std::string> key;
  std::optional<uint64_t> generation;
  std::optional<PreviousPiece> previous;
  PICKET_FIELDS(tier, command, caller, user, labels, workspace, home, pod, container, sensor,
                picket, mandate, policy, strengths, detail, runtime, inputs, service, keep,
                ssh_agent, image, network, host, kernel, key, generation, previous)
};

struct PolicyRecord {
  static constexpr const char* kType = "policy";
  // It has one of these five.
  std::optional<std::string> allow;   // an entry that is added to the egress
  std::optional<std::string> policy;  // the name of a container's next policy
  std::optional<Json> published;      // as in the start record
  std::optional<uint16_t> host_port;
  std::optional<std::string> mount;
  std::string by;
  std::optional<std::string> for_;
  std::optional<bool> expired;
  uint64_t generation = 0;
  PICKET_FIELDS(allow, policy, published, host_port, mount, by, for_, expired, generation)

  // The port of the sandbox's loopback that the change joins to the host's, if it does.
  std::optional<uint16_t> SharedPort() const {
    return published ? static_cast<uint16_t>(NumberOf(*published, "port")) : host_port;
  }
};

// The start or the end of a command that was run in the sandbox from outside.
struct CommandRecord {
  static constexpr const char* kType = "command";
  static constexpr const char* kStarted = "started";
  static constexpr const char* kEnded = "ended";
  int32_t number = 0;
  std::string state;
  std::string by;
  uint32_t uid = 0;
  std::vector<std::string> args;
  std::string cwd;
  // Only its end has the rest.
  std::optional<int32_t> pid;
  std::optional<int> status;
  std::optional<std::string> reason;
  std::optional<uint64_t> violations;  // the agent adds this
  PICKET_FIELDS(number, state, by, uid, args, cwd, pid, status, reason, violations)
};

// What became of a question. With one of the three after kAsked, the connection was let through.
enum class QuestionState { kAsked, kOnce, kRun, kAlways, kDenied, kTimeout, kEnded };

inline const auto& NamesOf(QuestionState /*state*/) {
  static constexpr std::array kNames = {"asked",  "once",    "run",  "always",
                                        "denied", "timeout", "ended"};
  return kNames;
}

constexpr bool IsYes(QuestionState state) {
  return state > QuestionState::kAsked && state < QuestionState::kDenied;
}

// A question whether a connection may be made, or its answer.
struct QuestionRecord {
  static constexpr const char* kType = "question";
  int32_t number = 0;
  QuestionState state = QuestionState::kAsked;
  std::string host;
  uint16_t port = 0;
  uint32_t pid = 0;  // of the process that connected first
  std::optional<std::string> by;
  PICKET_FIELDS(number, state, host, port, pid, by)
};

struct StateRecord {
  static constexpr const char* kType = "state";
  std::string state;
  std::optional<std::string> rule;
  std::optional<std::string> error;
  std::optional<std::string> by;
  PICKET_FIELDS(state, rule, error, by)
};

struct SnapshotProcess {
  int64_t pid = 0;
  int64_t parent_pid = 0;
  std::string program;
  // gVisor reports none of these.
  std::optional<std::vector<std::string>> args;
  std::optional<std::string> cwd;
  std::optional<std::vector<std::string>> open;
  PICKET_FIELDS(pid, parent_pid, program, args, cwd, open)
};

struct SnapshotConnection {
  uint32_t connection = 0;
  std::string host;
  uint16_t port = 0;
  uint32_t pid = 0;
  PICKET_FIELDS(connection, host, port, pid)
};

struct SnapshotRecord {
  static constexpr const char* kType = "snapshot";
  std::vector<SnapshotProcess> processes;
  std::optional<bool> truncated;
  std::optional<std::vector<SnapshotConnection>> connections;  // the agent adds these
  PICKET_FIELDS(processes, truncated, connections)
};

struct AgentRecord {
  static constexpr const char* kType = "agent";
  std::string picket;
  PICKET_FIELDS(picket)
};

}  // namespace picket

#endif  // PICKET_AUDIT_TRAIL_SANDBOX_RECORDS_H_
