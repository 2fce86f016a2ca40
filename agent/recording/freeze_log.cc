#include "agent/recording/freeze_log.h"

#include <spdlog/spdlog.h>

#include <utility>

namespace picket {

void FreezeLog::Record(StateRecord record) {
  record.state = empty() ? "running" : "frozen";
  trail_.Add(record);
  if (const absl::Status saved = trail_.SaveEntry(); !saved.ok())
    spdlog::error("{}", std::string(saved.message()));
}

bool FreezeLog::Add(const char* cause, const std::string& text) {
  const auto [known, fresh] = causes_.try_emplace(cause, text);
  const bool by_rule = known->first == kFrozenByRule;
  if (!fresh && (by_rule || std::exchange(known->second, text) == text)) return false;
  Record(by_rule ? StateRecord{.rule = text} : StateRecord{.error = text});
  return true;
}

void FreezeLog::Remove(const char* cause) {
  if (causes_.erase(cause) == 0) return;
  if (empty()) return Record({.by = "picket"});
  trail_.SaveEntry().IgnoreError();
}

void FreezeLog::Clear(const std::string& by) {
  causes_.clear();
  Record({.by = by});
}

}  // namespace picket
