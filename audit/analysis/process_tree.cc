#include "audit/analysis/process_tree.h"

#include <absl/strings/str_join.h>

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/text.h"

namespace picket {

int ProcessTree::Add(const Record& record) {
  constexpr size_t kLongestCommand = 300;
  constexpr size_t kMostCommands = 8;
  const absl::string_view id = record.Text("/process/id");
  if (id.empty()) return -1;
  const int64_t mono = record.Number("/mono").value_or(0);
  if (!by_id_.contains(id)) {
    const auto parent = by_id_.find(record.Text("/process/parent_id"));
    nodes_.push_back({.pid = record.Number("/process/pid").value_or(0),
                      .parent = parent == by_id_.end() ? -1 : parent->second,
                      .program = Printable(NameOf(record.Text("/process/invoked_as"))),
                      .start_ns = mono});
    by_id_[id] = static_cast<int>(nodes_.size()) - 1;
  }
  const int index = by_id_[id];
  Node& node = nodes_[index];
  const absl::string_view type = record.Text("/type");
  if (type == "exec") {
    if (node.commands.size() == kMostCommands) node.commands.erase(node.commands.begin() + 1);
    const std::string command = CommandLine(record.Texts("/args"));
    node.commands.push_back(command.size() > kLongestCommand
                                ? Printable(command.substr(0, kLongestCommand)) + "..."
                                : command);
  }
  if (type == "exit") {
    node.end_ns = mono;
    node.status = record.Number("/status");
  }
  if (record.Text("/verdict") == "allow") return index;
  for (const std::string& rule : record.Texts("/rules")) node.violations.insert(Printable(rule));
  return index;
}

// Without recursion, and with a bounded indent, since a workload chooses the depth.
void ProcessTree::Draw(std::vector<bool> shown,
                       const std::function<void(const std::string&)>& print) const {
  constexpr size_t kWidestIndent = 240;
  shown.resize(nodes_.size());
  std::vector<std::vector<int>> children(nodes_.size() +
                                         1);  // the last born first; the roots are at 0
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
