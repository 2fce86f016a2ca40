// Follows one step's Job to its end, and releases its command once an agent guards its pod.
#ifndef PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_JOB_WATCH_H_
#define PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_JOB_WATCH_H_

#include <string>

#include "sandbox-launcher/pipeline/executor.h"
#include "sandbox-launcher/pipeline/kubernetes/kubectl.h"

namespace picket {

struct JobOutcome {
  RunResult result;
  std::vector<std::string> marks;  // that it ended with
};

// Passes the pod's log on to stdout. Call BlockInterrupts first.
JobOutcome FollowJob(const Kubectl& kubectl, const Step& step, const std::string& job);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_JOB_WATCH_H_
