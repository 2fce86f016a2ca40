// YAML as a plain tree that knows where each value stood, with aliases and merge keys expanded.
#ifndef PICKET_POLICY_PARSE_YAML_H_
#define PICKET_POLICY_PARSE_YAML_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "base/status.h"

namespace picket {

inline constexpr size_t kMaxYamlBytes = 4 << 20;
inline constexpr size_t kMaxYamlDepth = 32;
// These limits apply to a document with every alias expanded.
inline constexpr size_t kMaxYamlValues = 1'000'000;
inline constexpr size_t kMaxExpandedBytes = 16 << 20;

struct Location {
  std::shared_ptr<const std::string> file;
  size_t line = 0;
  size_t column = 0;

  std::string ToString() const;

  template <typename... Parts>
  absl::Status Error(const Parts&... parts) const {
    return absl::InvalidArgumentError(absl::StrCat(ToString(), ": ", parts...));
  }

  // Puts this location before the message of a failure.
  template <typename T>
  absl::StatusOr<T> Place(absl::StatusOr<T> result) const {
    if (!result.ok()) return Error(result.status().message());
    return result;
  }
};

struct Yaml {
  using Ptr = std::shared_ptr<const Yaml>;
  enum class Type { kNull, kText, kList, kMap };

  Type type = Type::kNull;
  Location where;
  std::string text;
  std::vector<Ptr> items;
  std::vector<std::pair<Ptr, Ptr>> entries;

  bool is_null() const { return type == Type::kNull; }
  bool is_text() const { return type == Type::kText; }
  bool is_list() const { return type == Type::kList; }
  bool is_map() const { return type == Type::kMap; }

  // Returns a map's value for the key, or null where it is absent.
  const Yaml* Find(absl::string_view key) const;

  // In these, `what` names the value in errors.
  absl::StatusOr<std::string> Text(absl::string_view what) const;
  absl::StatusOr<bool> Flag(absl::string_view what) const;
  // Returns the index of this value among `names`.
  absl::StatusOr<size_t> Choice(absl::string_view what,
                                absl::Span<const absl::string_view> names) const;
  // Fails unless this is a map, or empty, with no other keys than these.
  absl::Status ExpectKeys(absl::string_view what, absl::Span<const absl::string_view> keys) const;

  // Returns a list's items. A single value counts as a list of one, and an empty node as an empty
  // list.
  std::vector<const Yaml*> AsList() const;
};

absl::StatusOr<Yaml::Ptr> ParseYaml(absl::string_view text, const std::string& file);

}  // namespace picket

#endif  // PICKET_POLICY_PARSE_YAML_H_
