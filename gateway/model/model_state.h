// What one gateway remembers of its sandbox's traffic with models.
#ifndef PICKET_GATEWAY_MODEL_MODEL_STATE_H_
#define PICKET_GATEWAY_MODEL_MODEL_STATE_H_

#include <absl/container/flat_hash_set.h>

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <span>

#include "audit/trail/model_records.h"
#include "gateway/model/model_settings.h"
#include "gateway/model/reply_format.h"
#include "gateway/plan.h"

namespace picket {

// Judges and records what is seen on one connection.
class ModelReporter {
 public:
  virtual ~ModelReporter() = default;

  // Returns how the denial names its rule, or "". Unless `is_kept`, only a call that matches a rule
  // is recorded.
  virtual std::string JudgeCall(const ToolCall& call, ToolRecord record, bool is_kept) = 0;
  virtual void Report(ModelRecord record) = 0;
  virtual void Report(ToolResultRecord record) = 0;
  // Records a gap and, if the traffic is refused, a violation.
  virtual void ReportUnread(const std::string& why, bool is_refused) = 0;
  virtual void ReportTokenLimit() = 0;
};

// Keeps secrets' values out of records, and bounds their texts.
class RecordScrubber {
 public:
  explicit RecordScrubber(std::span<const Secret> secrets);

  std::string Redacted(absl::string_view text) const;
  Json Redacted(const Json& value) const;
  // Shortens the text to whole characters of at most `size` bytes. Returns whether it was longer.
  static bool Cut(std::string& text, size_t size);

 private:
  std::vector<std::string> hidden_;
};

// Counts how often a call has come back since the last call that was new. An agent that edits and
// tests makes new calls between its repeats; one in a loop makes none.
class RepeatCounter {
 public:
  uint16_t Count(const std::string& digest);

 private:
  std::deque<std::pair<std::string, uint16_t>> recent_;
};

// A share of the memory that all of a gateway's exchanges with models may hold.
class MemoryShare {
 public:
  explicit MemoryShare(size_t& total) : total_(total) {}
  MemoryShare(const MemoryShare&) = delete;
  MemoryShare& operator=(const MemoryShare&) = delete;
  ~MemoryShare() { Release(); }

  absl::Status Take(size_t bytes);
  void Release() { total_ -= std::exchange(own_, 0); }

  static constexpr size_t kMostOfOne = 64 << 20;
  static constexpr size_t kMostOfAll = 256 << 20;

 private:
  size_t& total_;
  size_t own_ = 0;
};

class ModelTurn;

struct ModelState {
  ModelState(ModelSettings given, std::span<const Secret> secrets)
      : settings(std::move(given)), scrubber(secrets) {}

  bool is_past_limit() const { return settings.token_limit >= 0 && tokens > settings.token_limit; }
  // Whether this is the first time that the key is seen, as far as is remembered.
  bool IsNew(absl::string_view key);

  const ModelSettings settings;
  const RecordScrubber scrubber;
  RepeatCounter repeats;
  RepeatCounter mcp_repeats;
  int64_t turns = 0;
  int64_t tokens = 0;
  size_t held_bytes = 0;
  std::set<ModelTurn*> open_turns;
  std::deque<std::pair<std::string, std::string>> open_calls;  // IDs and names, until their results
  std::deque<std::pair<std::string, Json>> owed_results;  // by the response or the conversation
  absl::flat_hash_set<size_t> seen;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_MODEL_MODEL_STATE_H_
