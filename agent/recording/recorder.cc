#include "agent/recording/recorder.h"

#include "absl/strings/strip.h"
#include "agent/recording/event_fields.h"
#include "agent/recording/program_digests.h"
#include "audit/trail/trail_reader.h"
#include "base/bit_names.h"
#include "base/child.h"

namespace picket {

namespace {

ProcessTable::Ids IdsOfEvent(const EventView& event) {
  return {event->process, event->parent_process, event->pid, event->host_pid};
}

}  // namespace

Recorder::Recorder(TrailWriter& trail, Metrics& metrics, const std::string& run,
                   std::vector<RuleSummary> rules, std::vector<std::string> marks,
                   ViolationTally::Notify notify)
    : trail_(trail),
      metrics_(metrics),
      processes_(run),
      connections_(trail),
      violations_(metrics, std::move(notify)) {
  StartPiece(std::move(rules), std::move(marks));
}

void Recorder::StartPiece(std::vector<RuleSummary> rules, std::vector<std::string> marks) {
  marks_ = std::move(marks);
  recorded_marks_ = lost_ = 0;
  // A launched sandbox's notices go to one socket for the whole run, so its limit stands.
  if (main_pid_ != 0) violations_.ResetNoticeLimit();
  repeats_.ResetAll();
  reads_.Reset();
  file_fields_.Reset();
  alerts_.reset();
  violations_.SetRules(std::move(rules));
}

absl::Status Recorder::Begin(const StartRecord& start) {
  is_lean_ = start.is_lean();
  // A guest's events name no process or file of the host's.
  reads_programs_ = start.tier != NameIn(kTierNames, TierName::kMicrovm);
  main_pid_ = start.container ? start.container->pid : 0;
  kernel_losses_ = start.previous ? start.previous->ring_losses : 0;
  if (start.pod && !start.pod->namespace_.empty()) violations_.SetNamespace(start.pod->namespace_);
  carryover_.Read(start.previous.value_or(PreviousPiece()));
  ASSIGN_OR_RETURN(rule_amender_, RuleAmender::Create(start));
  return absl::OkStatus();
}

ProcessTraits Recorder::TraitsWithDigest(const EventView& exec) {
  ProcessTraits traits = TraitsOf(exec);
  if (!traits.uid || !reads_programs_) return traits;
  const ProcessTable::Process* parent = processes_.Find(exec->parent_process);
  const bool is_needed = rule_amender_ && rule_amender_->needs_digests();
  traits.sha256 = ProgramDigests::OfNode().Find(
      exec, parent != nullptr && !parent->exited ? parent->host_pid : exec->host_pid, is_needed);
  if (is_needed && traits.sha256.empty())
    AddUncountedGap(LossStage::kAgent,
                    "a program could not be read in time, so rules on sha256 did not judge it",
                    traits.started);
  return traits;
}

const ProcessTable::Process& Recorder::Track(const EventView& event) {
  const ProcessTable::Ids ids = IdsOfEvent(event);
  if (event->kind == PK_FORK) {
    reads_.OnFork(ids.parent_id, ids.id);
    return processes_.Fork(ids);
  }
  if (event->kind == PK_EXIT) return processes_.Exit(ids);
  if (event->kind != PK_EXEC) return processes_.Get(ids);
  const bool refused = event->outcome == PK_REFUSED;
  if (!refused) {
    repeats_.Reset(ids.id);
    reads_.OnExec(ids.id, processes_.Get(ids).program());
  }
  const auto text = [&event](const pk_span& span) { return std::string(event.Text(span)); };
  return processes_.Exec(ids, {text(event->path), text(event->target), text(event->through)},
                         std::make_shared<ProcessTable::Command>(
                             std::string(absl::StripSuffix(event.Text(event->args), {"\0", 1})),
                             text(event->cwd), TraitsWithDigest(event)),
                         refused);
}

ReadFolder::Counts Recorder::CountLeftOut(const EventView& event) {
  if (event->kind != PK_FILE && event->kind != PK_EXIT) return {};
  const ReadFolder::Counts sensed{event->address[PK_REPEATED_READS],
                                  event->address[PK_FAILED_LOOKUPS]};
  if (sensed.repeats + sensed.missing > 0) {
    metrics_.CountEvent(PK_FILE, sensed.repeats + sensed.missing);
    reads_.Count(event->process, sensed);
  }
  if (event->kind != PK_EXIT) return {};
  ReadFolder::Counts sums = reads_.OnExit(event->process);
  sums.repeats += repeats_.Remove(event->process);
  return sums;
}

void Recorder::WriteMissing(uint64_t process, const MissingRecord& missing) {
  // It is dated like the last record, since its look-ups came at many times.
  trail_.AddRendered(MissingRecord::kType, absl::ZeroDuration(),
                     Fields().Add(missing).Append(processes_.FieldsOfId({process})));
}

void Recorder::OnEvent(const EventView& sensed) {
  const absl::Duration mono = absl::Nanoseconds(sensed->mono_ns);
  metrics_.CountEvent(sensed->kind);
  CatchUpWithLosses(sensed->lost, mono);
  const ReadFolder::Counts left_out = CountLeftOut(sensed);
  const ProcessTable::Process& process = Track(sensed);
  if (FileFieldsCache::Handles(sensed) && !HasOwnRulesFor(PK_FILE))
    return OnPlainFileEvent(sensed, process, mono);
  const Fields& process_fields = processes_.FieldsOf(process);
  fields_.Clear();
  AddActionFields(sensed, fields_);
  if (sensed->kind == PK_EXEC)
    fields_.Add("sha256", OptionalText::IfNotEmpty(process.image->command->traits().sha256));
  if (!tool_links_.is_idle()) LinkToToolCall(sensed, process);
  const EventView event = Amended(sensed, process_fields, *process.image);
  const bool is_lean_read = is_lean_ && ReadFolder::Handles(event);
  if (is_lean_read && reads_.Fold(event, process.program())) return;
  AddJudgement(event, process.ancestors_cut, left_out);
  if (event->kind == PK_CONNECT && (event->facts & PK_OUTSIDE) != 0 &&
      (event->flags & PK_PROBE) == 0)
    metrics_.CountEgress(PK_CONNECT, event->enforced);
  const bool may_fold =
      !is_lean_read && event->matched_count == 0 && event->kind != PK_EXEC && event->kind < PK_FORK;
  if (may_fold && repeats_.IsRepeat(process.id, fields_.text())) return;
  Write(event, process_fields, mono);

  if (event->kind == PK_EXIT && main_pid_ != 0 && event->host_pid == main_pid_)
    main_status_ = ShellStatus(static_cast<int>(event->number));
  if (event->kind == PK_CONNECT && event->number != 0)
    connections_.OnConnect(event, process_fields, mono);
}

void Recorder::LinkToToolCall(const EventView& event, const ProcessTable::Process& process) {
  if (event->kind == PK_FORK) tool_links_.OnFork(event->parent_process, event->process);
  if (event->kind == PK_EXIT) tool_links_.OnExit(event->process);
  if (event->kind != PK_EXEC || (event->flags & PK_OF_RUNTIME) != 0) return;
  const ToolLinker::Link link = tool_links_.OnExec(event->process, process.image->command->Args(),
                                                   absl::Nanoseconds(event->mono_ns));
  fields_.Add("tool_call", OptionalText::IfNotEmpty(link.call))
      .Add("tool_link", OptionalText::IfNotEmpty(link.how));
}

void Recorder::OnPlainFileEvent(const EventView& event, const ProcessTable::Process& process,
                                absl::Duration mono) {
  const bool is_lean_read = is_lean_ && ReadFolder::Handles(event);
  if (is_lean_read && reads_.Fold(event, process.program())) return;
  fields_.Clear();
  file_fields_.Fill(event, process.ancestors_cut, fields_, [&] {
    AddActionFields(event, fields_);
    AddJudgement(event, process.ancestors_cut);
  });
  if (is_lean_read || !repeats_.IsRepeat(process.id, fields_.text()))
    Write(event, processes_.FieldsOf(process), mono);
}

void Recorder::OnGatewayRecord(const GatewayRecord& record, absl::Duration mono) {
  const EventView reported = record.event();
  metrics_.CountEvent(reported->kind);
  if (reported->kind == PK_CLOSE) metrics_.CountBytes(record.bytes_sent(), record.bytes_received());
  // A connection to a published port belongs to no process.
  const bool has_process = reported->pid != 0;
  const Fields* connected = connections_.ProcessOf(reported->number);
  const Fields process = connected != nullptr ? *connected
                         : has_process        ? processes_.FieldsOfId(IdsOfEvent(reported))
                                              : Fields();
  fields_ = record.fields();
  if (reported->kind == PK_CLOSE)
    return connections_.OnClose(reported->number, fields_.Append(process), has_process, mono);

  if (const auto* turn = record.As<ModelRecord>()) metrics_.CountTurn(*turn);
  if (const auto* result = record.As<ToolResultRecord>()) tool_links_.OnResult(*result, mono);
  if (reported->kind == PK_MODEL || reported->kind == PK_TOOL_RESULT) {
    trail_.AddRendered(kKindNames.at(reported->kind), mono, fields_.Append(process));
    return;
  }
  if (const auto* call = record.As<ToolRecord>()) {
    metrics_.CountToolCall(call->name, reported->outcome == PK_HAPPENED);
    if (reported->outcome == PK_HAPPENED) tool_links_.OnCall(*call);
  } else if (!record.is_probe()) {
    metrics_.CountEgress(reported->kind, reported->enforced);
  }
  const ProcessTable::Process* known = processes_.Find(reported->process);
  const ProcessTable::Image unknown;
  const EventView event = Amended(reported, process, known != nullptr ? *known->image : unknown);
  AddJudgement(event, false);
  Write(event, process, mono);
}

EventView Recorder::Amended(const EventView& event, const Fields& process,
                            const ProcessTable::Image& image) {
  if (!HasOwnRulesFor(event->kind)) return event;
  const Fields action = fields_;
  AddJudgement(event, false);
  amended_ = rule_amender_->Amend(event, fields_.Append(process), image);
  fields_ = action;
  return amended_.empty() ? event : EventView(*reinterpret_cast<const pk_event*>(amended_.data()));
}

void Recorder::AddJudgement(const EventView& event, bool ancestors_cut,
                            ReadFolder::Counts left_out) {
  Judgement judgement = JudgementOf(event, ancestors_cut);
  if (event->marks != 0) judgement.marks = NamesOfBits(event->marks, marks_);
  if (left_out.repeats > 0) judgement.folded = left_out.repeats;
  if (left_out.missing > 0) judgement.missing = left_out.missing;
  for (const uint16_t rule : event.Rules()) judgement.rules.emplace_back(violations_.RuleId(rule));
  fields_.Add(judgement);
}

const Fields& Recorder::AlertFieldsOf(const EventView& event) {
  if (!alerts_) alerts_.emplace(ReadStartOf(trail_.path()).value_or(StartRecord()));
  std::vector<std::string> rules;
  for (const uint16_t rule : event.Rules()) rules.push_back(violations_.RuleId(rule));
  return alerts_->Of(rules);
}

void Recorder::Write(const EventView& event, const Fields& process, absl::Duration mono) {
  const bool is_violation = event->verdict >= PK_ALERT;
  fields_.Append(process);
  if (is_violation) fields_.Append(AlertFieldsOf(event));
  const absl::string_view line = trail_.AddRendered(kKindNames.at(event->kind), mono, fields_);
  if (is_violation) {
    const bool is_main = main_pid_ != 0 ? event->host_pid == main_pid_ : event->process == 1;
    if (is_main && (event->flags & PK_PROCESS_KILLED) != 0 && event->enforced >= PK_DENY)
      fatal_rule_ = violations_.RuleId(event->deciding_rule);
    const ProcessTable::Process* known = processes_.Find(event->process);
    violations_.Add(event, event.Rules(), line, known != nullptr ? known->root_pid : event->pid);
  }
  // A mark whose own event was lost shows on the next one.
  NoteMarks(event->marks | event->new_marks, mono);
}

void Recorder::NoteRunning(const ProcessTable::Process& process, absl::Duration mono) {
  trail_.AddRendered(
      ProcessRecord::kType, mono,
      Fields().Add(ProcessTable::RecordOf(process)).Append(processes_.FieldsOf(process)));
}

void Recorder::NoteLimit(const std::string& limit, const std::string& value, absl::Duration mono) {
  if (!limits_.insert(limit).second) return;
  metrics_.CountLimit(limit);
  trail_.Add(mono, LimitRecord{limit, value});
}

void Recorder::NoteMarks(uint64_t marks, absl::Duration mono, absl::string_view why) {
  for (const absl::string_view mark : NamesOfBits(marks & ~recorded_marks_, marks_))
    trail_.Add(mono, MarkRecord{mark, why});
  recorded_marks_ |= marks;
}

void Recorder::CatchUpWithLosses(uint64_t total, absl::Duration mono) {
  if (total <= kernel_losses_) return;
  AddGap({.lost = static_cast<int64_t>(total - std::exchange(kernel_losses_, total)),
          .reason = "the sandbox made events faster than the agent could record them",
          .ring_losses = total},
         LossStage::kRing, mono);
}

void Recorder::AddGap(uint64_t events, LossStage stage, absl::string_view reason,
                      absl::Duration mono) {
  AddGap({.lost = static_cast<int64_t>(events), .reason = reason}, stage, mono);
}

void Recorder::AddUncountedGap(LossStage stage, absl::string_view reason, absl::Duration mono) {
  AddGap({.uncounted = true, .reason = reason}, stage, mono);
}

void Recorder::AddGap(const GapRecord& gap, LossStage stage, absl::Duration mono) {
  lost_ += gap.lost;
  metrics_.CountGap(stage, gap.lost);
  trail_.Add(mono, gap);
}

}  // namespace picket
