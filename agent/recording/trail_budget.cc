#include "agent/recording/trail_budget.h"

#include <algorithm>
#include <utility>

#include "policy/parse/quantity.h"

namespace picket {

std::optional<int64_t> TrailBudget::BeginPass(int64_t containers) {
  renewing_ = std::exchange(renewal_due_, false);
  if (!renewing_ && containers == 0) return std::nullopt;
  return std::min(renewing_ ? sizes_.budget / 2 : sizes_.budget,
                  sizes_.total / std::max<int64_t>(containers, 1));
}

void TrailBudget::EndPass(int64_t stored) {
  if (renewal_due_) return;
  if (std::exchange(renewing_, false)) raised_ = stored + sizes_.budget / 2;
  passed_ = stored > std::max(sizes_.budget, raised_);
}

std::string TrailBudget::Explain() const {
  return absl::StrCat(
      "its trail, even compressed, is past its budget, a quarter of the retention size of ",
      FormatSize(sizes_.total), " (a resume lets its oldest pieces without violations go)");
}

void TrailBudget::Renew() {
  passed_ = false;
  renewal_due_ = true;
}

}  // namespace picket
