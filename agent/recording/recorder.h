// Turns one sandbox's events into the records of its trail.
#ifndef PICKET_AGENT_RECORDING_RECORDER_H_
#define PICKET_AGENT_RECORDING_RECORDER_H_

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agent/metrics.h"
#include "agent/recording/alert_fields.h"
#include "agent/recording/carryover.h"
#include "agent/recording/connection_tracker.h"
#include "agent/recording/file_fields_cache.h"
#include "agent/recording/gateway_record.h"
#include "agent/recording/read_folder.h"
#include "agent/recording/repeat_folder.h"
#include "agent/recording/rule_amender.h"
#include "agent/recording/tool_linker.h"
#include "agent/recording/violation_tally.h"
#include "audit/analysis/process_table.h"
#include "audit/trail/trail_writer.h"
#include "base/json.h"
#include "sensor/sensor.h"

namespace picket {

inline constexpr const char* kJudgedByLastPolicy =
    "an event was judged just before the policy changed, and came after";

class Recorder {
 public:
  // `rules` is in the order of the match tables, and `marks` in the order of their bits.
  Recorder(TrailWriter& trail, Metrics& metrics, const std::string& run,
           std::vector<RuleSummary> rules, std::vector<std::string> marks,
           ViolationTally::Notify notify);

  // Takes what it needs, such as the rules in user space, from the trail's first record.
  absl::Status Begin(const StartRecord& start);
  // Prepares for a trail that goes on in a new file, perhaps under other rules. Call Begin next.
  void StartPiece(std::vector<RuleSummary> rules, std::vector<std::string> marks);
  // Rebuilds what an earlier agent knew from the trail that it wrote. It takes the place of Begin.
  absl::Status Restore();

  void OnEvent(const EventView& sensed);
  void OnGatewayRecord(const GatewayRecord& record, absl::Duration mono);
  // Records a process that started before this piece of the trail.
  void NoteRunning(const ProcessTable::Process& process, absl::Duration mono);
  // Records that a limit was hit, unless it has been hit before.
  void NoteLimit(const std::string& limit, const std::string& value, absl::Duration mono);
  // Records those of `marks` that are not in this piece yet. `why` is for marks that no event set.
  void NoteMarks(uint64_t marks, absl::Duration mono, absl::string_view why = {});
  // Records a gap if `total`, the ring buffer's count of the sandbox's lost events, has grown.
  void CatchUpWithLosses(uint64_t total, absl::Duration mono);
  void AddGap(uint64_t events, LossStage stage, absl::string_view reason, absl::Duration mono);
  void AddUncountedGap(LossStage stage, absl::string_view reason, absl::Duration mono);
  // Writes the records that are waiting for events which will now never come.
  void Finish(absl::Duration mono) {
    WriteMissing();
    connections_.Finish(mono);
  }
  // Writes the failed look-ups that a lean trail has gathered so far.
  void WriteMissing() { reads_.Flush(); }
  // Whether it can do without the repeats of a read that matches no rule of the sensor's.
  bool needs_first_reads_only() const { return is_lean_ && !HasOwnRulesFor(PK_FILE); }

  Carryover& carryover() { return carryover_; }
  ProcessTable& processes() { return processes_; }
  const std::vector<std::string>& mark_names() const { return marks_; }
  // The connections that the gateway has open, for a snapshot.
  std::vector<SnapshotConnection> ListOpenConnections() const { return connections_.Open(); }
  // An object with the count of each rule that was broken in this piece.
  Json Violations() const { return violations_.Counts(); }
  uint64_t lost() const { return lost_; }
  uint64_t kernel_losses() const { return kernel_losses_; }
  DenialsRequest::Reply TakeDenials() { return violations_.TakeDenials(); }
  uint64_t TakeViolationsOf(uint32_t root_pid) { return violations_.TakeCountOf(root_pid); }
  size_t rule_count() const { return violations_.rule_count(); }
  // The ID of the rule at this position, or nothing where there is none.
  std::string RuleId(size_t index) const {
    return index < rule_count() ? violations_.RuleId(index) : "";
  }
  // The rule that killed the workload's first process, or nothing.
  const std::string& fatal_rule() const { return fatal_rule_; }
  // How the container's first process ended, if it has.
  std::optional<int> main_status() const { return main_status_; }

 private:
  bool HasOwnRulesFor(uint8_t kind) const {
    return rule_amender_ && rule_amender_->HasRulesFor(kind);
  }
  // Takes the counts that the event brings from the sensor. For an exit, returns the process's
  // sums.
  ReadFolder::Counts CountLeftOut(const EventView& event);
  void WriteMissing(uint64_t process, const MissingRecord& missing);
  ProcessTraits TraitsWithDigest(const EventView& exec);
  // Updates the process table and the folding of repeats. Returns the event's process.
  const ProcessTable::Process& Track(const EventView& event);
  // Follows the event for tool calls, and appends an exec's link to `fields_`.
  void LinkToToolCall(const EventView& event, const ProcessTable::Process& process);
  // Returns the event with the rules in user space that match it. `fields_` must hold the event's
  // own fields. The result is valid until the next call.
  EventView Amended(const EventView& event, const Fields& process,
                    const ProcessTable::Image& image);
  // Appends the event's Judgement to `fields_`.
  void AddJudgement(const EventView& event, bool ancestors_cut, ReadFolder::Counts left_out = {});
  // Records a file's event that no rule matches, unless it is a repeat.
  void OnPlainFileEvent(const EventView& event, const ProcessTable::Process& process,
                        absl::Duration mono);
  const Fields& AlertFieldsOf(const EventView& event);
  // Writes the record that is in `fields_`, and counts it if it is a violation.
  void Write(const EventView& event, const Fields& process, absl::Duration mono);
  void AddGap(const GapRecord& gap, LossStage stage, absl::Duration mono);
  absl::Status Restore(const Record& record);

  TrailWriter& trail_;
  Metrics& metrics_;
  ProcessTable processes_;
  FileFieldsCache file_fields_;
  RepeatFolder repeats_;
  ReadFolder reads_{
      [this](uint64_t process, const MissingRecord& missing) { WriteMissing(process, missing); }};
  bool is_lean_ = false;
  bool reads_programs_ = false;
  ToolLinker tool_links_;
  ConnectionTracker connections_;
  ViolationTally violations_;
  std::optional<AlertFields> alerts_;  // read from the trail at its first violation
  Carryover carryover_;
  std::unique_ptr<RuleAmender> rule_amender_;
  std::vector<std::string> marks_;
  Fields fields_;        // of the record that is being made; its memory is reused
  std::string amended_;  // holds the event that Amended returns
  std::set<std::string> limits_;
  uint64_t recorded_marks_ = 0;
  uint64_t kernel_losses_ = 0;
  uint64_t lost_ = 0;
  std::string fatal_rule_;
  uint32_t main_pid_ = 0;  // on the host; 0 in a launched sandbox
  std::optional<int> main_status_;
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_RECORDER_H_
