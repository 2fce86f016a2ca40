#include "sandbox-launcher/pipeline/kubernetes/pod_state.h"

#include "base/text.h"

namespace picket {

PodState::PodState(const Json& pod)
    : name(TextOf(FieldOf(pod, "metadata"), "name")),
      uid(TextOf(FieldOf(pod, "metadata"), "uid")),
      node(TextOf(FieldOf(pod, "spec"), "nodeName")) {
  const Json& whole = FieldOf(pod, "status");
  const auto note = [this](const Json& cause) {
    if (cause.contains("message"))
      trouble = Printable(absl::StrCat(TextOf(cause, "reason"), ": ", TextOf(cause, "message")));
  };
  for (const Json& condition : FieldOf(whole, "conditions")) {
    if (TextOf(condition, "type") == "PodScheduled") note(condition);
  }
  has_ended = MatchesAny(TextOf(whole, "phase"), {"Succeeded", "Failed"});
  for (const Json& container : FieldOf(whole, "containerStatuses")) {
    const Json& state = FieldOf(container, "state");
    const Json& waiting = FieldOf(state, "waiting");
    const Json& ended = FieldOf(state, "terminated");
    is_running = state.contains("running");
    is_hopeless = MatchesAny(TextOf(waiting, "reason"),
                             {"ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"});
    note(waiting);
    note(ended);
    has_ended |= ended.is_object();
    if (ended.is_object() &&
        !MatchesAny(TextOf(ended, "reason"), {"StartError", "ContainerStatusUnknown"}))
      status = NumberOf(ended, "exitCode");
    ran_out_of_memory = TextOf(ended, "reason") == "OOMKilled";
  }
  note(whole);
}

}  // namespace picket
