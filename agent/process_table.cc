#include "agent/process_table.h"

#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include <algorithm>

namespace picket {

namespace {

// A workload decides how many of each there are, so each has a bound.
constexpr size_t kMaxProcesses = 1 << 16;
constexpr size_t kMaxBuried = 256;
constexpr size_t kMaxAncestorBytes = 4096;
constexpr size_t kMaxSeenBytes = 1 << 20;

void Inherit(const ProcessTable::Process& parent, ProcessTable::Process& child) {
  child.program = parent.program;
  child.invoked_as = parent.invoked_as;
  child.interpreter = parent.interpreter;
  child.parent = parent.program;
  child.ancestors = parent.ancestors;
  child.ancestors_cut = parent.ancestors_cut;
  if (std::find(child.ancestors.begin(), child.ancestors.end(), parent.program) !=
      child.ancestors.end())
    return;
  size_t bytes = parent.program.size();
  for (const std::string& ancestor : child.ancestors) bytes += ancestor.size();
  if (bytes > kMaxAncestorBytes) {
    child.ancestors_cut = true;
  } else {
    child.ancestors.push_back(parent.program);
  }
}

}  // namespace

ProcessTable::Process& ProcessTable::Track(const EventView& event) {
  // Only lost exits can fill it.
  if (processes_.size() > kMaxProcesses) Forget(processes_.begin()->first);
  const auto [entry, fresh] = processes_.try_emplace(event->process);
  const bool refused = event->kind == PK_EXEC && event->outcome == PK_REFUSED;
  const Process& known = entry->second;
  if (refused)
    attempt_ = {
        .parent = known.parent, .ancestors = known.ancestors, .ancestors_cut = known.ancestors_cut};
  Process& process = refused ? attempt_ : entry->second;
  if (const auto parent = processes_.find(event->parent_process);
      event->kind == PK_FORK && parent != processes_.end()) {
    Inherit(parent->second, process);
  }
  if (event->kind == PK_EXEC) {
    process.program = std::string(event.Text(event->path));
    process.invoked_as = std::string(event.Text(event->target));
    process.interpreter = std::string(event.Text(event->through));
    ForgetActions(process);
  }
  if (fresh || event->kind == PK_EXEC || event->process == 0) Render(event, process);
  return process;
}

Fields ProcessTable::Recall(const Record& record) {
  const auto id = [&](const char* field) {
    uint64_t number = 0;
    return absl::SimpleAtoi(absl::StripPrefix(record.Text(field), run_ + ":"), &number) ? number
                                                                                        : 0;
  };
  const pk_event event{
      .process = id("/process/id"),
      .parent_process = id("/process/parent_id"),
      .pid = static_cast<uint32_t>(record.Number("/process/pid").value_or(0)),
      .host_pid = static_cast<uint32_t>(record.Number("/process/host_pid").value_or(0))};
  Process process{.program = std::string(record.Text("/process/program")),
                  .invoked_as = std::string(record.Text("/process/invoked_as")),
                  .interpreter = std::string(record.Text("/process/interpreter")),
                  .parent = std::string(record.Text("/process/parent")),
                  .ancestors = record.Texts("/process/ancestors")};
  Render(EventView(event), process);
  if (record.Text("/type") == "exit") {
    Forget(event.process);
  } else if (record.Text("/type") != "connect" && record.Text("/outcome") != "refused") {
    processes_[event.process] = process;
  }
  return process.fields;
}

const ProcessTable::Process& ProcessTable::Introduce(const Process& born) {
  Forget(born.id);
  Process& process = processes_[born.id] = born;
  if (const Process* parent = Find(born.parent_id)) {
    Inherit(*parent, process);
    std::tie(process.program, process.invoked_as, process.interpreter) =
        std::tie(born.program, born.invoked_as, born.interpreter);
  }
  Render(process);
  return process;
}

const ProcessTable::Process* ProcessTable::Find(uint64_t id) const {
  const auto known = processes_.find(id);
  return id == 0 || known == processes_.end() ? nullptr : &known->second;
}

std::vector<const ProcessTable::Process*> ProcessTable::Living() const {
  std::vector<const Process*> living;
  for (const auto& [id, process] : processes_) {
    if (id != 0 && !process.exited) living.push_back(&process);
  }
  std::ranges::sort(living, {}, &Process::id);
  return living;
}

std::vector<Program> ProcessTable::ProgramsOf(const Process& process) const {
  std::vector<Program> programs;
  // Only a forebear that is still known has the other names that a rule can match.
  const auto named = [&](const std::string& path) {
    for (const Process *child = &process, *elder = Find(process.parent_id);
         elder != nullptr && elder->id < child->id; child = elder, elder = Find(elder->parent_id)) {
      if (elder->program == path) return Program{path, elder->invoked_as, elder->interpreter};
    }
    return Program{path};
  };
  std::ranges::transform(process.ancestors, std::back_inserter(programs), named);
  if (!process.parent.empty()) programs.push_back(named(process.parent));
  programs.push_back({process.program, process.invoked_as, process.interpreter});
  return programs;
}

void ProcessTable::ForgetAllActions() {
  for (auto& [id, process] : processes_) ForgetActions(process);
}

void ProcessTable::Render(const EventView& event, Process& process) const {
  process.id = event->process;
  process.parent_id = event->parent_process;
  process.pid = event->pid;
  process.host_pid = event->host_pid;
  Render(process);
}

void ProcessTable::Render(Process& process) const {
  Fields fields;
  fields.Text("id", absl::StrCat(run_, ":", process.id))
      .Text("parent_id", absl::StrCat(run_, ":", process.parent_id))
      .Number("pid", process.pid)
      .Number("host_pid", process.host_pid)
      .Text("program", process.program)
      .Text("invoked_as", process.invoked_as);
  if (!process.interpreter.empty()) fields.Text("interpreter", process.interpreter);
  if (!process.parent.empty()) {
    fields.Text("parent", process.parent);
    fields.Texts("ancestors", std::vector<absl::string_view>(process.ancestors.begin(),
                                                             process.ancestors.end()));
  }
  process.fields.Clear();
  process.fields.Object("process", fields);
}

void ProcessTable::ForgetActions(Process& process) {
  seen_bytes_ -= std::exchange(process.actions, {}).size();
  process.seen = {};
}

void ProcessTable::Forget(uint64_t id) {
  const auto process = processes_.find(id);
  if (process == processes_.end()) return;
  ForgetActions(process->second);
  processes_.erase(process);
}

void ProcessTable::Bury(uint64_t id) {
  ForgetActions(processes_[id]);
  processes_[id].exited = true;
  buried_.push_back(id);
  if (buried_.size() <= kMaxBuried) return;
  Forget(buried_.front());
  buried_.pop_front();
}

Fields ProcessTable::FieldsOf(const EventView& event) const {
  if (const auto known = processes_.find(event->process); known != processes_.end())
    return known->second.fields;
  Process unknown;
  Render(event, unknown);
  return unknown.fields;
}

bool ProcessTable::IsRepeat(Process& process, const std::string& action) {
  if (seen_bytes_ > kMaxSeenBytes) {
    // The busy one will want its memory again.
    std::string memory = std::move(process.actions);
    process.actions.clear();
    ForgetAllActions();
    seen_bytes_ = 0;
    (process.actions = std::move(memory)).clear();
  }
  const auto [seen, fresh] =
      process.seen.try_emplace(absl::Hash<std::string>()(action), process.actions.size());
  // A line's end follows each, and no action has one inside.
  if (!fresh && process.actions.compare(seen->second, action.size(), action) == 0 &&
      process.actions[seen->second + action.size()] == '\n') {
    process.folded++;
    return true;
  }
  process.actions.append(action).push_back('\n');
  seen_bytes_ += action.size() + 1;
  return false;
}

}  // namespace picket
