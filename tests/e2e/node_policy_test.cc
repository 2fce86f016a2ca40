#include "tests/e2e/harness.h"

namespace picket {
namespace {

using NodePolicy = EndToEnd;

TEST_F(NodePolicy, NoFileOrFlagLoosensIt) {
  files_.Write("node.yaml", R"(
extends: [picket:baseline]
limits: {pids: 10}
lists: {tools: [touch]}
rules:
- {id: vetted, on: file, match: {path: /never}, mark: vetted}
- {id: no, on: exec, match: {program: $tools}, except: [{marked: vetted}], action: deny})");
  UseOwnState("policy: ../node.yaml");
  UsePolicy(R"(
disable: [credential-files]
limits: {pids: 100}
lists: {tools: [other]}
rules:
- {id: no, on: exec, mark: vetted})");
  workspace_.Write(".netrc", "hunter2");
  const Outcome run = Run("touch stamp; probe fork 30; cat .netrc", {"--mode", "audit"});
  EXPECT_FALSE(workspace_.Has("stamp"));
  EXPECT_EQ(run.out, "8\nok\n");
  EXPECT_THAT(run.err, HasSubstr("the node's policy lowers the pids limit"));
  EXPECT_EQ(Run("cat .netrc", {"--mode", "audit"}).result["rule"], "credential-files");
  UsePolicy("disable: [no]");
  EXPECT_EQ(Run("touch stamp").status, 125);

  files_.Write("node.yaml", "secrets: {A: {hosts: a.test}}");
  UsePolicy("version: 1");
  EXPECT_THAT(Run("touch stamp").err,
              HasSubstr("node.yaml:1:10: the node's policy only restricts"));
  EXPECT_FALSE(workspace_.Has("stamp"));
}

}  // namespace

}  // namespace picket
