#include "agent/recording/violation_tally.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/match.h"
#include "audit/analysis/narrate.h"

namespace picket {

namespace {

// Few enough to fit the socket of a supervisor that has stopped reading.
constexpr size_t kMaxNotices = 40;
constexpr uint64_t kMaxNoticesPerRule = 3;
constexpr size_t kMaxNoticesPerOwnRule = 10;
// Few enough for one reply to fit that socket too.
constexpr size_t kMaxKeptDenials = 64;
constexpr size_t kMaxCountedCommands = 4096;

bool OnlyRecords(const RuleSummary& rule) { return rule.action == kActionNames[PK_RECORD]; }

// A policy cannot put a colon in a rule's ID.
bool IsPicketsOwn(const RuleSummary& rule) { return absl::StrContains(rule.id, ':'); }

void AddRecord(const Record& record, ViolationNotice& notice) {
  notice.action = NarrateAction(record);
  if (const NetworkFields* network = record.network()) {
    notice.host = std::string(network->host_or_ip());
    notice.port = static_cast<int>(network->port.value_or(0));
    notice.protocol = std::string(network->protocol);
    notice.why = std::string(network->why);
  }
}

}  // namespace

void ViolationTally::SetRules(std::vector<RuleSummary> rules) {
  metrics_.ExpectViolations(rules);
  rules_.clear();
  for (RuleSummary& rule : rules) rules_.push_back({std::move(rule)});
}

void ViolationTally::SetNamespace(const std::string& space) {
  space_ = space;
  metrics_.ExpectNamespace(space);
}

void ViolationTally::Add(const EventView& event, const std::vector<uint16_t>& matched,
                         absl::string_view line, uint32_t root_pid) {
  // Nobody takes the counts of a container's commands.
  if (by_command_.size() >= kMaxCountedCommands) by_command_.erase(by_command_.begin());
  by_command_[root_pid]++;
  // The notice names the rule that acted or, where none blocked, the strongest.
  const bool blocked = event->enforced >= PK_DENY;
  size_t named = event->deciding_rule;
  for (const uint16_t index : matched) {
    CountedRule& rule = rules_.at(index);
    if (OnlyRecords(rule)) continue;
    rule.violations++;
    metrics_.CountViolation(rule, space_);
    if (!blocked && rule.action == kActionNames.at(event->verdict)) named = index;
  }
  // The user must learn that a blocking rule did not stop something, whatever the limits.
  bool is_sent = false;
  for (const uint16_t index : matched) {
    const CountedRule& rule = rules_.at(index);
    const bool blocks = !OnlyRecords(rule) && rule.action != kActionNames[PK_ALERT] &&
                        rule.mode == NameIn(kModeNames, Mode::kEnforce);
    if (!blocks || event->outcome != PK_HAPPENED || !noticed_too_late_.insert(rule.id).second)
      continue;
    if (Record record; record.Parse(line).ok()) SendNotice(event, index, record);
    is_sent |= index == named;
  }
  if (!is_sent) NotifyWithinLimits(event, named, line);
  if (blocked) KeepDenial(event, line, root_pid);
}

uint64_t ViolationTally::TakeCountOf(uint32_t root_pid) {
  const auto counted = by_command_.extract(root_pid);
  return counted ? counted.mapped() : 0;
}

void ViolationTally::KeepDenial(const EventView& event, absl::string_view line, uint32_t root_pid) {
  if (denials_.empty()) notify_(DenialsNotice{});
  denials_.push_back({BeginNotice(event, event->deciding_rule), std::string(line)});
  denials_.back().notice.pid = event->pid;
  denials_.back().notice.root_pid = root_pid;
  if (denials_.size() <= kMaxKeptDenials) return;
  denials_.pop_front();
  skipped_denials_++;
}

DenialsRequest::Reply ViolationTally::TakeDenials() {
  constexpr size_t kLongestAction = 500;
  DenialsRequest::Reply reply{.skipped = std::exchange(skipped_denials_, 0)};
  for (auto& [notice, line] : std::exchange(denials_, {})) {
    if (Record record; record.Parse(line).ok()) AddRecord(record, notice);
    notice.action.resize(std::min(notice.action.size(), kLongestAction));
    reply.denials.push_back(std::move(notice));
  }
  return reply;
}

void ViolationTally::Restore(const Judgement& judgement) {
  if (!judgement.is_violation()) return;
  for (const absl::string_view id : judgement.rules) {
    const auto rule = std::ranges::find_if(
        rules_, [id](const CountedRule& each) { return each.id == id && !OnlyRecords(each); });
    if (rule != rules_.end()) rule->violations++;
  }
}

Json ViolationTally::Counts() const {
  Json counts = Json::object();
  for (const CountedRule& rule : rules_) {
    if (rule.violations > 0) counts[rule.id] = counts.value(rule.id, uint64_t{0}) + rule.violations;
  }
  return counts;
}

void ViolationTally::NotifyWithinLimits(const EventView& event, size_t rule,
                                        absl::string_view line) {
  const CountedRule& counted = rules_.at(rule);
  const bool routine = event->enforced < PK_FREEZE;
  // Each denied destination needs its own remedy, so Picket's own rules count different actions.
  const bool has_enough = IsPicketsOwn(counted) ? counted.noticed.size() >= kMaxNoticesPerOwnRule
                                                : counted.violations > kMaxNoticesPerRule;
  if (notices_ >= (routine ? kMaxNotices : 2 * kMaxNotices) || (routine && has_enough)) return;
  if (Record record; record.Parse(line).ok() && !counted.noticed.contains(NarrateAction(record)))
    SendNotice(event, rule, record);
}

ViolationNotice ViolationTally::BeginNotice(const EventView& event, size_t rule) const {
  return {.rule = rule,
          .id = rules_.at(rule).id,
          .happened = event->outcome == PK_HAPPENED,
          .killed = (event->flags & PK_PROCESS_KILLED) != 0,
          .kind = event->kind};
}

void ViolationTally::SendNotice(const EventView& event, size_t rule, const Record& record) {
  CountedRule& counted = rules_.at(rule);
  ViolationNotice notice = BeginNotice(event, rule);
  AddRecord(record, notice);
  if (IsPicketsOwn(counted)) counted.noticed.insert(notice.action);
  notices_++;
  notify_(notice);
}

}  // namespace picket
