// Sandboxes that live on: what their commands leave behind, and what they cost while idle.
#ifndef PICKET_BENCH_CREATED_H_
#define PICKET_BENCH_CREATED_H_

#include <string>
#include <vector>

#include "bench/stopwatch.h"

namespace picket {

// A sandbox of `picket create`, until the end of its scope.
class Created {
 public:
  Created(const std::string& tier, std::string name);
  Created(const Created&) = delete;
  ~Created();

  // Its supervisor, that one's children, and whatever is in its cgroup.
  std::vector<pid_t> Processes() const;

 private:
  std::string name_;
};

// The memory and descriptors of the sandbox and the agent, along 10,000 commands.
absl::StatusOr<Json> MeasureManyExecs();

// The memory of each of 200 idle sandboxes, and how often any of their processes wakes.
absl::StatusOr<Json> MeasureIdleSandboxes(const std::string& tier);

}  // namespace picket

#endif  // PICKET_BENCH_CREATED_H_
