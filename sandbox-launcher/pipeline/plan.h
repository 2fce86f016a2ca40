// A pipeline file, checked.
#ifndef PICKET_SANDBOX_LAUNCHER_PIPELINE_PLAN_H_
#define PICKET_SANDBOX_LAUNCHER_PIPELINE_PLAN_H_

#include <string>
#include <vector>

#include "policy/model.h"

namespace picket {

inline constexpr size_t kMaxSteps = 128;

struct OutputLimits {
  int64_t size = int64_t{1} << 30;
  int64_t files = 100'000;
  std::vector<Value> names;  // patterns; without any, all
};

// One of those names as a rule's path, with the output for its workspace.
std::string OutputPattern(const std::string& name);

struct Step {
  std::string name;
  Location where;
  std::vector<std::string> command;
  std::vector<std::string> needs;
  Policy policy;
  OutputLimits output;
};

struct Pipeline {
  std::string file;         // its real path
  std::vector<Step> steps;  // each after those that it needs
};

// Fails on a cycle, an unknown step, or anything wrong with a step's policy.
absl::StatusOr<Pipeline> LoadPipeline(const std::string& file);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_PIPELINE_PLAN_H_
