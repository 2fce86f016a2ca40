#include "agent/recording/process_table.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "audit/analysis/recorded_event.h"

namespace picket {

namespace {

// A workload decides how many of each there are, so each has a bound.
constexpr size_t kMaxProcesses = 1 << 16;
constexpr size_t kMaxBuried = 256;
constexpr size_t kMaxAncestorBytes = 4096;
constexpr size_t kMaxSeenBytes = 1 << 20;

constexpr absl::string_view kBetweenArgs("\0", 1);

ProcessTable::Background BackgroundOfChild(const ProcessTable::Process& parent) {
  const auto names = [](const auto& program, const std::string& path) {
    return std::tie(path, program.invoked_as, program.interpreter);
  };
  const auto is_parent = [&](const Program& elder) {
    return names(elder, elder.path) == names(parent, parent.program);
  };
  const ProcessTable::Background& known = parent.background;
  if (known.forebears && is_parent(known.forebears->back()))
    return {known.command, known.command, known.forebears};
  std::vector<Program> forebears = known.forebears ? *known.forebears : std::vector<Program>();
  std::erase_if(forebears, is_parent);
  forebears.push_back({parent.program, parent.invoked_as, parent.interpreter});
  size_t bytes = 0;
  for (size_t i = forebears.size() - 1; i-- > 0;) {
    bytes +=
        forebears[i].path.size() + forebears[i].invoked_as.size() + forebears[i].interpreter.size();
    if (bytes > 2 * kMaxAncestorBytes)
      forebears.erase(forebears.begin() + static_cast<ptrdiff_t>(i));
  }
  return {known.command, known.command,
          std::make_shared<std::vector<Program>>(std::move(forebears))};
}

std::shared_ptr<const ProcessTable::Command> CommandOf(const std::vector<std::string>& args,
                                                       const std::string& cwd) {
  if (args.empty()) return nullptr;
  return std::make_shared<ProcessTable::Command>(
      ProcessTable::Command{absl::StrJoin(args, kBetweenArgs), cwd});
}

void Inherit(const ProcessTable::Process& parent, ProcessTable::Process& child) {
  child.background = BackgroundOfChild(parent);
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
    process.background.command = std::make_shared<Command>(
        Command{std::string(absl::StripSuffix(event.Text(event->args), kBetweenArgs)),
                std::string(event.Text(event->cwd))});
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
  RecordedEvent deed;
  deed.Read(record);
  if (const Process* known = Find(event.process)) {
    process.background = known->background;
  } else if (const Process* parent = Find(event.parent_process)) {
    process.background = BackgroundOfChild(*parent);
  }
  if (!deed.event.args.empty()) process.background.command = CommandOf(deed.event.args, deed.cwd);
  if (!deed.forebears.empty()) {
    process.background.parent_command = CommandOf(deed.parent_args, "");
    process.background.forebears = std::make_shared<std::vector<Program>>(deed.forebears);
  }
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
    process.background.command = born.background.command;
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

Fields ProcessTable::DescribeRunning(const Process& process) {
  const auto split = [](const Command& command) -> std::vector<absl::string_view> {
    return absl::StrSplit(command.args, '\0');
  };
  const auto& [command, parent_command, forebears] = process.background;
  Fields fields;
  if (command) fields.Texts("args", split(*command)).Text("cwd", command->cwd);
  if (parent_command) fields.Texts("parent_args", split(*parent_command));
  if (forebears) {
    Fields lists;
    for (const auto& [name, member] : {std::pair("program", &Program::path),
                                       {"invoked_as", &Program::invoked_as},
                                       {"interpreter", &Program::interpreter}}) {
      std::vector<absl::string_view> texts;
      for (const Program& elder : *forebears) texts.emplace_back(elder.*member);
      lists.Texts(name, texts);
    }
    fields.Object("forebears", lists);
  }
  return fields.Append(process.fields);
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
