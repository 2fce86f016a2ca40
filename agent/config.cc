#include "agent/config.h"

#include <unistd.h>

#include <cerrno>

#include "base/files.h"
#include "policy/compile.h"
#include "policy/load.h"
#include "policy/quantity.h"

namespace picket {
namespace {

absl::Status ParseRetention(const Yaml& node, Retention& retention) {
  RETURN_IF_ERROR(node.ExpectKeys("retention", {"size", "age"}));
  for (const auto& [key, given] : node.entries) {
    ASSIGN_OR_RETURN(const std::string text, given->Text(key->text));
    if (key->text == "age") {
      ASSIGN_OR_RETURN(retention.age, given->where.Place(ParseDuration(text)));
      if (text.find_first_not_of("0123456789.") == std::string::npos)
        return given->where.Error("an age needs a unit, as in 30d");
    } else {
      ASSIGN_OR_RETURN(retention.size, given->where.Place(ParseSize(text)));
      if (retention.size < 1 << 20)
        return given->where.Error("the least size is 1MiB; a number without a unit is bytes");
    }
  }
  return absl::OkStatus();
}

absl::Status ParseSetting(const std::string& key, const Yaml& given, AgentConfig& config) {
  if (key == "retention") return ParseRetention(given, config.retention);
  if (key == "outputs") {
    ASSIGN_OR_RETURN(config.outputs, ParseOutputs(given));
  } else if (key == "metrics") {
    ASSIGN_OR_RETURN(config.metrics, given.Text(key));
  } else if (key == "hooks") {
    ASSIGN_OR_RETURN(const size_t choice,
                     given.Choice(key, {kHookSetNames[0], kHookSetNames[1], "auto"}));
    if (choice < kHookSetNames.size()) config.hooks = static_cast<HookSet>(choice);
  } else {
    ASSIGN_OR_RETURN(config.policy, LoadNodePolicy(given));
    return Compile(config.policy.rules).status();
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<AgentConfig> LoadAgentConfig(const StateFolder& state, const std::string& path) {
  AgentConfig config{.named_file = path.empty() ? "" : AbsolutePath(path, CurrentFolder())};
  std::string file = path.empty() ? "/etc/picket/agent.yaml" : config.named_file;
  // A link that leads nowhere is a broken configuration, not an absent one.
  const auto absent = [&] {
    return path.empty() && faccessat(AT_FDCWD, file.c_str(), F_OK, AT_SYMLINK_NOFOLLOW) != 0 &&
           errno == ENOENT;
  };
  if (absent()) file = state.path() + "/agent.yaml";
  if (absent()) return config;
  ASSIGN_OR_RETURN(const std::string text, ReadFile(file, kMaxYamlBytes));
  ASSIGN_OR_RETURN(const Yaml::Ptr root, ParseYaml(text, file));
  RETURN_IF_ERROR(root->ExpectKeys("the agent's configuration",
                                   {"metrics", "hooks", "policy", "retention", "outputs"}));
  for (const auto& [key, given] : root->entries)
    RETURN_IF_ERROR(ParseSetting(key->text, *given, config));
  return config;
}

}  // namespace picket
