// Which hosts' traffic the gateway reads for model turns and tool calls.
#ifndef PICKET_POLICY_COMPILE_MODEL_HOSTS_H_
#define PICKET_POLICY_COMPILE_MODEL_HOSTS_H_

#include <array>
#include <string>
#include <vector>

#include "policy/model.h"

namespace picket {

inline constexpr std::array kKnownModelHosts = {"api.anthropic.com", "api.openai.com",
                                                "generativelanguage.googleapis.com"};

// On other hosts, MCP calls are seen only where the gateway reads HTTP anyway.
enum class HostRole { kOther, kMcp, kModel };

struct WatchedHost {
  std::string host;                // a glob
  std::vector<std::string> ports;  // empty: any
  HostRole role = HostRole::kModel;
};

// Empty unless the policy records models, has a tool rule, or limits tokens.
std::vector<WatchedHost> WatchedHosts(const Policy& policy);

HostRole RoleOf(const std::vector<WatchedHost>& watched, const std::string& host, uint16_t port);

// Warns where the policy watches models, but its egress reaches none.
void WarnOfUnwatchedModels(const Policy& policy, std::vector<std::string>& warnings);

}  // namespace picket

#endif  // PICKET_POLICY_COMPILE_MODEL_HOSTS_H_
