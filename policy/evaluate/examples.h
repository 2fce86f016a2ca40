// Runs the examples that rules carry.
#ifndef PICKET_POLICY_EVALUATE_EXAMPLES_H_
#define PICKET_POLICY_EVALUATE_EXAMPLES_H_

#include <string>
#include <vector>

#include "base/status.h"
#include "policy/model.h"

namespace picket {

struct ExampleResults {
  size_t run = 0;
  std::vector<std::string> failures;  // each with its location
};

// An example tries a rule's `match` and `except`, not its rate. A malformed one is an error.
absl::StatusOr<ExampleResults> RunExamples(const Policy& policy, const Anchors& anchors);

}  // namespace picket

#endif  // PICKET_POLICY_EVALUATE_EXAMPLES_H_
