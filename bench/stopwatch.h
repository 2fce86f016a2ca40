// Times a job without and with Picket in turn, so that drift in the machine touches both alike.
#ifndef PICKET_BENCH_STOPWATCH_H_
#define PICKET_BENCH_STOPWATCH_H_

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "base/json.h"
#include "base/status.h"

namespace picket {

using Command = std::vector<std::string>;

// In the current folder and environment, with its stdout discarded.
absl::StatusOr<pid_t> StartCommand(const Command& command);
absl::Status RunToEnd(const Command& command);

// A command that runs until the end of its scope.
class Background {
 public:
  explicit Background(const Command& command) : pid_(StartCommand(command).value()) {}
  Background(const Background&) = delete;
  ~Background();

  pid_t pid() const { return pid_; }

 private:
  pid_t pid_;
};

// Where a command that times itself leaves its milliseconds.
inline constexpr const char* kMeasuredFile = "measured";

// The node agent, from when it is ready until the end of its scope.
class BenchAgent : public Background {
 public:
  explicit BenchAgent(const Command& flags = {});
  absl::Duration CpuTime() const;
};

// What runs beside the second command of a job. With an agent's sensor loaded, the first would not
// be bare.
enum class Beside { kAgentForBoth, kNothing, kAgent, kIdleSandbox };

struct Job {
  std::string name;
  Command bare;
  Command sandboxed;
  int rounds = 0;
  Beside beside = Beside::kAgentForBoth;
  std::string created_tier;  // if any: a sandbox named `created` lives on it meanwhile
};

double Quantile(std::vector<double> samples, double share);
// Polls for up to a minute.
absl::Status AwaitCondition(const std::function<bool()>& condition, const std::string& what);

// Medians in milliseconds, and the median and quartiles of each round's ratio. One round before
// those counted warms the caches.
absl::StatusOr<Json> Compare(const Job& job);

}  // namespace picket

#endif  // PICKET_BENCH_STOPWATCH_H_
