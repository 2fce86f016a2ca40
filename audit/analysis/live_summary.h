// What a running sandbox is doing, from its trail as that grows. It is for `picket watch`.
#ifndef PICKET_AUDIT_ANALYSIS_LIVE_SUMMARY_H_
#define PICKET_AUDIT_ANALYSIS_LIVE_SUMMARY_H_

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "audit/analysis/process_table.h"
#include "audit/trail/trail_reader.h"

namespace picket {

class LiveSummary {
 public:
  struct Host {
    uint64_t connections = 0;
    uint64_t refused = 0;
    uint64_t bytes_sent = 0;  // this and the next count a connection once it has closed
    uint64_t bytes_received = 0;
    int64_t last_seq = 0;
  };

  // Follows the run of that trail, from its newest piece on.
  static absl::StatusOr<LiveSummary> Open(const std::string& trail);

  // Reads what has been written, but not for longer than `patience`.
  absl::Status Update(absl::Duration patience);

  // Every text is safe to print.
  const std::string& title() const { return title_; }
  // A line for each, indented below its parent.
  std::vector<std::string> Processes() const;
  // The command line of a process, or nothing if it has exited.
  std::string CommandOf(uint32_t pid) const;
  const std::map<std::string, Host>& hosts() const { return hosts_; }
  // The newest first, and only so many.
  const std::deque<std::string>& violations() const { return violations_; }
  uint64_t violation_count() const { return violation_count_; }
  // Why it is frozen, or how it ended; empty while it runs.
  const std::string& state() const { return state_; }

 private:
  LiveSummary(std::string trail, TrailReader reader)
      : trail_(std::move(trail)), reader_(std::move(reader)) {}

  void Add(const Record& record);
  void AddConnection(const Record& record, const NetworkFields& network);

  std::string trail_;
  TrailReader reader_;
  ProcessTable processes_;
  std::string title_;
  std::map<std::string, Host> hosts_;
  std::deque<std::string> violations_;
  uint64_t violation_count_ = 0;
  std::string state_;
};

}  // namespace picket

#endif  // PICKET_AUDIT_ANALYSIS_LIVE_SUMMARY_H_
