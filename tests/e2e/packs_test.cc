#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <string>

#include "base/files.h"
#include "policy/parse/load.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

using Packs = EndToEnd;

constexpr const char* kPacks = TESTS_FOLDER "/../rules/pack";

TEST_F(Packs, EachRuleHasAReasonExamplesAndATechnique) {
  ASSERT_EQ(ListFolder(kPacks).size(), 9U);
  for (const std::string& file : ListFolder(kPacks)) {
    const std::string name = "picket:pack/" + file.substr(0, file.find('.'));
    const Outcome checked = Picket({"check", name});
    EXPECT_EQ(checked.status, 0) << checked.err;
    for (const Rule& rule : Must(LoadPolicy({name})).rules) {
      EXPECT_THAT(rule.reason, Not(IsEmpty())) << rule.id;
      EXPECT_THAT(rule.examples, Not(IsEmpty())) << rule.id;
      EXPECT_THAT(rule.tags, ::testing::Contains(::testing::StartsWith("attack.t"))) << rule.id;
    }
  }
}

TEST_F(Packs, TogetherTheyLetWorkPassAndStopRuin) {
  UsePolicy(
      "extends: [picket:pack/escape, picket:pack/credentials, picket:pack/exfiltration, "
      "picket:pack/persistence, picket:pack/destructive, picket:pack/mining, picket:pack/runaway]");
  const Outcome work =
      Run("git init -q; echo a >a; git add a; git -c user.name=a -c user.email=a@a.test commit -qm "
          "a; mkdir b; rm -rf b; echo b >a");
  EXPECT_EQ(work.result["violations"], Json::object()) << work.err;
  const Outcome ruin =
      Run("git reset --hard; rm -rf .git; cp /bin/true xmrig; ./xmrig; echo alive");
  EXPECT_EQ(workspace_.Read("a"), "b\n");
  EXPECT_TRUE(workspace_.Has(".git/HEAD"));
  EXPECT_EQ(ruin.out, "alive\n");
  EXPECT_EQ(ruin.Hit("mining-programs")["verdict"], "deny");
}

TEST_F(Packs, TheSchemaAgreesWithTheParser) {
  const std::string schema = TESTS_FOLDER "/../docs/policy.schema.json";
  EXPECT_EQ(Picket({"schema"}).out, Must(ReadFile(schema))) << "run: picket schema >" << schema;
  SKIP_UNLESS(Execute({"python3", "-c", "import jsonschema, yaml"}).status == 0,
              "needs python3-jsonschema and python3-yaml");
  Words files = absl::StrSplit(Execute({"find", TESTS_FOLDER "/../rules", "-name", "*.yaml"}).out,
                               '\n', absl::SkipEmpty());
  for (const char* text :
       {"sandbox: {tier: gvisor, env: [A, {B: c}], mounts: [{path: /usr, access: read}]}",
        "sandbox: {tier: jail}", "sandbox: {teir: process}",
        "limits: {memory: 4GiB, cpus: 0.5, pids: 9}", "limits: {ram: 1}", "mode: loud", "egres: []",
        "egress: [a.test, {host: b.test, ports: [80], methods: [GET]}]", "egress: [{hots: a.test}]",
        "rules: [{id: a, on: exec, match: {args: {all: [a, [b, c]]}}, except: [{written: true}]}]",
        "rules: [{id: a, on: exec, match: {port: 1}}]", "rules: [{id: a, on: file, action: ban}]",
        "rules: [{on: file}]", "rules: [{id: a, on: open}]",
        "rules: [{id: a, on: exec, when: {any: [{cwd: /a}, {not: {regex: {user: a}}}]}}]",
        "rules: [{id: a, on: exec, when: {ip: a}}]",
        "rules: [{id: a, on: dns, rate: {count: 1, per: 1s}}]",
        "rules: [{id: a, on: dns, rate: {often: 1}}]"})
    files.push_back(files_.Write(absl::StrCat(files.size(), ".yaml"), text));
  std::string parsed;
  for (const std::string& file : files)
    absl::StrAppend(
        &parsed, file,
        LoadPolicy({file}).ok() || !absl::StartsWith(file, files_.path()) ? " True\n" : " False\n");
  files.insert(files.begin(), {"python3", TESTS_FOLDER "/support/validate.py", schema});
  const Outcome validated = Execute(files);
  EXPECT_EQ(validated.out, parsed) << validated.err;
}

}  // namespace
}  // namespace picket
