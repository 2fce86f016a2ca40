// Turns one sandbox's events into its trail, its metrics and notices for its user.
#ifndef PICKET_AGENT_RECORDING_RECORDER_H_
#define PICKET_AGENT_RECORDING_RECORDER_H_

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agent/metrics.h"
#include "agent/recording/carryover.h"
#include "agent/recording/gateway_record.h"
#include "agent/recording/process_table.h"
#include "agent/recording/rule_amender.h"
#include "audit/trail/fields.h"
#include "audit/trail/trail_writer.h"
#include "base/json.h"
#include "sensor/sensor.h"

namespace picket {

inline constexpr const char* kJudgedByLastPolicy =
    "an event was judged just before the policy changed, and came after";

class Recorder {
 public:
  using Notify = std::function<void(const Json& notice)>;

  // `rules` has the ID, action and mode of each, in the order of the match tables.
  Recorder(TrailWriter& trail, Metrics& metrics, std::string run, const Json& rules,
           std::vector<std::string> marks, Notify notify);

  // Takes the rules in user space from the trail's first record.
  absl::Status Begin(const Json& start);

  // For a trail that goes on in a new file, perhaps under other rules. Call Begin next.
  void StartPiece(const Json& rules, std::vector<std::string> marks);
  // Records a process that was born before this trail began.
  void NoteRunning(const ProcessTable::Process& process, absl::Duration mono);
  Carryover& carryover() { return carryover_; }
  ProcessTable& processes() { return processes_; }
  const std::vector<std::string>& mark_names() const { return marks_; }
  uint64_t kernel_losses() const { return kernel_losses_; }
  // How the container's first process ended, if it has.
  std::optional<int> main_status() const { return main_status_; }
  // Empty where there is no such rule.
  std::string RuleId(size_t index) const { return index < rules_.size() ? rules_[index].id : ""; }

  // Picks up what an earlier agent knew, from the trail that it wrote.
  absl::Status Recall();

  void OnEvent(const EventView& sensed);
  // The connections that the gateway has open, for a snapshot.
  Json OpenConnections() const;
  // Each limit is recorded once.
  void NoteLimit(const std::string& limit, const std::string& value, absl::Duration mono);
  // For marks that no event has set.
  void NoteMarks(uint64_t marks, absl::Duration mono, const Fields& more = {});
  void OnGatewayRecord(const GatewayRecord& record, absl::Duration mono);
  // Notes the sandbox's losses up to `total`, as the kernel counts them.
  void CatchUpWithLosses(uint64_t total, absl::Duration mono);
  void AddGap(uint64_t events, LossStage stage, absl::string_view reason, absl::Duration mono);
  void AddUncountedGap(LossStage stage, absl::string_view reason, absl::Duration mono);
  // Writes the records that are waiting for events which will now never come.
  void Finish(absl::Duration mono);

  // The count of each rule that was broken.
  Json Violations() const;
  uint64_t lost() const { return lost_; }
  size_t rule_count() const { return rules_.size(); }
  // The rule that killed the workload's first process, or nothing.
  const std::string& fatal_rule() const { return fatal_rule_; }

 private:
  struct RuleTally {
    std::string id;
    std::string action;
    std::string mode;
    uint64_t violations = 0;
    std::set<std::string> told;  // of a rule of Picket's own: the violations that the user has seen
  };

  // Either half may come first: a blocking connect is reported only when it returns.
  struct Connection {
    std::optional<Fields> process;  // as it was when it connected
    std::optional<Fields> close;
    Json opened;
  };

  // With the rules in user space that match it. `action` has its own fields; `fields_` is
  // overwritten.
  EventView Amended(const EventView& event, const Fields& action, const Fields& process);
  void RecallViolations(const Record& record);
  void AddVerdictFields(const EventView& event, bool ancestors_cut);
  // Writes the record whose own fields are in `fields_`.
  void Write(const EventView& event, const Fields& process, absl::Duration mono);
  void Tally(const EventView& event, const std::vector<uint16_t>& rules, absl::string_view line);
  // Within the caps on notices.
  void Tell(const EventView& event, size_t rule, absl::string_view line);
  void SendNotice(const EventView& event, size_t rule, const Record& record);
  Connection& ConnectionOf(uint32_t number, absl::Duration mono);
  void Retire(uint32_t number, absl::Duration mono);

  TrailWriter& trail_;
  Metrics& metrics_;
  ProcessTable processes_;
  std::vector<RuleTally> rules_;
  std::vector<std::string> marks_;
  Notify notify_;
  Carryover carryover_;
  std::set<std::string> told_unstopped_;  // the blocking rules that the user has seen come too late
  Fields fields_;
  std::unique_ptr<RuleAmender> rule_amender_;
  std::string amended_;
  std::map<uint32_t, Connection> connections_;
  std::set<std::string> limits_;
  uint64_t recorded_marks_ = 0;
  uint64_t kernel_losses_ = 0;
  uint64_t lost_ = 0;
  size_t notices_ = 0;
  std::string fatal_rule_;
  uint32_t main_pid_ = 0;  // on the host; 0 in a launched sandbox
  std::optional<int> main_status_;
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_RECORDER_H_
