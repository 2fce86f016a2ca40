// Reads the values of conditions, with `$name` replaced by that list's items.
#ifndef PICKET_POLICY_PARSE_VALUES_H_
#define PICKET_POLICY_PARSE_VALUES_H_

#include <string>

#include "absl/container/flat_hash_map.h"
#include "base/status.h"
#include "policy/model.h"
#include "policy/parse/yaml.h"

namespace picket {

inline constexpr size_t kMaxValues = 250'000;

using Lists = absl::flat_hash_map<std::string, AnyOf>;

class ValueReader {
 public:
  // `budget` counts down the values that a whole policy may still expand to.
  ValueReader(Lists& lists, size_t& budget) : lists_(lists), budget_(budget) {}

  // Adds a file's `lists`, each of which may use those before it.
  absl::Status DefineLists(const Yaml& node);

  absl::StatusOr<AnyOf> ReadAnyOf(const Yaml& node, absl::string_view what);
  // Reads a value, a list, or `{all: [...]}`.
  absl::StatusOr<std::vector<AnyOf>> ReadAllOf(const Yaml& node, absl::string_view what);

 private:
  absl::Status Collect(const Yaml& node, absl::string_view what, AnyOf& values);

  Lists& lists_;
  size_t& budget_;
};

// Whether the text has only letters, digits, `_`, `-` and `.`, as rule IDs, marks, list names and
// sandbox names must.
bool IsIdentifier(absl::string_view text);
absl::StatusOr<std::string> ReadIdentifier(const Yaml& node, absl::string_view what);

}  // namespace picket

#endif  // PICKET_POLICY_PARSE_VALUES_H_
