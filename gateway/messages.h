// What a gateway and the agent say to each other. A pod's gateway outlives an upgrade of the agent,
// so names stay as they are, and a new field must be optional.
#ifndef PICKET_GATEWAY_MESSAGES_H_
#define PICKET_GATEWAY_MESSAGES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/message.h"

namespace picket {

// What was done. The agent takes it for hostile, since a gateway reads a workload's bytes.
struct NetworkAction {
  // The fields of the last four come ahead, in PieceReports.
  enum class Type { kConnect, kDns, kHttp, kClose, kModel, kTool, kToolResult, kGap };

  Type type = Type::kConnect;
  std::optional<std::string> protocol;
  std::optional<std::string> host;
  std::optional<std::string> ip;
  std::optional<std::string> method;
  std::optional<std::string> path;
  std::optional<std::string> why;
  std::optional<std::string> error;
  std::optional<uint16_t> port;
  std::optional<uint32_t> connection;
  std::optional<uint64_t> bytes_sent;
  std::optional<uint64_t> bytes_received;
  std::optional<bool> outside;
  std::optional<bool> inbound;
  std::optional<bool> already_open;
  std::optional<bool> probe;
  std::optional<std::vector<std::string>> secrets;
  std::optional<uint16_t> status;
  std::optional<uint64_t> duration_ns;
  std::optional<std::vector<std::string>> refs;
  PICKET_FIELDS(type, protocol, host, ip, method, path, why, error, port, connection, bytes_sent,
                bytes_received, outside, inbound, already_open, probe, secrets, status, duration_ns,
                refs)
};

inline const auto& NamesOf(NetworkAction::Type /*type*/) {
  static constexpr std::array kNames = {"connect", "dns",  "http",        "close",
                                        "model",   "tool", "tool_result", "gap"};
  return kNames;
}

// An action with its verdict, for the trail.
struct ActionReport {
  static constexpr const char* kOp = "record";
  NetworkAction record;
  std::vector<uint64_t> process;  // its ID, its parent's, its PID inside and its PID on the host
  uint8_t verdict = 0;
  uint8_t enforced = 0;
  std::vector<uint16_t> rules;
  uint16_t deciding_rule = 0;
  uint64_t marks = 0;
  uint64_t new_marks = 0;
  uint32_t unknown = 0;
  uint64_t generation = 0;
  std::optional<bool> awaited;      // the gateway waits for a GatewayAck
  std::optional<uint64_t> request;  // the record waits for the ReplyReports with this number
  PICKET_FIELDS(record, process, verdict, enforced, rules, deciding_rule, marks, new_marks, unknown,
                generation, awaited, request)
};

// What has become of an HTTP request so far.
struct ReplyReport {
  static constexpr const char* kOp = "progress";
  uint64_t request = 0;
  std::optional<uint16_t> status;
  std::optional<std::string> error;
  uint64_t bytes_sent = 0;
  uint64_t bytes_received = 0;
  bool is_last = false;
  PICKET_FIELDS(request, status, error, bytes_sent, bytes_received, is_last)
};

// A piece of the JSON text of the next ActionReport's record, which may be larger than a message.
struct PieceReport {
  static constexpr const char* kOp = "piece";
  static constexpr size_t kLargest = 15 << 10;
  Bytes bytes;
  bool is_first = false;
  PICKET_FIELDS(bytes, is_first)
};

// Says which name the virtual address with this index has.
struct NameReport {
  static constexpr const char* kOp = "name";
  uint32_t index = 0;
  std::string host;
  std::string ip;
  std::optional<bool> awaited;
  PICKET_FIELDS(index, host, ip, awaited)
};

// The gateway has reported everything, and is about to exit.
struct SignOffReport {
  static constexpr const char* kOp = "bye";
};

using GatewayToAgent =
    std::variant<ActionReport, NameReport, SignOffReport, ReplyReport, PieceReport>;

struct GatewayAck {
  static constexpr const char* kOp = "reply";
  std::optional<std::string> error;
  PICKET_FIELDS(error)
};

// A mark has been set, so open connections must be judged again.
struct MarksNotice {
  static constexpr const char* kOp = "marks";
};

using AgentToGateway = std::variant<GatewayAck, MarksNotice>;

}  // namespace picket

#endif  // PICKET_GATEWAY_MESSAGES_H_
