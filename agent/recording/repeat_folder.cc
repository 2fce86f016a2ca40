#include "agent/recording/repeat_folder.h"

#include <utility>

namespace picket {

bool RepeatFolder::IsRepeat(uint64_t process, const std::string& action) {
  // A workload decides how many there are of each. Only lost exits can reach the second bound.
  constexpr size_t kMaxBytes = 9 << 17;
  constexpr size_t kMaxHistories = 1 << 16;
  if (histories_.size() > kMaxHistories) Remove(histories_.begin()->first);
  History& history = histories_[process];
  if (bytes_ > kMaxBytes) {
    // The busy process will need its memory again.
    std::string memory = std::move(history.actions);
    ResetAll();
    (history.actions = std::move(memory)).clear();
  }
  const auto [seen, is_new] =
      history.offsets.try_emplace(absl::Hash<std::string>()(action), history.actions.size());
  // An action is JSON text, and so has no newline inside.
  if (!is_new && history.actions.compare(seen->second, action.size(), action) == 0 &&
      history.actions[seen->second + action.size()] == '\n') {
    history.folded++;
    return true;
  }
  history.actions.append(action).push_back('\n');
  bytes_ += action.size() + 1;
  return false;
}

void RepeatFolder::Reset(uint64_t process) {
  if (const uint64_t folded = Remove(process); folded > 0) histories_[process].folded = folded;
}

void RepeatFolder::ResetAll() {
  for (auto& [process, history] : histories_) {
    std::string().swap(history.actions);
    history.offsets = {};
  }
  bytes_ = 0;
}

uint64_t RepeatFolder::Remove(uint64_t process) {
  const auto removed = histories_.extract(process);
  if (!removed) return 0;
  bytes_ -= removed.mapped().actions.size();
  return removed.mapped().folded;
}

}  // namespace picket
