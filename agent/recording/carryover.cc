#include "agent/recording/carryover.h"

#include <algorithm>

namespace picket {

void Carryover::Read(const Json& start) {
  const Json& previous = FieldOf(start, "previous");
  violations_ =
      FieldOf(previous, "violations").is_object() ? previous["violations"] : Json::object();
  lost_ = NumberOf(previous, "lost");
  allowed_ = TextsOf(previous, "allowed");
}

void Carryover::NotePolicyChange(const Json& change) {
  const std::string entry = TextOf(change, "allow");
  if (FieldOf(change, "expired") != true) {
    if (!entry.empty()) allowed_.push_back(entry);
  } else if (const auto found = std::ranges::find(allowed_, entry); found != allowed_.end()) {
    allowed_.erase(found);
  }
}

void Carryover::AddTo(Json& end) const {
  for (const auto& [rule, count] : violations_.items())
    end["violations"][rule] =
        NumberOf(end["violations"], rule.c_str()) + NumberOf(violations_, rule.c_str());
  end["lost"] = NumberOf(end, "lost") + lost_;
}

Json Carryover::HandOn(Json end) const {
  AddTo(end);
  return {{"violations", end["violations"]}, {"lost", end["lost"]}, {"allowed", allowed_}};
}

}  // namespace picket
