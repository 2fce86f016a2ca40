#include <gmock/gmock.h>

#include "agent/containers/selection.h"
#include "gateway/plan.h"
#include "policy/compile/pod.h"
#include "tests/support/scratch.h"

namespace picket {

namespace {

std::string PodError(const std::string& text) {
  absl::StatusOr<Policy> policy = PolicyFrom(text);
  return std::string((policy.ok() ? AdaptToPod(*policy) : policy.status()).message());
}

TEST(PodPolicy, WhatOnlyTheLauncherCanHonourIsRefusedWithItsPlace) {
  for (const char* text :
       {"limits: {pids: 5}", "sandbox: {tier: gvisor}", "secrets: {KEY: {hosts: [a.test]}}",
        "egress: [{host: a.test, methods: [GET]}]", "egress: [{sandbox: db, ports: [1]}]",
        "rules: [{id: a, on: http}]"})
    EXPECT_THAT(PodError(absl::StrCat("select: {}\n", text)),
                ::testing::ContainsRegex("team.yaml:2:.*not for a pod"))
        << text;
  EXPECT_EQ(PodError("select: {}\negress: [a.test]"), "");
}

TEST(PodPolicy, ASelectorThatSaysNothingIsNotTakenForEverything) {
  for (const char* text : {"select:", "select: {namespaces: []}", "select: {namespaces: }",
                           "select: {labels: [app]}", "select: {label: {app: a}}"})
    EXPECT_THAT(PodError(text), ::testing::HasSubstr("team.yaml:1:")) << text;
}

TEST(PodPolicy, EachLabelMustMatchAndExemptionWins) {
  const Selector selector =
      *Must(PolicyFrom("select: {namespaces: team-*, labels: {app: [a, b], tier: 1}}")).select;
  const Selection selection{.selectors = {Selector::FromJson(selector.ToJson())},
                            .exempt = {"team-x/own-*"}};
  const Labels labels = {{"app", "b"}, {"tier", "1"}};
  EXPECT_TRUE(selection.Selects({"team-x", "pod"}, labels));
  EXPECT_FALSE(selection.Selects({"team-x", "own-1"}, labels));
  EXPECT_FALSE(selection.Selects({"other", "pod"}, labels));
  EXPECT_FALSE(selection.Selects({"team-x", "pod"}, {{"app", "b"}}));
}

TEST(PodPolicy, OnePolicyCannotOpenInternalAddressesForAnother) {
  const Policy open =
      Must(PolicyFrom("select: {}\negress: [a.test, {cidr: 10.0.0.0/8, ports: [80]}]"));
  const Policy strict = Must(PolicyFrom("select: {}\negress: [a.test]"));
  EXPECT_EQ(Must(CompileForGateway(MergePodPolicies({{"open", &open}}, {}), 0)).grants.size(), 1U);
  EXPECT_TRUE(
      Must(CompileForGateway(MergePodPolicies({{"open", &open}, {"strict", &strict}}, {}), 0))
          .grants.empty());
}

}  // namespace

}  // namespace picket
