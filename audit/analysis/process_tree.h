// Lays out a trail's processes for `picket log --tree` and the report page.
#ifndef PICKET_AUDIT_ANALYSIS_PROCESS_TREE_H_
#define PICKET_AUDIT_ANALYSIS_PROCESS_TREE_H_

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "audit/analysis/process_table.h"

namespace picket {

class ProcessTree {
 public:
  struct Node {
    int64_t pid = 0;
    int parent = -1;                    // an earlier node
    std::vector<std::string> commands;  // those that it executed; printable
    std::string program;
    int64_t start_ns = 0;
    std::optional<int64_t> end_ns;
    std::optional<int64_t> status;
    std::set<std::string> violations;
    std::string note;  // printable
  };

  // Returns the node of the record's process, or -1.
  int Add(const Record& record);

  // Adds a few words to the node's line, unless it has some.
  void Annotate(int node, std::string note) {
    if (nodes_.at(node).note.empty()) nodes_[node].note = std::move(note);
  }
  const std::vector<Node>& nodes() const { return nodes_; }
  // Prints a line for each node that `shown` selects, and for its ancestors.
  void Draw(std::vector<bool> shown, const std::function<void(const std::string&)>& print) const;

 private:
  ProcessTable processes_ = ProcessTable::Unbounded();
  std::vector<Node> nodes_;  // by the position of each process in the table
};

}  // namespace picket

#endif  // PICKET_AUDIT_ANALYSIS_PROCESS_TREE_H_
