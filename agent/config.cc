#include "agent/config.h"

#include "base/files.h"
#include "policy/yaml.h"

namespace picket {

absl::StatusOr<AgentConfig> LoadAgentConfig(const std::string& path) {
  const std::string file = path.empty() ? "/etc/picket/agent.yaml" : path;
  const absl::StatusOr<std::string> text = ReadFile(file, kMaxYamlBytes);
  AgentConfig config;
  if (path.empty() && absl::IsNotFound(text.status())) return config;
  RETURN_IF_ERROR(text.status());
  ASSIGN_OR_RETURN(const Yaml::Ptr root, ParseYaml(*text, file));
  RETURN_IF_ERROR(root->ExpectKeys("the agent's configuration", {"metrics"}));
  if (const Yaml* metrics = root->Find("metrics")) {
    ASSIGN_OR_RETURN(config.metrics, metrics->Text("metrics"));
  }
  return config;
}

}  // namespace picket
