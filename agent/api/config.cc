#include "agent/api/config.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>

#include "base/files.h"
#include "policy/address.h"
#include "policy/compile/compile.h"
#include "policy/parse/load.h"
#include "policy/parse/quantity.h"

namespace picket {
namespace {

absl::Status ParseRetention(const std::string& name, const Yaml& node, Retention& retention) {
  RETURN_IF_ERROR(node.ExpectKeys(name, {"size", "age"}));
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

absl::StatusOr<KubernetesConfig> ParseKubernetes(const Yaml& node) {
  RETURN_IF_ERROR(node.ExpectKeys("kubernetes", {"node", "server", "credentials", "resources"}));
  KubernetesConfig config = KubernetesOfPod();
  for (const auto& [name, setting] : {std::pair("node", &config.node),
                                      {"server", &config.server},
                                      {"credentials", &config.credentials}}) {
    if (const Yaml* given = node.Find(name)) {
      ASSIGN_OR_RETURN(*setting, given->Text(name));
    }
  }
  if (const Yaml* given = node.Find("resources")) {
    ASSIGN_OR_RETURN(config.resources, given->Flag("resources"));
  }
  if (!IsHostName(config.node))
    return node.where.Error("kubernetes needs this node's name, as node or in NODE_NAME");
  if (!config.server.starts_with("https://"))
    return node.where.Error("outside a pod, kubernetes needs a server, as https://HOST:PORT");
  return config;
}

absl::Status ParseContainers(const Yaml& node, ContainersConfig& config) {
  RETURN_IF_ERROR(node.ExpectKeys("containers",
                                  {"policies", "exempt", "wait", "cgroups", "nri", "kubernetes"}));
  for (const auto& [key, given] : node.entries) {
    if (key->text == "kubernetes") {
      ASSIGN_OR_RETURN(config.kubernetes, ParseKubernetes(*given));
    } else if (key->text == "exempt") {
      for (const Yaml* item : given->AsList()) {
        ASSIGN_OR_RETURN(config.exempt.emplace_back(), item->Text("an entry of exempt"));
        if (config.exempt.back().find('/') == std::string::npos)
          return item->where.Error("an entry of exempt is NAMESPACE/POD, as in kube-system/*");
      }
    } else {
      ASSIGN_OR_RETURN(const std::string text, given->Text(key->text));
      if (key->text == "wait") {
        ASSIGN_OR_RETURN(config.wait, given->where.Place(ParseDuration(text)));
      } else {
        std::string& other = key->text == "nri" ? config.nri : config.cgroups;
        (key->text == "policies" ? config.policies : other) =
            AbsolutePath(text, ParentOf(*node.where.file));
      }
    }
  }
  return config.policies.empty() ? node.where.Error("containers needs policies, a folder")
                                 : absl::OkStatus();
}

absl::Status ParseSetting(const std::string& key, const Yaml& given, AgentConfig& config) {
  if (key == "retention") return ParseRetention(key, given, config.retention);
  if (key == "images") return ParseRetention(key, given, config.images);
  if (key == "containers") return ParseContainers(given, config.containers.emplace());
  if (key == "outputs") {
    ASSIGN_OR_RETURN(config.outputs, ParseOutputs(given));
  } else if (key == "admit") {
    ASSIGN_OR_RETURN(config.admit, ParseAdmit(given));
  } else if (key == "metrics") {
    ASSIGN_OR_RETURN(config.metrics, given.Text(key));
  } else if (key == "hooks") {
    ASSIGN_OR_RETURN(const size_t choice, given.Choice(key, {kHookSetNames[0], kHookSetNames[1],
                                                             kHookSetNames[2], "auto"}));
    if (choice < kHookSetNames.size()) config.hooks = static_cast<HookSet>(choice);
  } else {
    ASSIGN_OR_RETURN(config.policy, LoadNodePolicy(given));
    return Compile(config.policy.rules).status();
  }
  return absl::OkStatus();
}

}  // namespace

KubernetesConfig KubernetesOfPod() {
  const auto variable = [](const char* name) {
    return std::string(absl::NullSafeStringView(std::getenv(name)));
  };
  KubernetesConfig config{.node = variable("NODE_NAME"),
                          .credentials = "/var/run/secrets/kubernetes.io/serviceaccount"};
  if (const std::string host = variable("KUBERNETES_SERVICE_HOST"); !host.empty())
    config.server =
        "https://" + JoinHostAndPort(host, std::atoi(variable("KUBERNETES_SERVICE_PORT").c_str()));
  return config;
}

std::string AgentConfig::NodeName() const {
  if (containers && containers->kubernetes) return containers->kubernetes->node;
  utsname system{};
  uname(&system);
  return system.nodename;
}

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
  RETURN_IF_ERROR(root->ExpectKeys(
      "the agent's configuration",
      {"metrics", "hooks", "policy", "retention", "outputs", "containers", "admit", "images"}));
  for (const auto& [key, given] : root->entries)
    RETURN_IF_ERROR(ParseSetting(key->text, *given, config));
  return config;
}

}  // namespace picket
