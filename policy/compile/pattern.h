// Parses the globs of rules.
#ifndef PICKET_POLICY_COMPILE_PATTERN_H_
#define PICKET_POLICY_COMPILE_PATTERN_H_

#include <bitset>
#include <string>
#include <vector>

#include "base/status.h"
#include "bpf/abi.h"

namespace picket {

inline constexpr size_t kMaxPatternBytes = 4096;
inline constexpr size_t kMaxAlternatives = 256;

struct GlobToken {
  enum class Type { kByte, kStar, kSet };

  Type type = Type::kByte;
  char byte = 0;
  // For `?` and `[...]`: the bytes that the character may start with.
  std::bitset<256> set;
};

// One path component, or the whole of a text.
struct Segment {
  bool deep = false;  // `**`
  std::vector<GlobToken> tokens;
};

struct Pattern {
  pk_anchor anchor = PK_AT_ROOT;
  std::vector<Segment> segments;
};

// Each returns the alternatives that the text stands for: `{a,b}` and `a**b` make several.
absl::StatusOr<std::vector<Pattern>> ParsePathPattern(absl::string_view text);
absl::StatusOr<std::vector<Pattern>> ParseTextPattern(absl::string_view text);

// Returns a glob that matches exactly this text.
std::string EscapeGlob(absl::string_view literal);

// Returns the text that spells this segment in a path pattern.
std::string GlobOf(const Segment& segment);

// Whether one component of a path matches a segment that is not `**`.
bool Matches(const Segment& segment, absl::string_view name);

// Removes a leading `${workspace}` or `~` from `text`, and says which it was.
pk_anchor ConsumeAnchor(absl::string_view& text);

// Makes each ASCII letter match in either case.
void IgnoreCase(Pattern& pattern);

}  // namespace picket

#endif  // PICKET_POLICY_COMPILE_PATTERN_H_
