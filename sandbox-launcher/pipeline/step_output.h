// Passes a step's output on a line at a time, under its name, as text.
#ifndef PICKET_SANDBOX_LAUNCHER_PIPELINE_STEP_OUTPUT_H_
#define PICKET_SANDBOX_LAUNCHER_PIPELINE_STEP_OUTPUT_H_

#include <string>

#include "base/fd.h"

namespace picket {

class StepOutput {
 public:
  StepOutput(Fd from, int to, std::string name)
      : from_(std::move(from)), to_(to), name_(std::move(name)) {}

  int fd() const { return from_.get(); }
  // Returns whether there may be more.
  bool Pass();

 private:
  Fd from_;
  int to_;
  std::string name_;
  std::string rest_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_PIPELINE_STEP_OUTPUT_H_
