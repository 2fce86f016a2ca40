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

void ProcessTable::Render(const EventView& event, Process& process) const {
  Fields fields;
  fields.Text("id", absl::StrCat(run_, ":", event->process))
      .Text("parent_id", absl::StrCat(run_, ":", event->parent_process))
      .Number("pid", event->pid)
      .Number("host_pid", event->host_pid)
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
  seen_bytes_ -= std::exchange(process.seen_bytes, 0);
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
    for (auto& [id, each] : processes_) ForgetActions(each);
  }
  if (!process.seen.insert(action).second) {
    process.folded++;
    return true;
  }
  process.seen_bytes += action.size();
  seen_bytes_ += action.size();
  return false;
}

}  // namespace picket
