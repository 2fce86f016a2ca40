// The agent's configuration file.

#ifndef PICKET_AGENT_API_CONFIG_H_
#define PICKET_AGENT_API_CONFIG_H_

#include <optional>
#include <string>

#include "agent/api/admission.h"
#include "agent/api/output_config.h"
#include "audit/trail/retention.h"
#include "base/status.h"
#include "policy/model.h"

namespace picket {

struct KubernetesConfig {
  std::string node;
  std::string server;       // a URL
  std::string credentials;  // a folder with `token` and `ca.crt`
  bool resources = false;   // policies and pipelines' steps also come from the API server
};

// What Kubernetes gives a pod. `server` is empty outside one.
KubernetesConfig KubernetesOfPod();

// For containers that Picket does not launch.
struct ContainersConfig {
  std::string policies;                     // a folder
  std::vector<std::string> exempt;          // globs of NAMESPACE/POD
  absl::Duration wait = absl::Seconds(20);  // of a selected container's start, for an agent
  std::string cgroups;                      // where to look for running pods; empty for everywhere
  std::string nri;                          // the runtime's socket, or empty
  std::optional<KubernetesConfig> kubernetes;
};

struct AgentConfig {
  std::string named_file;        // absolute; empty where it is the default one
  std::string metrics;           // an address, or empty for none
  std::optional<HookSet> hooks;  // without one, the strongest that works
  Retention retention;
  Retention images;
  AdmitConfig admit;
  std::vector<OutputConfig> outputs;
  Policy policy;
  std::optional<ContainersConfig> containers;

  // As Kubernetes knows it, or else the host's name.
  std::string NodeName() const;
};

// With an empty path, reads /etc/picket/agent.yaml or, without that, the state folder's agent.yaml.
absl::StatusOr<AgentConfig> LoadAgentConfig(const StateFolder& state, const std::string& path);

}  // namespace picket

#endif  // PICKET_AGENT_API_CONFIG_H_
