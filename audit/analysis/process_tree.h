// All of a trail's processes, for showing them.
#ifndef PICKET_AUDIT_ANALYSIS_PROCESS_TREE_H_
#define PICKET_AUDIT_ANALYSIS_PROCESS_TREE_H_

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "audit/trail/trail_reader.h"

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
  };

  // Returns the node of the record's process, or -1.
  int Add(const Record& record);

  const std::vector<Node>& nodes() const { return nodes_; }
  // A line for each of `shown`, by their nodes, and for their ancestors.
  void Draw(std::vector<bool> shown, const std::function<void(const std::string&)>& print) const;

 private:
  std::vector<Node> nodes_;
  absl::flat_hash_map<std::string, int> by_id_;
};

}  // namespace picket

#endif  // PICKET_AUDIT_ANALYSIS_PROCESS_TREE_H_
