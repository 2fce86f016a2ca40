// log, why, learn, import and export.
#include <algorithm>
#include <csignal>
#include <set>
#include <string>
#include <vector>

#include "tests/e2e/networked.h"

namespace picket {
namespace {

using Workbench = Networked;

TEST_F(Workbench, LogFiltersAndDrawsTheTree) {
  UseOwnState();
  UseRules("- {id: who, on: exec, match: {program: id}}");
  Run("bash -c 'id; cat /etc/hosts; :'; curl -s ok.test", {"--allow", "ok.test"});
  Run("id");
  const auto count = [this](Words flags) {
    flags.insert(flags.begin(), {"log", "--json", "--all"});
    return std::ranges::count(Picket(flags).out, '\n');
  };
  EXPECT_EQ(count({"--rule", "wh*"}), 2);
  EXPECT_EQ(count({"--verdict", "alert,deny"}), 2);
  EXPECT_EQ(count({"--type", "exec", "--process", "cat"}), 1);
  EXPECT_EQ(count({"--path", "/etc/hosts", "--process", "cat"}), 1);
  EXPECT_EQ(count({"--host", "*.test", "--type", "dns"}), 1);
  EXPECT_EQ(count({"--type", "end", "--since", "1h"}), 2);
  EXPECT_EQ(count({"--until", "1h"}), 0);
  EXPECT_EQ(Picket({"log", "last", "--type", "exce"}).status, 2);
  const std::string tree = Picket({"log", "--all", "--tree", "--process", "cat"}).out;
  EXPECT_THAT(tree, ::testing::ContainsRegex("bash -c[^\n]*\n +[^\n]*cat /etc/hosts"));
}

TEST_F(Workbench, AFreezeCapturesProcessesFilesAndConnections) {
  UseRules("- {id: stop, on: exec, match: {program: uname}, action: freeze}");
  const auto picket = Start("bash -c 'exec 3<>/dev/tcp/ok.test/7000 4</etc/hosts; uname; sleep 99'",
                            {"--allow", "ok.test:7000", "--name", "still"});
  ASSERT_TRUE(
      Eventually([this] { return !Picket({"log", "still", "--type", "snapshot"}).out.empty(); }));
  const std::string shown = Picket({"log", "still", "--type", "snapshot"}).out;
  Picket({"kill", "still"});
  EXPECT_THAT(shown, HasSubstr("/etc/hosts"));
  const Outcome run = Finish(*picket);
  EXPECT_THAT(run.Records("snapshot").at(0).dump(),
              HasSubstr(" to connection " +
                        run.Records("connect", "/protocol", "tcp").at(0)["connection"].dump()));
}

TEST_F(Workbench, TheChangeThatWhyGivesAllowsThatAndNoMore) {
  UsePolicy(
      "rules: [{id: no, on: exec, match: {program: basename}, action: deny, reason: Ask first.}]");
  const std::string script = "basename 'a*'; curl -s ok.test";
  const Outcome denied = Run(script);
  EXPECT_EQ(denied.out, "");
  EXPECT_THAT(Picket({"why", "last"}).out, HasSubstr("rule no: Ask first."));
  Words flags;
  for (const Json& denial : Picket({"why", "--json", "last"}).Lines())
    flags.insert(flags.end(),
                 {"--policy", files_.Write(denial["seq"].dump(), denial["change"].dump())});
  EXPECT_EQ(Run(script + "; basename ab; curl -s a.x.test", flags).out, "a*\nhello\n");
}

TEST_F(Workbench, ALearnedPolicyPassesGoodRunsAndBlocksAStray) {
  for (int i = 0; i < 300; ++i) workspace_.Write(absl::StrCat("src/", i, "/a.txt"), "a");
  workspace_.Write("payroll/all.csv", "salaries");
  const std::string good =
      "cat src/*/a.txt >$(mktemp); mkdir -p out; curl -s ok.test >out/$$; echo good";
  Run(good, {"--allow", "ok.test", "--audit", files_.PathOf("good.jsonl")});
  Run("unshare -m true; cat /etc/shadow",
      {"--mode", "audit", "--audit", files_.PathOf("risky.jsonl")});
  const Outcome learned = Picket({"learn", files_.path()});
  EXPECT_THAT(learned.out, HasSubstr("${workspace}/src/**"));
  EXPECT_THAT(learned.out, ::testing::ContainsRegex("# Left out: [^\n]*escape-namespace"));
  EXPECT_LT(std::ranges::count(learned.out, '\n'), 80);
  UsePolicy(learned.out);
  const Outcome again = Run(good);
  EXPECT_EQ(again.out, "good\n") << again.err << learned.out;
  EXPECT_EQ(again.result["violations"], Json::object());
  const Outcome stray = Run("uname; cat payroll/all.csv; curl -s a.x.test");
  EXPECT_EQ(stray.out, "");
  EXPECT_EQ(
      stray.result["violations"],
      Json({{"learned-programs", 1}, {"learned-reads-in-workspace", 1}, {"picket:egress", 1}}));
}

TEST_F(Workbench, ImportedSigmaRulesAlertOnALiveRun) {
  const std::string source =
      "logsource: {product: linux, category: process_creation}\ndetection:\n  condition: s\n  s: ";
  files_.Write("sigma/own.yml",
               source + "{Image|endswith: /BASENAME, ParentCommandLine|contains: by-cron}");
  files_.Write("sigma/more/odd.yml", source + "{LogonId: 1}");
  files_.Write("sigma/net.yml",
               "logsource: {category: network_connection}\ndetection: {s: {DestinationHostname: "
               "OK.test, DestinationPort: 80}, condition: s}");
  const Outcome imported = Picket({"import", "sigma", files_.PathOf("sigma")});
  EXPECT_THAT(imported.err, ::testing::ContainsRegex("odd.yml: [^\n]*LogonId.*imported 2 of 3"));
  UsePolicy(imported.out);
  const Outcome run =
      Run("echo 'sh -c \"basename b; : by-\"\"cron\"' >job; basename a; sh job; curl -s ok.test",
          {"--allow", "ok.test"});
  EXPECT_EQ(run.Hit("sigma-own")["args"][1], "b");
  EXPECT_EQ(run.result["violations"], Json({{"sigma-net", 1}, {"sigma-own", 1}}));
  ExpectReplayAgrees(run);
}

TEST_F(Workbench, AlertRulesPastTheKernelsCapsStillFire) {
  std::string rules;
  for (int i = 0; i < 1500; ++i)
    absl::StrAppend(&rules, "- {id: r", i, ", on: exec, match: {args: 'a*-", i, "-*z'}}\n");
  UseRules(rules + "- {id: no, on: exec, match: {program: uname}, action: deny}");
  const Outcome run = Run("basename ab-1499-yz; uname");
  EXPECT_EQ(run.out, "ab-1499-yz\n");
  EXPECT_EQ(run.result["violations"], Json({{"r1499", 1}, {"no", 1}}));
}

TEST_F(Workbench, ExportGivesEachRecordAnOcsfClass) {
  UseRules("- {id: no, on: exec, match: {program: uname}, action: deny}");
  const Outcome run = Run("uname; curl -s ok.test", {"--allow", "ok.test"});
  const std::vector<Json> events = Picket({"export", "--format", "ocsf", "last"}).Lines();
  ASSERT_EQ(events.size(), run.trail.size());
  std::set<int64_t> classes;
  for (const Json& event : events) {
    classes.insert(NumberOf(event, "class_uid"));
    EXPECT_EQ(event["type_uid"],
              NumberOf(event, "class_uid") * 100 + NumberOf(event, "activity_id"));
  }
  EXPECT_THAT(classes, ::testing::IsSupersetOf({1001, 1007, 4001, 4002, 4003}));
  EXPECT_EQ(events[NumberOf(run.Hit("no"), "seq")]["disposition_id"], 2);
}

}  // namespace
}  // namespace picket
