// How a run ended. It is the trail's `end` record and, with a few more fields, the object of
// --result.
#ifndef PICKET_AUDIT_TRAIL_RUN_RESULT_H_
#define PICKET_AUDIT_TRAIL_RUN_RESULT_H_

#include <array>
#include <csignal>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/reflect.h"
#include "base/status.h"

namespace picket {

inline constexpr int kStatusViolation = 123;
inline constexpr int kStatusTimeout = 124;
inline constexpr int kStatusCannotStart = 125;
inline constexpr int kStatusCannotRun = 126;
inline constexpr int kStatusNotFound = 127;
inline constexpr int kStatusKilled = 128 + SIGKILL;

enum class EndReason {
  kExited,
  kRule,
  kLimit,
  kTimeout,
  kOperator,
  kSupervisor,  // Picket itself could not go on
  kUnselected,  // no policy selects the container any more
  kRetired,
  kPolicy,  // with this reason or a later one, the trail goes on in another piece
  kSize,
  kKey,
};

inline const auto& NamesOf(EndReason /*reason*/) {
  static constexpr std::array kNames = {"exited",   "rule",       "limit",      "timeout",
                                        "operator", "supervisor", "unselected", "retired",
                                        "policy",   "size",       "key"};
  return kNames;
}

struct ResourceUsage {
  int64_t cpu_ns = 0;
  std::optional<int64_t> memory_peak;
  std::optional<int64_t> pids_peak;
  std::optional<int64_t> sensor_load_ns;  // in a guest
  PICKET_FIELDS(cpu_ns, memory_peak, pids_peak, sensor_load_ns)
};

struct RunResult {
  static constexpr const char* kType = "end";

  static RunResult Exited(int code) { return {.status = code}; }
  static RunResult ByRule(std::string id) {
    return {.status = kStatusKilled, .reason = EndReason::kRule, .rule = std::move(id)};
  }
  static RunResult ByLimit(const std::string& name) {
    if (name == "timeout" || name == "idle")
      return {.status = kStatusTimeout, .reason = EndReason::kTimeout, .limit = name};
    return {.status = kStatusKilled, .reason = EndReason::kLimit, .limit = name};
  }
  static RunResult ByOperator(std::string who, int code = kStatusKilled) {
    return {.status = code, .reason = EndReason::kOperator, .by = std::move(who)};
  }
  static RunResult Failure(absl::string_view why, int code = kStatusKilled) {
    return {.status = code, .reason = EndReason::kSupervisor, .error = std::string(why)};
  }

  // Notes that something the caller relies on was lost, so that the run cannot pass for a success.
  // An earlier error stays, and an OK status changes nothing.
  void AddFailure(const absl::Status& failure) {
    if (failure.ok()) return;
    if (!error) error = std::string(failure.message());
    if (status.value_or(0) == 0) status = kStatusCannotStart;
  }

  // For --fail-on-violation.
  void FailIfViolated() {
    if (status == 0 && !violations.value_or(Json::object()).empty()) status = kStatusViolation;
  }

  bool exited() const { return reason == EndReason::kExited; }

  std::optional<int> status;  // a container may end without one
  EndReason reason = EndReason::kExited;
  std::optional<std::string> rule;
  std::optional<std::string> limit;
  std::optional<std::string> by;
  std::optional<std::string> error;
  std::optional<std::string> next;  // the file name of the trail's next piece
  std::optional<std::set<std::string>> limits_hit;
  std::optional<ResourceUsage> resources;
  std::optional<Json> output;  // of a pipeline's step
  // The agent adds these two. The first has a count for each rule that was broken.
  std::optional<Json> violations;
  std::optional<int64_t> lost;
  // The rest become known only after the record has been written.
  std::optional<uint64_t> unwritten;  // events that a full disk still keeps out of the trail
  std::optional<std::string> trail;
  std::optional<std::vector<std::string>> trails;  // all pieces, where there are several
  std::optional<uint64_t> pending;                 // changes that wait for review
  std::optional<std::string> sandbox;
  PICKET_FIELDS(status, reason, rule, limit, by, error, next, limits_hit, resources, output,
                violations, lost, unwritten, trail, trails, pending, sandbox)
};

}  // namespace picket

#endif  // PICKET_AUDIT_TRAIL_RUN_RESULT_H_
