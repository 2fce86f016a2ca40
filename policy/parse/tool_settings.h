// `sandbox.settings`: the files of a tool's settings that a workload gets copies of.
#ifndef PICKET_POLICY_PARSE_TOOL_SETTINGS_H_
#define PICKET_POLICY_PARSE_TOOL_SETTINGS_H_

#include <string>

#include "base/status.h"
#include "policy/model.h"

namespace picket {

// The path of a SettingsRequest, in its parts.
struct SettingsPath {
  enum class Start { kHome, kEtc, kParents };

  Start start = Start::kHome;
  // Of `${VARIABLE:-~/FOLDER}`. Where the variable is set, it stands for the home and the folder.
  std::string variable;
  std::string folder;   // empty, or with a slash before it
  std::string pattern;  // the rest, a glob with a slash before it

  static absl::StatusOr<SettingsPath> Parse(absl::string_view text);
};

absl::Status ParseToolSettings(const Yaml& node, Policy& policy);

}  // namespace picket

#endif  // PICKET_POLICY_PARSE_TOOL_SETTINGS_H_
