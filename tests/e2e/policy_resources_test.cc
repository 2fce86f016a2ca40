// Policies and pipelines' steps that come from the API server.
#include <absl/strings/str_split.h>

#include <csignal>
#include <filesystem>

#include "base/files.h"
#include "sandbox-launcher/pipeline/kubernetes/step_policy.h"
#include "tests/e2e/pods.h"

namespace picket {
namespace {

class PolicyResources : public Pods {
 protected:
  void SetUp() override {
    Pods::SetUp();
    UseResources();
  }

  // Its name is its UID too.
  void Put(const std::string& kind, const std::string& name, const Json& spec,
           const std::string& space = "work") {
    Json metadata = {{"name", name}, {"uid", name}, {"generation", ++generations_[name]}};
    if (!kind.starts_with("cluster")) metadata["namespace"] = space;
    std::filesystem::create_directories(files_.PathOf(kind));
    ASSERT_TRUE(ReplaceFile(files_.PathOf(kind + "/" + name),
                            ToLine({{"metadata", metadata}, {"spec", spec}}), 0644)
                    .ok());
  }

  static Json Denies(const std::string& program, const Json& more = Json::object()) {
    // As kubectl sends the key `on`.
    Json spec = {{"rules", Json::array({{{"id", "no-" + program},
                                         {"true", "exec"},
                                         {"match", {{"program", program}}},
                                         {"action", "deny"}}})}};
    spec.update(more);
    return spec;
  }

  bool InForce(const Json& generations) const {
    return Eventually([&] {
      return nlohmann::json::parse(Execute({"curl", "-fs", "127.0.0.1:9464/policies"}).out, nullptr,
                                   false) == nlohmann::json(generations);
    });
  }

  // What the agent has said of the step's pod.
  Json StepReport() const {
    Json report = Json::object();
    for (const absl::string_view line :
         absl::StrSplit(files_.Read("seen.jsonl"), '\n', absl::SkipEmpty())) {
      Json seen = Json::parse(line);
      if (seen["path"] == "/apis/picket.dev/v1/namespaces/work/picketsteps/first/status")
        report.update(seen["status"]["pods"]["0-agent"]);
    }
    return report;
  }

  std::map<std::string, int> generations_;
};

TEST_F(PolicyResources, ANamespacesOwnOnlyAddsToTheClustersAndTheFolders) {
  SetPolicy("egress: [ok.test]");
  Put("clusterpicketpolicies", "all", Denies("touch", {{"select", Json::object()}}));
  Put("picketpolicies", "own",
      Denies("mkdir",
             {{"egress", {"ok.test", "no.test"}}, {"disable", Json::array({"credential-files"})}}));
  Put("picketpolicies", "others", Denies("id"), "elsewhere");
  StartAgent();
  ASSERT_TRUE(InForce({{"all", 1}, {"own", 1}, {"others", 1}}));
  EXPECT_EQ(Metric(R"(picket_violations_total{action="deny",mode="enforce",rule="no-mkdir"})"), 0);
  const Outcome run = RunPod("touch made; mkdir made; id -u; curl -sm9 no.test; true");
  EXPECT_EQ(run.out, "0\n");
  EXPECT_FALSE(workspace_.Has("made"));
  EXPECT_THAT(Seen("http"), IsEmpty());
  EXPECT_NE(run.StrengthOf("credential-files"), "");
  EXPECT_GE(
      Metric(
          R"(picket_namespace_violations_total{action="deny",mode="enforce",pod_namespace="work"})"),
      3);
  EXPECT_EQ(
      Metric(
          R"(picket_namespace_violations_total{action="kill",mode="enforce",pod_namespace="work"})"),
      0);
}

TEST_F(PolicyResources, AnInvalidVersionLeavesTheLastInForceEvenForTheNextAgent) {
  Put("picketpolicies", "own", Denies("touch"));
  StartAgent();
  const auto pod =
      StartPod("echo up; " + Await("go") + "touch made; " + Await("again") + "touch free");
  ASSERT_TRUE(pod->Prints("up"));
  Put("picketpolicies", "own", {{"extends", Json::array({"/etc/passwd"})}});
  EXPECT_TRUE(agent_->Says("spec.extends[0]: a resource can extend only built-in policies"));
  StopAgent(SIGTERM);
  StartAgent();
  ASSERT_TRUE(InForce({{"own", 1}}));
  Touch("go");
  ASSERT_TRUE(IsReported("Rule no-touch"));
  std::filesystem::remove(files_.PathOf("picketpolicies/own"));
  ASSERT_TRUE(InForce(Json::object()));
  Touch("again");
  EXPECT_EQ(FinishPod(*pod).result["reason"], "unselected");
  EXPECT_FALSE(workspace_.Has("made"));
  EXPECT_TRUE(workspace_.Has("free"));
}

TEST_F(PolicyResources, ANamespaceCannotHoldUpTheClustersChange) {
  const auto marking = [](Json spec) {
    for (int i = 0; i < PK_MAX_MARKS * 2 / 3; ++i)
      spec["rules"].push_back({{"id", absl::StrCat("m", i)},
                               {"on", "exec"},
                               {"match", {{"program", "absent"}}},
                               {"action", "record"},
                               {"mark", absl::StrCat("m", i)}});
    return spec;
  };
  Put("picketpolicies", "own", marking(Json::object()));
  StartAgent();
  const auto pod = StartPod("echo up; " + Await("go") + "touch made");
  ASSERT_TRUE(pod->Prints("up"));
  Put("clusterpicketpolicies", "all", marking(Denies("touch", {{"select", Json::object()}})));
  ASSERT_TRUE(IsReported("It runs without its namespace's policies"));
  EXPECT_TRUE(InForce({{"all", 1}}));
  Touch("go");
  FinishPod(*pod);
  EXPECT_FALSE(workspace_.Has("made"));
}

TEST_F(PolicyResources, AStepBeginsWithItsInputsMarksHasNoNetworkAndIsReportedOn) {
  const Step step{.policy = Must(PolicyFrom(R"(rules:
  - {id: no-touch, on: exec, match: {program: touch, marked: tainted}, action: deny}
  - {id: note, on: exec, match: {program: id}, action: record, mark: curious})"))};
  Put("picketsteps", "first",
      Must(SpecOfStep(step, {{{"earlier", {{"digest", "sha256:1"}}}}, {"tainted"}})));
  StartAgent();
  const TestPod own{.labels = {{"picket.dev/step", "first"}}};
  const auto pod = StartPod("touch made; curl -sm9 ok.test; id; echo up; sleep 100", own);
  ASSERT_TRUE(pod->Prints("up"));
  EXPECT_TRUE(Eventually([this] { return StepReport()["guarded"] == true; }));
  // It must not run on without its policy.
  std::filesystem::remove(files_.PathOf("picketsteps/first"));
  const Outcome run = FinishPod(*pod, own);
  EXPECT_EQ(run.status, 137);
  EXPECT_FALSE(workspace_.Has("made"));
  EXPECT_THAT(Seen("http"), IsEmpty());
  EXPECT_EQ(run.trail.at(0)["inputs"]["earlier"]["digest"], "sha256:1");
  ASSERT_TRUE(Eventually([this] { return StepReport().contains("result"); }));
  EXPECT_THAT(TextsOf(StepReport(), "marks"),
              ::testing::UnorderedElementsAre("tainted", "curious"));
  EXPECT_EQ(StepReport()["result"]["violations"]["no-touch"], 1);
}

TEST_F(PolicyResources, AStepThatStartsBeforeItsPodIsListedIsReportedUnderThePodsUid) {
  Put("picketsteps", "first", Must(SpecOfStep({.policy = Must(PolicyFrom("rules: []"))}, {})));
  StartAgent();
  RunPod("true", {.labels = {{"picket.dev/step", "first"}}, .listed = false});
  ASSERT_TRUE(Eventually([this] { return StepReport().contains("result"); }));
  EXPECT_EQ(StepReport()["guarded"], true);
}

}  // namespace
}  // namespace picket
