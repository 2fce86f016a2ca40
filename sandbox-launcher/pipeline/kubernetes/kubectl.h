// Reaches the cluster through the user's own kubectl, and so with their credentials.
#ifndef PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_KUBECTL_H_
#define PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_KUBECTL_H_

#include <string>
#include <vector>

#include "base/fd.h"
#include "base/json.h"

namespace picket {

class Kubectl {
 public:
  // Either may be empty, for what kubectl's configuration says.
  Kubectl(const std::string& context, const std::string& space);

  // Returns its stdout as a file. `input` is its stdin.
  absl::StatusOr<Fd> Run(const std::vector<std::string>& words, const Fd& input) const;
  // The same for JSON, where null is nothing.
  absl::StatusOr<Json> Call(const std::vector<std::string>& words, const Json& input = {}) const;
  // Leaves it running, with this process's stdout and stderr.
  absl::StatusOr<pid_t> Start(const std::vector<std::string>& words) const;

 private:
  absl::Status Execute(const std::vector<std::string>& words, int input, int output) const;

  std::vector<std::string> flags_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_KUBECTL_H_
