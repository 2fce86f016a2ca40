#include "agent/containers/kubernetes/policy_resource.h"

#include <gmock/gmock.h>

#include "tests/support/scratch.h"

namespace picket {
namespace {

Json PolicyObject(const std::string& name, const std::string& space, const std::string& spec) {
  return {{"metadata",
           {{"name", name},
            {"namespace", space},
            {"uid", space + name},
            {"generation", 1},
            {"creationTimestamp", name}}},
          {"spec", Json::parse(spec)}};
}

std::string ErrorOfResource(const std::string& space, const std::string& spec) {
  PolicyObjects objects(space.empty() ? 0 : 1, {"kube-system/*"}, "");
  objects.Put(PolicyObject("one", space, spec));
  objects.Load(HookSet::kLsm);
  return std::string(objects.entries().begin()->second.status.message());
}

TEST(PolicyResource, WhatCouldReachBeyondItsNamespaceIsRefusedByName) {
  EXPECT_EQ(ErrorOfResource(
                "team", R"({"extends": ["picket:pack/escape"], "select": {"namespaces": "team"}})"),
            "");
  EXPECT_EQ(ErrorOfResource("", "{}"), "spec: it has no select; for every pod, write select: {}");
  EXPECT_THAT(ErrorOfResource("kube-system", "{}"),
              ::testing::HasSubstr("which the agent's configuration exempts"));
  for (const auto& [spec, error] : std::map<std::string, std::string>{
           {R"({"select": {"namespaces": "*"}})", "only for its own pods"},
           {R"({"trail": {"detail": "lean"}})", "cannot make trails leaner"},
           {R"({"extends": "../agent.yaml"})", "only built-in policies"},
           {R"({"sandbox": {"mounts": ["/"]}})", "spec.sandbox: it is only for sandboxes"},
           {R"({"limits": {"memory": "1g"}})", "limits is only for sandboxes"},
           {R"({"rule": []})", "spec.rule: unknown key"},
           {R"({"name": ")" + std::string(70'000, 'x') + "\"}", "past the limit of 64 KiB"}})
    EXPECT_THAT(ErrorOfResource("team", spec), ::testing::HasSubstr(error));
}

std::string ManifestOf(const std::string& kind, const std::string& spec) {
  return absl::StrCat("apiVersion: picket.dev/v1\nkind: ", kind,
                      "\nmetadata: {name: one, namespace: team}\nspec:\n  ", spec, "\n");
}

TEST(PolicyResource, AManifestLoadsAsTheClusterWouldHaveIt) {
  const Policy own = Must(PolicyFrom(ManifestOf("PicketPolicy", "rules: [{id: who, on: exec}]")));
  EXPECT_EQ(own.rules.back().id, "who");
  EXPECT_THAT(own.select.value().namespaces, ::testing::ElementsAre("team"));
  const Policy all = Must(PolicyFrom(ManifestOf("ClusterPicketPolicy", "select: {}")));
  EXPECT_THAT(all.select.value().namespaces, ::testing::IsEmpty());

  for (const auto& [manifest, error] : std::map<std::string, std::string>{
           {ManifestOf("PicketPolicy", "rule: []"), "team.yaml:5:3: unknown key"},
           {ManifestOf("PicketPolicy", "select: {namespaces: other}"), "only for its own pods"},
           {ManifestOf("PicketPolicy", "extends: other.yaml"), "only built-in policies"},
           {ManifestOf("PicketPolicy", ""), "spec must be a map"},
           {ManifestOf("ClusterPicketPolicy", "rules: []"), "it has no select"},
           {ManifestOf("PicketStep", "{}"), "unknown kind"},
           {"apiVersion: v1\nkind: Pod", "unknown apiVersion"},
           {"{apiVersion: picket.dev/v1, kind: PicketPolicy, metadata: {namespace: [a]}, spec: {}}",
            "namespace must be"},
           {"apiVersion: picket.dev/v1", "needs kind and spec"}})
    EXPECT_THAT(std::string(PolicyFrom(manifest).status().message()), ::testing::HasSubstr(error));
}

TEST(PolicyResource, ANamespacesNewestArePastItsLimitUntilAnotherGoes) {
  PolicyObjects objects(1, {}, "");
  for (int i = 10; i <= 26; ++i) objects.Put(PolicyObject(absl::StrCat(i), "team", "{}"));
  objects.Put(PolicyObject("99", "other", "{}"));
  objects.Load(HookSet::kLsm);
  for (const auto& [uid, entry] : objects.entries())
    EXPECT_EQ(entry.policy.has_value(), uid != "team26") << uid;
  objects.Erase(PolicyObject("10", "team", "{}"));
  EXPECT_TRUE(objects.Load(HookSet::kLsm));
  EXPECT_TRUE(objects.entries().at("team26").status.ok());
}

}  // namespace
}  // namespace picket
