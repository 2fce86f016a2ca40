#include "agent/containers/kubernetes/policy_status.h"

#include <spdlog/spdlog.h>

#include <atomic>
#include <thread>

#include "agent/containers/kubernetes/api_server.h"
#include "agent/containers/kubernetes/policy_resource.h"
#include "base/text.h"
#include "policy/address.h"
#include "sensor/sensor_objects.h"

namespace picket {

namespace {

// What the agent of that pod has in force, or null.
Json AskAgentPod(const Json& pod) {
  constexpr int kMetricsPort = 9464;
  const std::string address = TextOf(FieldOf(pod, "status"), "podIP");
  if (address.empty()) return {};
  const HttpClient::Result result = HttpClient::Fetch(
      {.url = absl::StrCat("http://", JoinHostAndPort(address, kMetricsPort), "/policies"),
       .timeout = absl::Seconds(6),
       .is_direct = true,
       .longest_body = 1 << 20});
  return result.outcome.ok() ? Json::parse(result.body, nullptr, false) : Json();
}

std::vector<Json> AskAgentPods(const Json& pods) {
  constexpr size_t kAtOnce = 16;
  std::vector<Json> answers(pods.size());
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> threads(std::min(kAtOnce, pods.size()));
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (size_t i = next++; i < answers.size(); i = next++) answers[i] = AskAgentPod(pods[i]);
    });
  }
  threads.clear();
  return answers;
}

Json StatusOfPolicy(const std::string& uid, const PolicyObjects::Entry& entry,
                    const std::vector<Json>& agents) {
  constexpr size_t kLongestMessage = 1000;
  const int64_t generation = NumberOf(FieldOf(entry.object, "metadata"), "generation");
  int64_t current = 0;
  int64_t earlier = 0;
  for (const Json& agent : agents) {
    const int64_t has = NumberOf(agent, uid.c_str(), -1);
    current += has == generation ? 1 : 0;
    earlier += has >= 0 && has < generation ? 1 : 0;
  }
  std::string message = Printable(entry.status.message().substr(0, kLongestMessage));
  if (earlier > 0)
    absl::StrAppend(&message, message.empty() ? "" : "; ", "an earlier version is in force on ",
                    Counted(earlier, "node"));
  return {{"observedGeneration", generation},
          {"valid", entry.status.ok()},
          {"nodes", current},
          {"agents", agents.size()},
          {"message", message}};
}

class PolicyStatusWriter {
 public:
  explicit PolicyStatusWriter(const PolicyStatusOptions& options) : options_(options) {
    for (size_t kind = 0; kind < kStepResource; ++kind)
      objects_.emplace_back(kind, options.exempt, "");
  }

  absl::Status Update() {
    bool is_due = MonotonicNow() >= next_round_;
    size_t count = 0;
    for (size_t kind = 0; kind < objects_.size(); ++kind) {
      ASSIGN_OR_RETURN(const Json items,
                       List(PathOfResource(kind) + "?pretty=false", kPolicyResources.at(kind)));
      objects_[kind].ReplaceAll(items);
      // A node that has weaker hooks may still refuse it, and is then not counted.
      objects_[kind].Load(HookSet::kLsm);
      count += items.size();
      for (const Json& item : items)
        is_due |= NumberOf(FieldOf(item, "status"), "observedGeneration", -1) !=
                  NumberOf(FieldOf(item, "metadata"), "generation");
    }
    if (!is_due || count == 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Json pods, List(options_.agents, "pods"));
    const std::vector<Json> agents = AskAgentPods(pods);
    absl::Status written;
    interval_ = std::min(2 * interval_, absl::Seconds(30));
    for (size_t kind = 0; kind < objects_.size(); ++kind) {
      for (const auto& [uid, entry] : objects_[kind].entries())
        written.Update(Write(kind, entry.object, StatusOfPolicy(uid, entry, agents)));
    }
    next_round_ = MonotonicNow() + interval_;
    return written;
  }

 private:
  absl::StatusOr<Json> List(const std::string& path, const std::string& noun) const {
    ASSIGN_OR_RETURN(const Json list,
                     ApiRequest::Call(options_.kubernetes, {.path = path + "&resourceVersion=0",
                                                            .permission = "list " + noun}));
    return FieldOf(list, "items");
  }

  absl::Status Write(size_t kind, const Json& object, const Json& status) {
    const Json& stored = FieldOf(object, "status");
    // The API server has its own order of keys.
    if (nlohmann::json(stored) == nlohmann::json(status)) return absl::OkStatus();
    interval_ = absl::Seconds(1);
    return ApiRequest::Call(
               options_.kubernetes,
               {.path = PathOfResource(kind, MetadataOf(object, "namespace"),
                                       MetadataOf(object, "name")) +
                        "/status",
                .permission = absl::StrCat("patch ", kPolicyResources.at(kind), "/status"),
                .body = {{"status", status}},
                .is_patch = true})
        .status();
  }

  const PolicyStatusOptions& options_;
  std::vector<PolicyObjects> objects_;  // by kind
  // The agents are asked often while something changes, and then seldom.
  absl::Duration interval_ = absl::Seconds(1);
  absl::Duration next_round_;
};

}  // namespace

void RunPolicyStatus(const PolicyStatusOptions& options) {
  LogToStderr();
  PolicyStatusWriter writer(options);
  for (absl::Status last;; absl::SleepFor(absl::Seconds(3))) {
    const absl::Status updated = writer.Update();
    if (std::exchange(last, updated) != updated && !updated.ok())
      spdlog::error("{}", std::string(updated.message()));
  }
}

}  // namespace picket
