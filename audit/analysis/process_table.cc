#include "audit/analysis/process_table.h"

#include <algorithm>
#include <span>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "audit/analysis/recorded_traits.h"

namespace picket {

namespace {

using ProcessImage = ProcessTable::Image;

// A workload decides how many of each there are, so each has a bound.
constexpr size_t kMaxProcesses = 1 << 16;
constexpr size_t kMaxExited = 256;
constexpr size_t kMaxAncestorBytes = 4096;
constexpr int kMaxImageDepth = 64;

const std::shared_ptr<const ProcessImage>& UnknownImage() {
  static const auto kUnknown = std::make_shared<const ProcessImage>();
  return kUnknown;
}

std::shared_ptr<const std::vector<Program>> AncestorProgramsOfChild(
    const ProcessTable::Process& parent) {
  const auto is_parent = [&own = parent.program()](const Program& other) {
    return std::tie(own.path, own.invoked_as, own.interpreter) ==
           std::tie(other.path, other.invoked_as, other.interpreter);
  };
  const auto& known = parent.ancestor_programs;
  if (known && is_parent(known->back())) return known;
  std::vector<Program> programs = known ? *known : std::vector<Program>();
  std::erase_if(programs, is_parent);
  programs.push_back(parent.program());
  size_t bytes = 0;
  for (size_t i = programs.size() - 1; i-- > 0;) {
    bytes +=
        programs[i].path.size() + programs[i].invoked_as.size() + programs[i].interpreter.size();
    if (bytes > 2 * kMaxAncestorBytes) programs.erase(programs.begin() + static_cast<ptrdiff_t>(i));
  }
  return std::make_shared<std::vector<Program>>(std::move(programs));
}

void Inherit(const ProcessTable::Process& parent, ProcessTable::Process& child) {
  child.root_pid = parent.root_pid;
  ProcessImage image = *parent.image;
  // At the greatest depth, the chain starts again from the parent.
  image.depth = (image.depth + 1) % kMaxImageDepth;
  image.parent = image.depth > 0
                     ? parent.image
                     : std::make_shared<ProcessImage>(ProcessImage{image.program, image.command});
  child.ancestor_programs = AncestorProgramsOfChild(parent);
  child.image = std::make_shared<ProcessImage>(std::move(image));
  child.lineage = parent.lineage ? std::optional(Descend(*parent.lineage)) : std::nullopt;
  child.parent_program = parent.program().path;
  child.ancestors = parent.ancestors;
  child.ancestors_cut = parent.ancestors_cut;
  child.rendered.Clear();
  if (std::ranges::count(child.ancestors, child.parent_program) > 0) return;
  size_t bytes = child.parent_program.size();
  for (const std::string& ancestor : child.ancestors) bytes += ancestor.size();
  if (bytes > kMaxAncestorBytes) {
    child.ancestors_cut = true;
  } else {
    child.ancestors.push_back(child.parent_program);
  }
}

void SetProgram(ProcessTable::Process& process, Program program,
                std::shared_ptr<const ProcessTable::Command> command) {
  process.image = std::make_shared<ProcessImage>(ProcessImage{
      std::move(program), std::move(command), process.image->parent, process.image->depth});
  process.rendered.Clear();
}

std::shared_ptr<const ProcessTable::Command> CommandOfArgs(const TextList& args,
                                                           absl::string_view cwd,
                                                           ProcessTraits traits = {}) {
  return std::make_shared<ProcessTable::Command>(absl::StrJoin(args, absl::string_view("\0", 1)),
                                                 std::string(cwd), std::move(traits));
}

// The ancestors of a process that is older than its trail are known only from its `process` record.
void RestoreAncestors(const ProcessRecord& record, ProcessTable::Process& process) {
  if (!record.forebears || record.forebears->program.empty()) return;
  const ProgramLists& lists = *record.forebears;
  std::vector<Program> programs;
  std::shared_ptr<ProcessImage> parent;
  for (size_t i = 0; i < lists.program.size(); ++i) {
    const auto item = [i](const TextList& list) {
      return std::string(i < list.size() ? list[i] : "");
    };
    programs.push_back({item(lists.program), item(lists.invoked_as), item(lists.interpreter)});
    if (lists.program.size() - i <= kMaxImageDepth)
      parent = std::make_shared<ProcessImage>(
          ProcessImage{.program = programs.back(), .parent = parent});
  }
  if (!record.parent_args.empty()) parent->command = CommandOfArgs(record.parent_args, "");
  process.image = std::make_shared<ProcessImage>(
      ProcessImage{process.program(), process.image->command, parent});
  process.ancestor_programs = std::make_shared<std::vector<Program>>(std::move(programs));
}

}  // namespace

TextList ProcessTable::Command::Args() const {
  TextList args;
  for (const absl::string_view arg : absl::StrSplit(args_, '\0')) args.push_back(arg);
  return args;
}

const std::string& ProcessTable::Command::line() const {
  if (line_.empty()) std::ranges::replace(line_ = args_, '\0', ' ');
  return line_;
}

std::vector<Program> ProcessTable::Image::Ancestors() const {
  std::vector<Program> programs;
  for (const Image* each = parent.get(); each != nullptr; each = each->parent.get())
    programs.push_back(each->program);
  std::ranges::reverse(programs);
  return programs;
}

ProcessTable ProcessTable::Unbounded() {
  ProcessTable table;
  table.bounded_ = false;
  return table;
}

ProcessTable::Process& ProcessTable::Get(const Ids& ids) {
  // Only lost exits can fill the table.
  if (bounded_ && processes_.size() > kMaxProcesses) processes_.erase(processes_.begin());
  const auto [entry, is_new] = processes_.try_emplace(ids.id);
  Process& process = entry->second;
  if (is_new) {
    process.position = seen_++;
    process.root_pid = ids.pid;
    process.image = UnknownImage();
  }
  // Every process that the sensor could not identify has the ID 0.
  if (is_new || ids.id == 0) {
    static_cast<Ids&>(process) = ids;
    process.rendered.Clear();
  }
  return process;
}

ProcessTable::Process& ProcessTable::Fork(const Ids& child) {
  Process& process = Get(child);
  if (const auto parent = processes_.find(child.parent_id); parent != processes_.end())
    Inherit(parent->second, process);
  return process;
}

ProcessTable::Process& ProcessTable::Exec(const Ids& ids, Program program,
                                          std::shared_ptr<const Command> command, bool refused) {
  Process& process = refused ? refused_exec_ = Get(ids) : Get(ids);
  static_cast<Ids&>(process) = ids;
  SetProgram(process, std::move(program), std::move(command));
  return process;
}

ProcessTable::Process& ProcessTable::Exit(const Ids& ids) {
  if (bounded_) exited_.push_back(ids.id);
  if (exited_.size() > kMaxExited) {
    processes_.erase(exited_.front());
    exited_.pop_front();
  }
  Process& process = Get(ids);
  process.exited = true;
  return process;
}

ProcessTable::Process& ProcessTable::AddRunning(const Ids& ids, Program program,
                                                std::shared_ptr<const Command> command) {
  processes_.erase(ids.id);
  Process& process = Find(ids.parent_id) != nullptr ? Fork(ids) : Get(ids);
  SetProgram(process, std::move(program), std::move(command));
  return process;
}

// An ID of this table's run keeps its number, so that it matches the sensor's events.
uint64_t ProcessTable::ParseId(absl::string_view text) const {
  uint64_t number = 0;
  if (text.empty() || (!id_prefix_.empty() && absl::ConsumePrefix(&text, id_prefix_) &&
                       absl::SimpleAtoi(text, &number)))
    return number;
  return absl::Hash<absl::string_view>()(text);
}

ProcessTable::Process& ProcessTable::Track(const Record& record) {
  const RecordContent& content = record.exact();
  const ProcessFields& fields = content.process;
  const Ids ids{ParseId(fields.id), ParseId(fields.parent_id),
                static_cast<uint32_t>(fields.pid.value_or(0)),
                static_cast<uint32_t>(fields.host_pid)};
  const auto program = [&fields] {
    return Program{std::string(fields.program), std::string(fields.invoked_as),
                   std::string(fields.interpreter)};
  };
  const auto* running = std::get_if<ProcessRecord>(&content.body);
  Process& process = running != nullptr || record.Is<ForkRecord>() ? Fork(ids)
                     : record.Is<ExitRecord>()                     ? Exit(ids)
                                                                   : Get(ids);
  // Where the trail lacks the process's fork, the record itself says what the process is.
  if (running != nullptr || process.image == UnknownImage()) {
    SetProgram(process, program(),
               running != nullptr && !running->args.empty()
                   ? CommandOfArgs(running->args, running->cwd,
                                   ReadTraits(*running, running->started.value_or(0)))
                   : process.image->command);
    process.parent_program = std::string(fields.parent);
    process.ancestors.clear();
    for (const absl::string_view path : fields.ancestors.value_or(TextList()))
      process.ancestors.emplace_back(path);
    process.lineage.reset();
  }
  if (running != nullptr) RestoreAncestors(*running, process);
  const auto* exec = std::get_if<ExecRecord>(&content.body);
  return exec == nullptr
             ? process
             : Exec(ids, program(),
                    CommandOfArgs(exec->args, exec->cwd, ReadTraits(*exec, record.header().mono)),
                    content.judgement.refused());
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
  // Only an ancestor that is still in the table has the other names that a rule can match.
  const auto named = [&](const std::string& path) {
    for (const Process *child = &process, *parent = Find(process.parent_id);
         parent != nullptr && parent->id < child->id;
         child = parent, parent = Find(parent->parent_id)) {
      if (parent->program().path == path) return parent->program();
    }
    return Program{path};
  };
  std::vector<Program> programs;
  std::ranges::transform(process.ancestors, std::back_inserter(programs), named);
  if (!process.parent_program.empty()) programs.push_back(named(process.parent_program));
  programs.push_back(process.program());
  return programs;
}

const Fields& ProcessTable::FieldsOf(const Process& process) const {
  if (!process.rendered.text().empty()) return process.rendered;
  const std::string id = absl::StrCat(id_prefix_, process.id);
  const std::string parent_id = absl::StrCat(id_prefix_, process.parent_id);
  ProcessFields fields{.id = id,
                       .parent_id = parent_id,
                       .pid = process.pid,
                       .host_pid = process.host_pid,
                       .program = process.program().path,
                       .invoked_as = process.program().invoked_as,
                       .interpreter = OptionalText::IfNotEmpty(process.program().interpreter),
                       .parent = OptionalText::IfNotEmpty(process.parent_program)};
  if (!fields.parent.empty())
    fields.ancestors.emplace(process.ancestors.begin(), process.ancestors.end());
  return process.rendered.Add(ProcessFields::kName, fields);
}

Fields ProcessTable::FieldsOfId(const Ids& ids) const {
  if (const auto known = processes_.find(ids.id); known != processes_.end())
    return FieldsOf(known->second);
  Process unknown{ids};
  unknown.image = UnknownImage();
  return FieldsOf(unknown);
}

ProcessRecord ProcessTable::RecordOf(const Process& process) {
  const Image& image = *process.image;
  ProcessRecord record;
  if (image.command) {
    record.args = image.command->Args();
    record.cwd = image.command->cwd();
    record.started = absl::ToInt64Nanoseconds(image.command->traits().started);
    WriteTraits(image.command->traits(), record);
  }
  if (image.parent && image.parent->command) record.parent_args = image.parent->command->Args();
  if (!process.ancestor_programs) return record;
  ProgramLists& lists = record.forebears.emplace();
  for (const Program& program : *process.ancestor_programs) {
    lists.program.emplace_back(program.path);
    lists.invoked_as.emplace_back(program.invoked_as);
    lists.interpreter.emplace_back(program.interpreter);
  }
  return record;
}

}  // namespace picket
