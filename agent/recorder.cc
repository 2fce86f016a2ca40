#include "agent/recorder.h"

#include "agent/event_fields.h"
#include "audit/narrate.h"
#include "audit/trail_reader.h"

namespace picket {

namespace {
// Few enough to fit the socket of a supervisor that has stopped reading.
constexpr size_t kMaxNotices = 40;
constexpr uint64_t kMaxNoticesPerRule = 3;
}  // namespace

Recorder::Recorder(TrailWriter& trail, Metrics& metrics, std::string run, const Json& rules,
                   std::vector<std::string> marks, Notify notify)
    : trail_(trail),
      metrics_(metrics),
      processes_(std::move(run)),
      marks_(std::move(marks)),
      notify_(std::move(notify)) {
  for (const Json& rule : rules)
    rules_.push_back({TextOf(rule, "id"), TextOf(rule, "action"), TextOf(rule, "mode")});
}

void Recorder::OnEvent(const EventView& event) {
  const absl::Duration mono = absl::Nanoseconds(event->mono_ns);
  metrics_.CountEvent(event->kind);
  CatchUpWithLosses(event->lost, mono);
  ProcessTable::Process& process = processes_.Track(event);
  const std::vector<uint16_t> rules = event.Rules();

  fields_.Clear();
  AddActionFields(event, fields_);
  AddOutcomeFields(event, process.ancestors_cut, fields_);
  if (event->marks != 0) fields_.Texts("marks", NamesOfBits(event->marks, marks_));
  const bool may_fold = rules.empty() && event->kind != PK_EXEC && event->kind < PK_FORK;
  if (may_fold && processes_.IsRepeat(process, fields_.text())) return;

  absl::InlinedVector<absl::string_view, 8> ids;
  for (const uint16_t rule : rules) ids.emplace_back(rules_.at(rule).id);
  fields_.Texts("rules", ids);
  if (event->kind == PK_EXIT && process.folded > 0) fields_.Number("folded", process.folded);
  fields_.Append(process.fields);
  const absl::string_view line = trail_.Add(kKindNames.at(event->kind), mono, fields_);
  if (event->verdict >= PK_ALERT) Tally(event, rules, line);

  // A mark whose own event was lost shows on the next one.
  const uint64_t marks = event->marks | event->new_marks;
  for (const absl::string_view mark : NamesOfBits(marks & ~recorded_marks_, marks_))
    trail_.Add("mark", mono, Fields().Text("mark", mark));
  recorded_marks_ |= marks;
  if (event->kind == PK_EXIT) processes_.Forget(event->process);
}

void Recorder::Tally(const EventView& event, const std::vector<uint16_t>& rules,
                     absl::string_view line) {
  if ((event->flags & PK_PROCESS_KILLED) != 0 && event->process == 1 &&
      event->enforced >= PK_DENY) {
    fatal_rule_ = rules_.at(event->deciding_rule).id;
  }
  // The user hears of the rule that acted or, where none blocked, of the strongest.
  const bool blocked = event->enforced >= PK_DENY;
  size_t telling = event->deciding_rule;
  for (const uint16_t index : rules) {
    RuleTally& rule = rules_.at(index);
    if (rule.action == kActionNames[PK_RECORD]) continue;
    rule.violations++;
    metrics_.CountViolation(rule.id, rule.action, rule.mode);
    if (!blocked && rule.action == kActionNames.at(event->verdict)) telling = index;
  }
  const bool routine = event->enforced < PK_FREEZE;
  if (notices_ >= (routine ? kMaxNotices : 2 * kMaxNotices) ||
      (routine && rules_.at(telling).violations > kMaxNoticesPerRule))
    return;
  Record record;
  if (!record.Parse(line).ok()) return;
  notices_++;
  notify_({{"op", "violation"},
           {"rule", telling},
           {"action", NarrateAction(record)},
           {"happened", event->outcome == PK_HAPPENED},
           {"killed", (event->flags & PK_PROCESS_KILLED) != 0}});
}

void Recorder::CatchUpWithLosses(uint64_t total, absl::Duration mono) {
  if (total <= kernel_losses_) return;
  AddGap(total - std::exchange(kernel_losses_, total),
         "the sandbox made events faster than the agent could record them", mono);
}

void Recorder::AddGap(uint64_t events, absl::string_view reason, absl::Duration mono) {
  lost_ += events;
  metrics_.CountLost(events);
  trail_.Add("gap", mono, Fields().Number("lost", events).Text("reason", reason));
}

Json Recorder::Violations() const {
  Json violations = Json::object();
  for (const RuleTally& rule : rules_) {
    if (rule.violations > 0) violations[rule.id] = rule.violations;
  }
  return violations;
}

}  // namespace picket
