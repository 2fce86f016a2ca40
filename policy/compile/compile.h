// A policy's rules as the tables that the matcher reads.
#ifndef PICKET_POLICY_COMPILE_COMPILE_H_
#define PICKET_POLICY_COMPILE_COMPILE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "base/status.h"
#include "policy/compile/input_test.h"
#include "policy/model.h"

namespace picket {

// Stands for the HTTP path "/", which has no component, and as a pattern would mean everything.
inline constexpr const char* kRootOfSite = "/\x01";

struct Tables {
  std::vector<uint8_t> bytes;
  std::vector<std::string> marks;  // by bit
  std::vector<InputTest> inputs;
};

// The tables have no lists for these rules, which take those of forks and exits, since no rule is
// on those.
constexpr pk_kind KindInTables(pk_kind kind) {
  if (kind == PK_TOOL) return PK_FORK;
  return kind == PK_LISTEN ? PK_EXIT : kind;
}

// Compiles rules into match tables. The matcher names a rule by its index in `rules`.
absl::StatusOr<Tables> Compile(const std::vector<Rule>& rules);

// Writes the paths of `${workspace}` and `~` into a sandbox's binding.
absl::Status BindAnchors(const Anchors& anchors, pk_binding& binding);

}  // namespace picket

#endif  // PICKET_POLICY_COMPILE_COMPILE_H_
