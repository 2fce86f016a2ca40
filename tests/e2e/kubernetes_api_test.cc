// What the agent does about each kind of refusal by the Kubernetes API server.
#include <csignal>

#include "absl/strings/match.h"
#include "tests/e2e/pods.h"

namespace picket {
namespace {

class KubernetesApi : public Pods {
 protected:
  // Has the mock refuse the next request with this verb.
  void RefuseNext(const std::string& verb, int status) {
    files_.Write("refuse-" + verb, absl::StrCat(status));
  }
  // Waits until the mock has given these answers in a row.
  bool Answers(const std::string& answers) {
    return Eventually([&] {
      return files_.Has("answered") && absl::StrContains(files_.Read("answered"), answers);
    });
  }
  void StartWithARule() {
    SetPolicy("rules: [{id: who, on: exec, match: {program: id}, action: kill}]");
    StartAgent();
  }
};

TEST_F(KubernetesApi, AnExpiredWatchIsFollowedByAListAndIsNoFailure) {
  RefuseNext("watch", 410);
  StartWithARule();
  EXPECT_TRUE(Answers("list:200 watch:410 list:200 watch:200 "));
  // Any cached version at first, and then none older than the last.
  EXPECT_EQ(files_.Read("versions"), "0 1 ");
  kill(agent_->pid(), SIGTERM);
  EXPECT_FALSE(absl::StrContains(agent_->Wait().err, "cannot follow"));
  agent_.reset();
}

TEST_F(KubernetesApi, AThrottledListWaitsForRetryAfter) {
  RefuseNext("list", 429);
  StartWithARule();
  ASSERT_TRUE(Answers("watch:200 "));
  EXPECT_EQ(files_.Read("answered"), "list:429 list:200 watch:200 ");
}

TEST_F(KubernetesApi, AForbiddenWatchNamesThePermission) {
  RefuseNext("watch", 403);
  StartWithARule();
  EXPECT_TRUE(agent_->Says("needs the permission to watch pods (the mock refuses)"));
  EXPECT_TRUE(Answers("watch:403 list:200 watch:200 "));
}

TEST_F(KubernetesApi, ARejectedTokenIsReadAgain) {
  StartWithARule();
  ASSERT_TRUE(Answers("watch:200 "));
  files_.Write("token", "expired\n");
  const auto pod = StartPod("id");
  ASSERT_TRUE(Answers("create:401 "));
  files_.Write("token", "test-token\n");
  EXPECT_TRUE(IsReported("PicketKilled"));
  FinishPod(*pod);
}

TEST_F(KubernetesApi, AForbiddenEventIsDroppedAndCounted) {
  RefuseNext("create", 403);
  StartWithARule();
  RunPod("id");
  EXPECT_TRUE(agent_->Says("needs the permission to create events"));
  EXPECT_TRUE(Eventually(
      [this] { return Metric("picket_output_dropped_total{output=\"kubernetes\"}") == 1; }));
}

}  // namespace
}  // namespace picket
