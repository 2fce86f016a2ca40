// Patterns merged into trees, one step for each path component.
#ifndef PICKET_POLICY_COMPILE_PATTERN_TREE_H_
#define PICKET_POLICY_COMPILE_PATTERN_TREE_H_

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/status.h"
#include "bpf/abi.h"
#include "policy/compile/pattern.h"
#include "policy/compile/table_writer.h"

namespace picket {

// The limit on segments that are more than a literal with a star at one end. The matcher tries each
// of those in turn.
inline constexpr size_t kMaxGeneralGlobs = 1024;

class PatternTree {
 public:
  // Makes `test` hold for whatever the pattern matches.
  absl::Status Add(pk_root root, const Pattern& pattern, uint32_t test);

  // Says that the test belongs to a read rule, so that moving a folder above its files counts.
  void MarkAsReadTest(uint32_t test);

  // Returns the least number of bytes that Write will add.
  size_t bytes() const { return nodes_.size() * sizeof(pk_node); }

  void Write(TableWriter& writer, pk_tables& tables) const;

 private:
  struct Node {
    uint32_t parent = 0;
    bool is_deep = false;
    pk_node links{};  // with indexes, not yet offsets
    std::map<std::string, std::pair<std::vector<GlobToken>, uint32_t>> globs;
    std::vector<uint32_t> tests;
    std::vector<uint32_t> below;
  };
  using EdgeKey = std::tuple<uint32_t, pk_edge_kind, std::string>;

  uint32_t NewNode(uint32_t parent);
  uint32_t Step(uint32_t from, const Segment& segment);
  void WriteEdges(TableWriter& writer, uint32_t first_node, pk_tables& tables) const;

  std::vector<Node> nodes_ = std::vector<Node>(1);  // node 0 is "none"
  uint32_t roots_[PK_ROOTS][PK_ANCHORS] = {};
  std::map<EdgeKey, uint32_t> edges_;
  absl::flat_hash_map<uint32_t, std::vector<uint32_t>> unguarded_ends_;
  size_t general_globs_ = 0;
};

}  // namespace picket

#endif  // PICKET_POLICY_COMPILE_PATTERN_TREE_H_
