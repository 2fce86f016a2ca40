#include "agent/recording/recorder.h"

#include "absl/strings/match.h"
#include "agent/recording/event_fields.h"
#include "audit/analysis/narrate.h"
#include "audit/trail/trail_reader.h"
#include "base/child.h"

namespace picket {

namespace {
// Few enough to fit the socket of a supervisor that has stopped reading.
constexpr size_t kMaxNotices = 40;
constexpr uint64_t kMaxNoticesPerRule = 3;
constexpr size_t kMaxNoticesPerOwnRule = 10;
// Twice what a gateway keeps open. Only lost events, or its death, can fill it.
constexpr size_t kMaxConnections = 8192;
constexpr const char* kOutrun = "the sandbox made events faster than the agent could record them";
}  // namespace

Recorder::Recorder(TrailWriter& trail, Metrics& metrics, std::string run, const Json& rules,
                   std::vector<std::string> marks, Notify notify)
    : trail_(trail), metrics_(metrics), processes_(std::move(run)), notify_(std::move(notify)) {
  StartPiece(rules, std::move(marks));
}

void Recorder::StartPiece(const Json& rules, std::vector<std::string> marks) {
  marks_ = std::move(marks);
  recorded_marks_ = lost_ = 0;
  // A supervisor has one socket for the whole run.
  if (main_pid_ != 0) notices_ = 0;
  processes_.ForgetAllActions();
  rules_.clear();
  for (const Json& rule : rules)
    rules_.push_back({TextOf(rule, "id"), TextOf(rule, "action"), TextOf(rule, "mode")});
  // A policy may have thousands of rules.
  constexpr size_t kMostExpected = 200;
  for (const RuleTally& rule : std::span(rules_).first(std::min(rules_.size(), kMostExpected))) {
    if (rule.action != kActionNames[PK_RECORD])
      metrics_.ExpectViolations(rule.id, rule.action, rule.mode);
  }
}

void Recorder::NoteRunning(const ProcessTable::Process& process, absl::Duration mono) {
  const absl::string_view line =
      trail_.Add("process", mono, ProcessTable::DescribeRunning(process));
  if (!rule_amender_) return;
  if (Record record; record.Parse(line).ok()) rule_amender_->Recall(record);
}

absl::Status Recorder::Begin(const Json& start) {
  main_pid_ = NumberOf(FieldOf(start, "container"), "pid");
  kernel_losses_ = NumberOf(FieldOf(start, "previous"), "ring_losses");
  carryover_.Read(start);
  ASSIGN_OR_RETURN(rule_amender_, RuleAmender::Create(start));
  return absl::OkStatus();
}

EventView Recorder::Amended(const EventView& event, const Fields& action, const Fields& process) {
  fields_ = action;
  AddVerdictFields(event, false);
  amended_ = rule_amender_->Amend(event, fields_.Append(process));
  return amended_.empty() ? event : EventView(*reinterpret_cast<const pk_event*>(amended_.data()));
}

Json Recorder::OpenConnections() const {
  Json open = Json::array();
  for (const auto& [number, connection] : connections_) {
    if (!connection.opened.is_null()) open.push_back(connection.opened);
  }
  return open;
}

absl::Status Recorder::Recall() {
  ASSIGN_OR_RETURN(TrailReader reader, TrailReader::Open(trail_.path()));
  for (Record record;;) {
    ASSIGN_OR_RETURN(const bool more, reader.Next(record));
    if (!more) return absl::OkStatus();
    const absl::string_view type = record.Text("/type");
    const auto connection = static_cast<uint32_t>(record.Number("/connection").value_or(0));
    if (type == "start") RETURN_IF_ERROR(Begin(record.ToJson()));
    if (rule_amender_) rule_amender_->Recall(record);
    if (type == "fork" || type == "exec" || type == "exit" || type == "process")
      processes_.Recall(record);
    if (type == "connect" && connection != 0 && !record.Flag("/inbound"))
      connections_[connection].process = processes_.Recall(record);
    if (type == "policy") carryover_.NotePolicyChange(record.ToJson());
    if (type == "close") connections_.erase(connection);
    if (type == "limit") limits_.emplace(record.Text("/limit"));
    if (type == "mark") {
      const size_t bit =
          std::find(marks_.begin(), marks_.end(), record.Text("/mark")) - marks_.begin();
      recorded_marks_ |= 1ULL << bit % PK_MAX_MARKS;
    }
    if (type == "gap") lost_ += record.Number("/lost").value_or(0);
    if (record.Text("/reason") == kOutrun) kernel_losses_ += record.Number("/lost").value_or(0);
    if (record.Text("/verdict") != "allow") RecallViolations(record);
  }
}

void Recorder::RecallViolations(const Record& record) {
  for (const std::string& id : record.Texts("/rules")) {
    const auto rule = std::find_if(rules_.begin(), rules_.end(), [&id](const RuleTally& each) {
      return each.id == id && each.action != kActionNames[PK_RECORD];
    });
    if (rule != rules_.end()) rule->violations++;
  }
}

void Recorder::NoteLimit(const std::string& limit, const std::string& value, absl::Duration mono) {
  if (!limits_.insert(limit).second) return;
  metrics_.CountLimit(limit);
  trail_.Add("limit", mono, Fields().Text("limit", limit).Text("value", value));
}

void Recorder::OnEvent(const EventView& sensed) {
  const absl::Duration mono = absl::Nanoseconds(sensed->mono_ns);
  metrics_.CountEvent(sensed->kind);
  CatchUpWithLosses(sensed->lost, mono);
  ProcessTable::Process& process = processes_.Track(sensed);
  const bool is_heeded = rule_amender_ && rule_amender_->Heeds(sensed->kind);
  Fields action;
  if (is_heeded) AddActionFields(sensed, action);
  const EventView event = is_heeded ? Amended(sensed, action, process.fields) : sensed;
  fields_.Clear();
  AddActionFields(event, fields_);
  AddVerdictFields(event, process.ancestors_cut);
  if (event->kind == PK_CONNECT && (event->facts & PK_OUTSIDE) != 0 &&
      (event->flags & PK_PROBE) == 0)
    metrics_.CountEgress(PK_CONNECT, event->enforced);
  const bool may_fold =
      event->matched_count == 0 && event->kind != PK_EXEC && event->kind < PK_FORK;
  if (may_fold && processes_.IsRepeat(process, fields_.text())) return;
  if (event->kind == PK_EXIT && process.folded > 0) fields_.Number("folded", process.folded);
  Write(event, process.fields, mono);

  if (event->kind == PK_EXIT) processes_.Bury(event->process);
  if (event->kind == PK_EXIT && main_pid_ != 0 && event->host_pid == main_pid_)
    main_status_ = ShellStatus(static_cast<int>(event->number));

  if (event->kind != PK_CONNECT || event->number == 0) return;
  Connection& connection = ConnectionOf(event->number, mono);
  connection.process = process.fields;
  if (event->outcome == PK_HAPPENED)
    connection.opened = {{"connection", event->number},
                         {"host", std::string(event.Text(event->host))},
                         {"port", event->port},
                         {"pid", event->pid}};
  if (connection.close) Retire(event->number, mono);
}

void Recorder::OnGatewayRecord(const GatewayRecord& record, absl::Duration mono) {
  const EventView event = record.event();
  metrics_.CountEvent(event->kind);
  // A connection to a published port is no process's.
  Fields process = event->pid == 0 ? Fields() : processes_.FieldsOf(event);
  const auto known = connections_.find(event->number);
  const bool has_begun = known != connections_.end() && known->second.process;
  if (has_begun) process = *known->second.process;

  metrics_.CountBytes(record.bytes_sent(), record.bytes_received());
  if (event->kind != kCloseKind) {
    if (!record.is_probe()) metrics_.CountEgress(event->kind, event->enforced);
    const EventView judged = rule_amender_ && rule_amender_->Heeds(event->kind)
                                 ? Amended(event, record.fields(), process)
                                 : event;
    fields_ = record.fields();
    AddVerdictFields(judged, false);
    return Write(judged, process, mono);
  }
  fields_ = record.fields();
  ConnectionOf(event->number, mono).close = fields_.Append(process);
  if (has_begun || event->pid == 0) Retire(event->number, mono);
}

Recorder::Connection& Recorder::ConnectionOf(uint32_t number, absl::Duration mono) {
  if (connections_.size() >= kMaxConnections) Retire(connections_.begin()->first, mono);
  return connections_[number];
}

void Recorder::Retire(uint32_t number, absl::Duration mono) {
  const Connection connection = std::move(connections_.extract(number).mapped());
  if (connection.close) trail_.Add("close", mono, *connection.close);
}

void Recorder::Finish(absl::Duration mono) {
  while (!connections_.empty()) Retire(connections_.begin()->first, mono);
}

void Recorder::AddVerdictFields(const EventView& event, bool ancestors_cut) {
  AddOutcomeFields(event, ancestors_cut, fields_);
  if (event->marks != 0) fields_.Texts("marks", NamesOfBits(event->marks, marks_));
  if (event->generation != 0) fields_.Number("generation", event->generation);
}

void Recorder::Write(const EventView& event, const Fields& process, absl::Duration mono) {
  const std::vector<uint16_t> rules = event.Rules();
  absl::InlinedVector<absl::string_view, 8> ids;
  for (const uint16_t rule : rules) ids.emplace_back(rules_.at(rule).id);
  fields_.Texts("rules", ids).Append(process);
  const absl::string_view line = trail_.Add(kKindNames.at(event->kind), mono, fields_);
  if (event->verdict >= PK_ALERT) Tally(event, rules, line);

  // A mark whose own event was lost shows on the next one.
  NoteMarks(event->marks | event->new_marks, mono);
}

void Recorder::NoteMarks(uint64_t marks, absl::Duration mono, const Fields& more) {
  for (const absl::string_view mark : NamesOfBits(marks & ~recorded_marks_, marks_))
    trail_.Add("mark", mono, Fields().Text("mark", mark).Append(more));
  recorded_marks_ |= marks;
}

void Recorder::Tally(const EventView& event, const std::vector<uint16_t>& rules,
                     absl::string_view line) {
  if ((event->flags & PK_PROCESS_KILLED) != 0 &&
      (main_pid_ != 0 ? event->host_pid == main_pid_ : event->process == 1) &&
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
  // The user must learn that a blocking rule did not stop something, however much has been told.
  bool is_told = false;
  for (const uint16_t index : rules) {
    const RuleTally& rule = rules_.at(index);
    const bool blocks = rule.action != kActionNames[PK_RECORD] &&
                        rule.action != kActionNames[PK_ALERT] &&
                        rule.mode == NameIn(kModeNames, Mode::kEnforce);
    if (!blocks || event->outcome != PK_HAPPENED || !told_unstopped_.insert(rule.id).second)
      continue;
    if (Record record; record.Parse(line).ok()) SendNotice(event, index, record);
    is_told |= index == telling;
  }
  if (!is_told) Tell(event, telling, line);
}

void Recorder::Tell(const EventView& event, size_t rule, absl::string_view line) {
  RuleTally& tally = rules_.at(rule);
  const bool routine = event->enforced < PK_FREEZE;
  // Each denied destination needs its own remedy, so those are told apart.
  const bool is_own = absl::StrContains(tally.id, ':');
  const bool told_enough =
      is_own ? tally.told.size() >= kMaxNoticesPerOwnRule : tally.violations > kMaxNoticesPerRule;
  if (notices_ >= (routine ? kMaxNotices : 2 * kMaxNotices) || (routine && told_enough)) return;
  Record record;
  if (!record.Parse(line).ok()) return;
  if (is_own && tally.told.contains(NarrateAction(record))) return;
  SendNotice(event, rule, record);
}

void Recorder::SendNotice(const EventView& event, size_t rule, const Record& record) {
  RuleTally& tally = rules_.at(rule);
  const std::string action = NarrateAction(record);
  if (absl::StrContains(tally.id, ':')) tally.told.insert(action);
  notices_++;
  notify_({{"op", "violation"},
           {"rule", rule},
           {"id", tally.id},
           {"action", action},
           {"happened", event->outcome == PK_HAPPENED},
           {"killed", (event->flags & PK_PROCESS_KILLED) != 0},
           {"kind", event->kind},
           {"host", std::string(record.Text(record.Text("/host").empty() ? "/ip" : "/host"))},
           {"port", record.Number("/port").value_or(0)},
           {"protocol", std::string(record.Text("/protocol"))},
           {"why", std::string(record.Text("/why"))}});
}

void Recorder::CatchUpWithLosses(uint64_t total, absl::Duration mono) {
  if (total <= kernel_losses_) return;
  AddGap(total - std::exchange(kernel_losses_, total), LossStage::kRing, kOutrun, mono);
}

void Recorder::AddGap(uint64_t events, LossStage stage, absl::string_view reason,
                      absl::Duration mono) {
  lost_ += events;
  metrics_.CountGap(stage, events);
  trail_.Add("gap", mono, Fields().Number("lost", events).Text("reason", reason));
}

void Recorder::AddUncountedGap(LossStage stage, absl::string_view reason, absl::Duration mono) {
  metrics_.CountGap(stage, 0);
  trail_.Add("gap", mono,
             Fields().Number("lost", 0).Flag("uncounted", true).Text("reason", reason));
}

Json Recorder::Violations() const {
  Json violations = Json::object();
  for (const RuleTally& rule : rules_) {
    if (rule.violations > 0)
      violations[rule.id] = violations.value(rule.id, uint64_t{0}) + rule.violations;
  }
  return violations;
}

}  // namespace picket
