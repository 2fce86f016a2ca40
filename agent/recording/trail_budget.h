// When one sandbox's trail goes on in a new piece, and whether its pieces are past their budget.
#ifndef PICKET_AGENT_RECORDING_TRAIL_BUDGET_H_
#define PICKET_AGENT_RECORDING_TRAIL_BUDGET_H_

#include <cstdint>
#include <optional>
#include <string>

#include "audit/trail/retention.h"

namespace picket {

class TrailBudget {
 public:
  explicit TrailBudget(const TrailSizes& sizes) : sizes_(sizes) {}

  // `bytes` leaves out what every piece begins with. An `only_piece` may fill the whole budget.
  bool IsPieceFull(int64_t bytes, bool only_piece) const {
    return bytes >= (only_piece ? sizes_.budget : sizes_.piece);
  }

  // Before a pass of the pruner: the size to which it may delete. `containers` is how many share
  // the node, or 0 for a launched sandbox, which loses nothing until an operator resumes it.
  std::optional<int64_t> BeginPass(int64_t containers);
  void EndPass(int64_t stored);

  bool is_passed() const { return passed_; }
  std::string Explain() const;
  // For an operator's resume: the next pass makes room, or else raises the budget.
  void Renew();

 private:
  TrailSizes sizes_;
  int64_t raised_ = 0;
  bool passed_ = false;
  bool renewal_due_ = false;
  bool renewing_ = false;
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_TRAIL_BUDGET_H_
