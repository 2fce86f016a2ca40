#include "audit/analysis/process_tree.h"

#include <absl/strings/str_join.h>

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "audit/analysis/narrate.h"
#include "base/files.h"
#include "base/text.h"

namespace picket {

int ProcessTree::Add(const Record& record) {
  constexpr size_t kLongestCommand = 300;
  constexpr size_t kMostCommands = 8;
  const ProcessFields& fields = record.process();
  if (fields.id.empty()) return -1;
  const ProcessTable::Process& process = processes_.Track(record);
  const int index = process.position;
  if (index == std::ssize(nodes_)) {
    const ProcessTable::Process* parent = processes_.Find(process.parent_id);
    nodes_.push_back(
        {.pid = fields.pid.value_or(0),
         .parent = parent != nullptr && parent->position < index ? parent->position : -1,
         .program = Printable(NameOf(fields.invoked_as)),
         .start_ns = record.header().mono});
  }
  Node& node = nodes_[index];
  if (const auto* exec = record.As<ExecRecord>()) {
    if (node.commands.size() == kMostCommands) node.commands.erase(node.commands.begin() + 1);
    const std::string command = CommandLineOf(exec->args);
    node.commands.push_back(command.size() > kLongestCommand
                                ? Printable(command.substr(0, kLongestCommand)) + "..."
                                : command);
  }
  if (const auto* exit = record.As<ExitRecord>()) {
    node.end_ns = record.header().mono;
    node.status = exit->status;
  }
  if (record.judgement().verdict == Judgement::kAllow) return index;
  for (const absl::string_view rule : record.judgement().rules)
    node.violations.insert(Printable(rule));
  return index;
}

// Without recursion, and with a bounded indent, since a workload chooses the depth.
void ProcessTree::Draw(std::vector<bool> shown,
                       const std::function<void(const std::string&)>& print) const {
  constexpr size_t kWidestIndent = 240;
  shown.resize(nodes_.size());
  // The children of node N are at N + 1, the newest first. The roots are at 0.
  std::vector<std::vector<int>> children(nodes_.size() + 1);
  for (int index = static_cast<int>(nodes_.size()) - 1; index >= 0; --index) {
    if (!shown[index]) continue;
    if (nodes_[index].parent >= 0) shown[nodes_[index].parent] = true;
    children[nodes_[index].parent + 1].push_back(index);
  }
  std::vector<std::pair<int, std::string>> waiting;
  for (const int root : children[0]) waiting.emplace_back(root, "");
  while (!waiting.empty()) {
    const auto [index, indent] = std::move(waiting.back());
    waiting.pop_back();
    const Node& node = nodes_[index];
    const bool is_root = node.parent < 0;
    const bool is_last = children[node.parent + 1][0] == index;
    std::string line =
        absl::StrCat(indent, is_root ? "" : (is_last ? "└─ " : "├─ "), "[", node.pid, "] ",
                     node.commands.empty() ? node.program : absl::StrJoin(node.commands, "  =>  "));
    if (node.status.value_or(0) != 0) absl::StrAppend(&line, "  (exit ", *node.status, ")");
    if (!node.note.empty()) absl::StrAppend(&line, "  # ", node.note);
    if (!node.violations.empty())
      absl::StrAppend(&line, "  <- ", absl::StrJoin(node.violations, ", "));
    print(line);
    for (const int child : children[index + 1])
      waiting.emplace_back(child, is_root || indent.size() > kWidestIndent
                                      ? indent
                                      : indent + (is_last ? "   " : "│  "));
  }
}

}  // namespace picket
