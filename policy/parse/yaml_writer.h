// Policies that Picket drafts, as text.
#ifndef PICKET_POLICY_PARSE_YAML_WRITER_H_
#define PICKET_POLICY_PARSE_YAML_WRITER_H_

#include <string>

#include "base/json.h"
#include "policy/model.h"

namespace picket {

// Writes YAML in block style, with short lists and maps on one line.
std::string ToYaml(const Json& value);

// Returns a glob for just this text, except that a star replaces what a policy file cannot hold.
std::string PatternForText(absl::string_view text);
// Like PatternForText, for a path. It starts with `${workspace}` or `~` where the path is below
// one.
std::string PatternForPath(const std::string& path, const Anchors& anchors);

}  // namespace picket

#endif  // PICKET_POLICY_PARSE_YAML_WRITER_H_
