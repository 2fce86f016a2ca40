#include "sandbox-launcher/pipeline/kubernetes/job_watch.h"

#include <csignal>

#include "base/child.h"
#include "base/event_loop.h"
#include "base/json_fields.h"
#include "base/text.h"
#include "policy/kubernetes_names.h"
#include "sandbox-launcher/pipeline/kubernetes/interrupts.h"
#include "sandbox-launcher/pipeline/kubernetes/manifests.h"
#include "sandbox-launcher/pipeline/kubernetes/pod_state.h"

namespace picket {

namespace {

// For an agent's word, and for an API server that does not answer.
constexpr absl::Duration kJobPatience = absl::Minutes(2);

class JobWatch {
 public:
  JobWatch(const Kubectl& kubectl, const Step& step, const std::string& job)
      : kubectl_(kubectl), step_(step), job_(job) {}

  JobOutcome Follow() {
    for (absl::Duration pause = absl::Milliseconds(250);;
         pause = std::min(1.1 * pause, absl::Seconds(3))) {
      const absl::StatusOr<std::optional<JobOutcome>> outcome = Look();
      if (outcome.ok()) last_answer_ = MonotonicNow();
      if (const std::optional<JobOutcome> known = outcome.value_or(std::nullopt)) return *known;
      if (MonotonicNow() - last_answer_ > kJobPatience)
        return {RunResult::Failure(outcome.status().message())};
      const absl::Duration left =
          released_ && !ended_
              ? *released_ + step_.policy.limits.timeout.value_or(absl::InfiniteDuration()) -
                    MonotonicNow()
              : pause;
      if (left < absl::ZeroDuration()) return {RunResult::ByLimit("timeout")};
      if (AwaitInterrupt(std::min(pause, left)))
        return {RunResult::ByOperator("SIGTERM", 128 + SIGTERM)};
    }
  }

 private:
  static JobOutcome CannotStart(const std::string& why) {
    return {RunResult::Failure(why, kStatusCannotStart)};
  }

  // Returns the outcome once it is known.
  absl::StatusOr<std::optional<JobOutcome>> Look() {
    ASSIGN_OR_RETURN(
        const Json list,
        kubectl_.Call({"get", "pods,picketsteps.picket.dev",
                       absl::StrCat("--selector=", kStepLabel, "=", job_), "--output=json"}));
    Json reports;
    for (const Json& item : FieldOf(list, "items")) {
      if (TextOf(item, "kind") != "Pod") reports = FieldOf(FieldOf(item, "status"), "pods");
    }
    for (const Json& item : FieldOf(list, "items")) {
      const PodState pod(item);
      if (TextOf(item, "kind") != "Pod" || (released_ && pod.uid != uid_)) continue;
      const Json& report = FieldOf(reports, pod.uid.c_str());
      return released_ ? AwaitEnd(pod, report) : AwaitGuard(pod, report);
    }
    if (released_) return JobOutcome{RunResult::Failure("its pod was deleted")};
    if (MonotonicNow() - began_ > kLongestPodStart) return CannotStart("its Job made no pod");
    return std::nullopt;
  }

  absl::StatusOr<std::optional<JobOutcome>> AwaitGuard(const PodState& pod, const Json& report) {
    if (pod.has_ended || pod.is_hopeless || MonotonicNow() - began_ > kLongestPodStart) {
      const std::string rule = TextOf(FieldOf(report, "result"), "rule");
      return CannotStart("its pod did not start: " +
                         (rule.empty() ? pod.trouble : "it was killed by rule " + Printable(rule)));
    }
    if (!pod.is_running) {
      if (!pod.trouble.empty() && std::exchange(said_, pod.trouble) != pod.trouble)
        Say("waiting: " + said_);
      return std::nullopt;
    }
    if (!running_) running_ = MonotonicNow();
    if (FieldOf(report, "guarded") != true) {
      if (MonotonicNow() - *running_ < kJobPatience) return std::nullopt;
      return CannotStart(absl::StrCat("no agent on ", pod.node,
                                      " has put its pod under its policy, so it was not run"));
    }
    // With the UID, a pod that has taken this one's name is refused.
    const Json release = {
        {"metadata", {{"uid", pod.uid}, {"annotations", {{kReleaseAnnotation, "true"}}}}}};
    RETURN_IF_ERROR(
        kubectl_.Call({"patch", "pod", pod.name, "--type=merge", "--patch=" + ToLine(release)})
            .status());
    uid_ = pod.uid;
    released_ = MonotonicNow();
    ASSIGN_OR_RETURN(
        log_, kubectl_.Start({"logs", "--follow", pod.name, "--container", kPipelineContainer}));
    return std::nullopt;
  }

  // Without the agent's word, the marks of its output would not be known.
  absl::StatusOr<std::optional<JobOutcome>> AwaitEnd(const PodState& pod, const Json& report) {
    if (!pod.has_ended) return std::nullopt;
    if (!ended_) ended_ = MonotonicNow();
    const absl::StatusOr<RunResult> reported = FromJson<RunResult>(FieldOf(report, "result"));
    if (!reported.ok() && MonotonicNow() - *ended_ < kJobPatience) return std::nullopt;
    if (log_ > 0) WaitFor(log_);
    if (!reported.ok())
      return JobOutcome{RunResult::Failure(
          absl::StrCat("the agent on ", pod.node, " has not said how it ended"))};
    JobOutcome outcome{*reported, TextsOf(report, "marks")};
    RunResult& result = outcome.result;
    result.sandbox = TextOf(report, "sandbox");
    result.trail = absl::StrCat(pod.node, ":", result.trail.value_or(""));
    if (result.reason == EndReason::kUnselected || result.reason == EndReason::kRetired)
      result.error = "the agent stopped guarding it";
    if (!result.exited()) return outcome;
    result.status = pod.status;
    if (!pod.status) result.AddFailure(Error("its pod was ended: ", pod.trouble));
    if (pod.ran_out_of_memory)
      std::tie(result.reason, result.limit) = std::pair(EndReason::kLimit, "memory");
    return outcome;
  }

  const Kubectl& kubectl_;
  const Step& step_;
  const std::string& job_;
  std::string uid_;  // of the pod that was released
  std::string said_;
  pid_t log_ = 0;
  const absl::Duration began_ = MonotonicNow();
  absl::Duration last_answer_ = began_;
  std::optional<absl::Duration> running_;
  std::optional<absl::Duration> released_;
  std::optional<absl::Duration> ended_;
};

}  // namespace

JobOutcome FollowJob(const Kubectl& kubectl, const Step& step, const std::string& job) {
  return JobWatch(kubectl, step, job).Follow();
}

}  // namespace picket
