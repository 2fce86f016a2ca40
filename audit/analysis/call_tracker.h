// Follows a trail's tool calls to the actions that they explain, and finds those that none does.
#ifndef PICKET_AUDIT_ANALYSIS_CALL_TRACKER_H_
#define PICKET_AUDIT_ANALYSIS_CALL_TRACKER_H_

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "audit/trail/record.h"
#include "policy/compile/model_hosts.h"

namespace picket {

class CallTracker {
 public:
  struct Call {
    std::string id;       // these two are safe to print
    std::string summary;  // empty for a call in an earlier piece of the trail
    std::optional<int64_t> turn;
    std::optional<int64_t> returned_ns;
  };

  struct Attribution {
    int call = -1;  // a position among calls()
    // It is an effect, and no call accounts for it: there is none, or that had returned long
    // before.
    bool is_unexplained = false;
  };

  // Takes each record of a trail, in order.
  Attribution Add(const Record& record);

  const std::vector<Call>& calls() const { return calls_; }
  // The call's summary and its ID; nothing for -1.
  std::string Describe(int call) const;
  // Whether the trail has every call. Nothing is unexplained in one that has not.
  bool has_calls() const { return has_calls_; }

 private:
  static constexpr int kAmbiguous = -2;
  // Anything can pose as that, so it excuses only execs and a shell's snapshot.
  static constexpr int kHousekeeping = -3;

  struct OpenCall {
    int call = 0;
    std::vector<std::string> texts;
    bool is_cut = false;
  };

  void Begin(const StartRecord& start);
  int AddCall(const ToolRecord& call, bool has_happened);
  int Find(absl::string_view id);
  int CallOfProcess(const Record& record);
  // The open call that names the record's file or host, as for a tool inside the agent's process.
  int CallThatNames(const Record& record) const;
  bool IsWatched(const NetworkFields& network) const;
  bool IsEffect(const Record& record, bool is_housekeeping) const;
  bool IsTelling(absl::string_view path, bool by_agent) const;

  std::vector<Call> calls_;
  absl::flat_hash_map<std::string, int> by_id_;
  absl::flat_hash_map<std::string, int> by_process_;
  absl::flat_hash_set<std::string> agents_;  // the processes that have spoken to a model
  std::deque<OpenCall> open_;
  std::vector<WatchedHost> hosts_;
  Anchors anchors_;
  bool has_calls_ = false;
  bool has_asked_model_ = false;
};

}  // namespace picket

#endif  // PICKET_AUDIT_ANALYSIS_CALL_TRACKER_H_
