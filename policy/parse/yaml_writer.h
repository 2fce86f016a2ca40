// Policies that Picket drafts, as text.
#ifndef PICKET_POLICY_PARSE_YAML_WRITER_H_
#define PICKET_POLICY_PARSE_YAML_WRITER_H_

#include <string>

#include "base/json.h"
#include "policy/model.h"

namespace picket {

// In block style, with short lists and maps on one line.
std::string ToYaml(const Json& value);

// A glob for just this text, but that a star stands for what a policy file cannot hold.
std::string PatternForText(absl::string_view text);
// The same for a path, from `${workspace}` or `~` where it is below one.
std::string PatternForPath(const std::string& path, const Anchors& anchors);

}  // namespace picket

#endif  // PICKET_POLICY_PARSE_YAML_WRITER_H_
