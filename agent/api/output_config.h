// The `outputs` of the agent's configuration.
#ifndef PICKET_AGENT_API_OUTPUT_CONFIG_H_
#define PICKET_AGENT_API_OUTPUT_CONFIG_H_

#include <array>
#include <string>
#include <vector>

#include "policy/parse/yaml.h"

namespace picket {

inline constexpr std::array<absl::string_view, 3> kOutputNames = {"stdout", "syslog", "webhook"};

struct OutputConfig {
  enum Kind { kStdout, kSyslog, kWebhook };

  Kind kind = kStdout;
  bool only_violations = false;
  std::string target;  // a socket's path, or a URL
};

absl::StatusOr<std::vector<OutputConfig>> ParseOutputs(const Yaml& node);

}  // namespace picket

#endif  // PICKET_AGENT_API_OUTPUT_CONFIG_H_
