// What Kubernetes says of a pod with one container.
#ifndef PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_POD_STATE_H_
#define PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_POD_STATE_H_

#include <absl/time/time.h>

#include <optional>
#include <string>

#include "base/json.h"

namespace picket {

// For its scheduling, its volumes and its image.
inline constexpr absl::Duration kLongestPodStart = absl::Minutes(10);

struct PodState {
  explicit PodState(const Json& pod);

  std::string name;
  std::string uid;
  std::string node;
  bool is_running = false;
  bool has_ended = false;
  std::optional<int> status;  // where its container has run
  bool ran_out_of_memory = false;
  std::string trouble;       // why it has not started, or has ended without a status
  bool is_hopeless = false;  // it will not start however long one waits
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_POD_STATE_H_
