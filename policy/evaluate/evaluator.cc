#include "policy/evaluate/evaluator.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "bpf/matcher/judge.h"

namespace picket {

namespace {
// The sensor's buffer also holds a terminating zero.
constexpr size_t kLongestPath = PK_MAX_PATH - 1;
}  // namespace

Evaluator::Evaluator(Tables tables) : matcher_(std::make_unique<pk_matcher>()) {
  ReplaceTables(std::move(tables));
}

void Evaluator::Borrow(const Tables& tables) {
  binding_.tables = reinterpret_cast<uintptr_t>(tables.bytes.data());
  matcher_->owner++;
}

void Evaluator::ReplaceTables(Tables tables) {
  matcher_->owner++;
  tables_ = std::move(tables);
  binding_.tables = reinterpret_cast<uintptr_t>(tables_.bytes.data());
}

Evaluator::~Evaluator() = default;

absl::StatusOr<std::unique_ptr<Evaluator>> Evaluator::Create(Tables tables,
                                                             const Anchors& anchors) {
  std::unique_ptr<Evaluator> evaluator(new Evaluator(std::move(tables)));
  RETURN_IF_ERROR(BindAnchors(anchors, evaluator->binding_));
  return evaluator;
}

void Evaluator::SetMarks(const std::vector<std::string>& marks) {
  binding_.marks = 0;
  for (size_t bit = 0; bit < tables_.marks.size(); ++bit) {
    if (std::find(marks.begin(), marks.end(), tables_.marks[bit]) != marks.end())
      binding_.marks |= 1ULL << bit;
  }
}

void Evaluator::Begin(pk_kind kind) { pk_begin(matcher_.get(), &binding_, KindInTables(kind)); }

pk_span Evaluator::AddText(absl::string_view text, size_t limit, pk_unknown field) {
  pk_event& event = matcher_->event;
  if (text.size() > limit) event.unknown |= field;
  const auto size = static_cast<uint32_t>(
      text.copy(reinterpret_cast<char*>(matcher_->text) + event.text_size, limit));
  return {std::exchange(event.text_size, event.text_size + size), size};
}

void Evaluator::SetProgram(const Program& program) {
  pk_event& event = matcher_->event;
  event.path = AddText(program.path, kLongestPath, PK_UNKNOWN_PROGRAM);
  event.target = AddText(program.invoked_as, kLongestPath, PK_UNKNOWN_PROGRAM);
  event.through = AddText(program.interpreter, kLongestPath, PK_UNKNOWN_PROGRAM);
}

const pk_event& Evaluator::judged() const { return matcher_->event; }

absl::string_view Evaluator::judged_text() const {
  return {reinterpret_cast<const char*>(matcher_->text), matcher_->event.text_size};
}

const pk_lineage& Evaluator::lineage() const { return matcher_->lineage; }

pk_lineage Descend(pk_lineage parent) {
  pk_descend(&parent);
  return parent;
}

std::vector<std::string> TextsOfInput(const Json& input) {
  std::vector<std::string> texts;
  for (std::vector<const Json*> waiting = {&input}; !waiting.empty();) {
    const Json& value = *waiting.back();
    waiting.pop_back();
    if (value.is_string()) texts.push_back(value.get<std::string>());
    if (value.is_number()) texts.push_back(value.dump());
    for (auto item = value.rbegin(); value.is_structured() && item != value.rend(); ++item)
      waiting.push_back(&*item);
  }
  return texts;
}

void Evaluator::JudgeToolCall(const Event& event) {
  pk_matcher* m = matcher_.get();
  const pk_span name = AddText(event.path, kLongestPath, PK_UNKNOWN_PATH);
  const pk_span host = AddText(event.host, PK_MAX_LITERAL, PK_UNKNOWN_HOST);
  m->event.unknown |= m->lineage.unknown;
  pk_begin_pass(m);
  m->field = PK_UNKNOWN_PATH;
  pk_match_text(m, PK_ROOT_COMMAND, name.start, name.size);
  m->field = PK_UNKNOWN_HOST;
  pk_match_text(m, PK_ROOT_HOST, host.start, host.size);
  for (const InputTest& test : tables_.inputs) {
    if (std::ranges::any_of(event.args, std::bind_front(&InputTest::Matches, &test)))
      pk_add_hit(m, test.number());
  }
  pk_judge_rules(m, &binding_, PK_PASS_APPLY);
}

void Evaluator::JudgePush(const Event& event) {
  pk_matcher* m = matcher_.get();
  const pk_event& judged = m->event;
  const uint32_t text_size = judged.text_size;
  m->event.unknown |= m->lineage.unknown;
  for (const std::string& ref : event.args) {
    m->event.text_size = text_size;
    const pk_span name = AddText(ref, kLongestPath, PK_UNKNOWN_ARGS);
    pk_begin_pass(m);
    m->field = PK_UNKNOWN_ARGS;
    pk_match_text(m, PK_ROOT_ARG, name.start, name.size);
    pk_match_peer(m, &binding_, 1);
    pk_judge_rules(m, &binding_, PK_PASS_APPLY);
  }
}

Decision Evaluator::Judge(const Event& event) {
  pk_matcher* m = matcher_.get();
  const auto become = [&](const Program& program) {
    Begin(PK_EXEC);
    SetProgram(program);
    pk_become_program(m, &binding_);
  };
  m->lineage = {};
  for (const Program& ancestor : event.ancestors) {
    become(ancestor);
    pk_descend(&m->lineage);
  }
  if (event.lineage != nullptr) {
    m->lineage = *event.lineage;
  } else if (event.kind != PK_EXEC) {
    become(event.program);
  }
  Begin(event.kind);
  if (!event.counts) m->counted_rates = ~0ULL;
  pk_event& judged = m->event;
  judged.mono_ns = absl::ToInt64Nanoseconds(event.mono);
  judged.unknown = event.unknown;
  judged.error = event.error;
  judged.flags = event.flags;
  judged.access = event.access;
  judged.protocol = event.protocol;
  judged.facts = event.facts;
  judged.port = event.port;
  judged.number = event.syscall;
  std::memcpy(judged.address, event.address.bytes.data(), sizeof(judged.address));
  std::copy(event.arguments.begin(), event.arguments.end(), judged.arguments);
  if (event.kind == PK_EXEC) {
    std::string args;
    for (const std::string& arg : event.args) args.append(arg).push_back('\0');
    judged.args = AddText(args, PK_MAX_ARGS, PK_UNKNOWN_ARGS);
    SetProgram(event.program);
    pk_judge_exec(m, &binding_);
  } else if (event.kind == PK_SYSCALL) {
    pk_judge_syscall(m, &binding_);
  } else if (event.kind == PK_TOOL) {
    JudgeToolCall(event);
  } else {
    const bool root_of_site = event.kind == PK_HTTP && event.path == "/";
    judged.path = AddText(root_of_site ? kRootOfSite : event.path, kLongestPath, PK_UNKNOWN_PATH);
    judged.target = AddText(event.target, kLongestPath, PK_UNKNOWN_PATH);
    judged.host = AddText(event.host, PK_MAX_LITERAL, PK_UNKNOWN_HOST);
    if (event.kind == PK_HTTP && !event.args.empty()) {
      JudgePush(event);
    } else {
      (event.kind == PK_FILE ? pk_judge_file : pk_judge_connect)(m, &binding_);
    }
  }
  binding_.marks |= judged.new_marks;

  Decision decision{static_cast<pk_action>(judged.verdict),
                    static_cast<pk_action>(judged.enforced),
                    {m->matched, m->matched + judged.matched_count},
                    judged.unknown,
                    judged.deciding_rule,
                    judged.marks,
                    judged.new_marks};
  std::sort(decision.rules.begin(), decision.rules.end());
  return decision;
}

pk_lineage Evaluator::LineageOf(const std::vector<Program>& programs) {
  matcher_->lineage = {};
  for (const Program& program : programs) {
    pk_descend(&matcher_->lineage);
    Begin(PK_EXEC);
    SetProgram(program);
    pk_become_program(matcher_.get(), &binding_);
  }
  return matcher_->lineage;
}

}  // namespace picket
