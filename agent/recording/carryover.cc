#include "agent/recording/carryover.h"

#include <algorithm>

namespace picket {

void Carryover::Read(const PreviousPiece& previous) {
  violations_ = previous.violations.value_or(Json());
  if (!violations_.is_object()) violations_ = Json::object();
  lost_ = previous.lost.value_or(0);
  ports_ = previous.ports.value_or(std::vector<uint16_t>());
  allowed_ = previous.allowed.value_or(std::vector<std::string>());
}

void Carryover::NotePolicyChange(const PolicyRecord& change) {
  if (const std::optional<uint16_t> port = change.SharedPort()) ports_.push_back(*port);
  if (!change.allow) return;
  if (!change.expired.value_or(false)) {
    allowed_.push_back(*change.allow);
  } else if (const auto found = std::ranges::find(allowed_, *change.allow);
             found != allowed_.end()) {
    allowed_.erase(found);
  }
}

void Carryover::AddTo(RunResult& end) const {
  Json counts = end.violations.value_or(Json::object());
  for (const auto& [rule, count] : violations_.items())
    counts[rule] = NumberOf(counts, rule.c_str()) + NumberOf(violations_, rule.c_str());
  end.violations = std::move(counts);
  end.lost = end.lost.value_or(0) + lost_;
}

void Carryover::HandOn(RunResult end, PreviousPiece& previous) const {
  AddTo(end);
  previous.violations = end.violations;
  previous.lost = end.lost;
  previous.allowed = allowed_;
  if (!ports_.empty()) previous.ports = ports_;
}

}  // namespace picket
