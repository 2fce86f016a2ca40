// Counts a sandbox's violations by rule, and sends its user a bounded number of notices of them.
// It also keeps the latest denials until the supervisor takes them.
#ifndef PICKET_AGENT_RECORDING_VIOLATION_TALLY_H_
#define PICKET_AGENT_RECORDING_VIOLATION_TALLY_H_

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "agent/api/messages.h"
#include "agent/metrics.h"
#include "audit/trail/record.h"
#include "sensor/sensor.h"

namespace picket {

class ViolationTally {
 public:
  using Notify = std::function<void(const AgentNotice&)>;

  ViolationTally(Metrics& metrics, Notify notify) : metrics_(metrics), notify_(std::move(notify)) {}

  // Starts counting from zero. `rules` is in the order of the match tables.
  void SetRules(std::vector<RuleSummary> rules);
  // Also counts the violations under a pod's namespace.
  void SetNamespace(const std::string& space);
  // Allows the full number of notices again.
  void ResetNoticeLimit() { notices_ = 0; }

  // Counts an event whose verdict is `alert` or stronger. `matched` has the positions of its
  // rules, `line` is its record, and `root_pid` is the first process of its command.
  void Add(const EventView& event, const std::vector<uint16_t>& matched, absl::string_view line,
           uint32_t root_pid);
  // Counts a record that an earlier agent wrote, without notices or metrics.
  void Restore(const Judgement& judgement);

  DenialsRequest::Reply TakeDenials();
  // Returns how many violations a command and its descendants have made, and forgets that.
  uint64_t TakeCountOf(uint32_t root_pid);

  // An object with the count of each rule that was broken.
  Json Counts() const;
  size_t rule_count() const { return rules_.size(); }
  const std::string& RuleId(size_t index) const { return rules_.at(index).id; }

 private:
  struct CountedRule : RuleSummary {
    uint64_t violations = 0;
    std::set<std::string>
        noticed;  // for a rule of Picket's own, the actions that the user has seen
  };

  // It is put into words only if it is taken, which few of a flood are.
  struct KeptDenial {
    ViolationNotice notice;
    std::string line;
  };

  ViolationNotice BeginNotice(const EventView& event, size_t rule) const;
  void KeepDenial(const EventView& event, absl::string_view line, uint32_t root_pid);
  void NotifyWithinLimits(const EventView& event, size_t rule, absl::string_view line);
  void SendNotice(const EventView& event, size_t rule, const Record& record);

  Metrics& metrics_;
  Notify notify_;
  std::vector<CountedRule> rules_;
  std::string space_;
  std::set<std::string> noticed_too_late_;  // blocking rules that the user has seen fail to block
  size_t notices_ = 0;
  std::deque<KeptDenial> denials_;
  uint64_t skipped_denials_ = 0;
  std::map<uint32_t, uint64_t> by_command_;
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_VIOLATION_TALLY_H_
