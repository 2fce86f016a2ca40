// The `outputs` of the agent's configuration.
#ifndef PICKET_AGENT_API_OUTPUT_CONFIG_H_
#define PICKET_AGENT_API_OUTPUT_CONFIG_H_

#include <array>
#include <string>
#include <vector>

#include "policy/parse/yaml.h"

namespace picket {

inline constexpr std::array<absl::string_view, 4> kOutputNames = {"stdout", "syslog", "webhook",
                                                                  "otlp"};

struct OutputConfig {
  enum Kind { kStdout, kSyslog, kWebhook, kOtlp };

  std::string name() const { return std::string(kOutputNames[kind]); }
  bool is_http() const { return kind == kWebhook || kind == kOtlp; }

  Kind kind = kStdout;
  bool only_violations = false;
  bool is_ocsf = false;
  bool redacts = false;
  std::string target;                // a socket's path, or a URL
  std::string server;                // of a remote syslog, as HOST:PORT
  std::vector<std::string> headers;  // each as "Name: value"
  // Paths of PEM files: the authorities to trust, and the client's own certificate and its key.
  std::string ca;
  std::string cert;
  std::string key;
};

absl::StatusOr<std::vector<OutputConfig>> ParseOutputs(const Yaml& node);

}  // namespace picket

#endif  // PICKET_AGENT_API_OUTPUT_CONFIG_H_
