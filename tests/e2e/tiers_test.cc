// One policy and one trail, whichever tier is chosen.
#include "base/files.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/networked.h"

namespace picket {
namespace {

using EveryTier = NetworkedOnEachTier;
ON_EACH_LINUX_TIER(EveryTier);

// What the trail says of the workspace, of programs and of hosts, without times and IDs.
Words Story(const Outcome& run, const std::string& workspace) {
  Words story;
  for (const Json& record : run.trail) {
    const std::string type = TextOf(record, "type");
    if (type != "exec" && type != "dns" && type != "mark" &&
        (type != "connect" || !record.contains("host")) &&
        (type != "file" || !IsWithin(TextOf(record, "path"), workspace)))
      continue;
    Json told = {{"type", type}};
    for (const char* field : {"args", "path", "host", "port", "mark", "verdict", "rules"})
      if (record.contains(field)) told[field] = record[field];
    if (type == "exec" || type == "file" || type == "connect")
      told["program"] = record["process"]["program"];
    // Look-ups come in any order and number.
    if (type != "dns") story.push_back(told.dump());
  }
  return story;
}

TEST_P(EveryTier, TheTrailsAgree) {
  workspace_.Write("notes", "text\n");
  workspace_.Write("tool", "#!/bin/sh\ncat notes\n", 0755);
  UsePolicy(R"(egress: [ok.test]
rules:
- {id: notes, on: file, match: {path: "${workspace}/notes", access: read}, action: alert, mark: read}
- {id: late, on: exec, match: {program: curl, marked: read}, action: alert})");
  const std::string script = "./tool 'a b' >copy; curl -4s http://ok.test >/dev/null; exit 3";
  const Outcome run = Run(script);
  UseTier("process");
  const Outcome plain = Run(script);
  EXPECT_EQ(run.status, 3);
  EXPECT_EQ(run.result["violations"], plain.result["violations"]);
  EXPECT_THAT(run.Records("connect", "/host", "ok.test"), Not(IsEmpty()));
  EXPECT_EQ(Story(run, workspace_.path()), Story(plain, workspace_.path()));
  ExpectWholeChain(TextOf(run.result, "trail"));
}
RUN_TEST_IN(EveryTier, TheTrailsAgree, kMicrovmTier);

TEST_P(EveryTier, ASecretReachesOnlyItsHost) {
  TrustMocks();
  variables_.emplace_back("TOKEN=real-0123456789");
  UsePolicy("egress: ['*.test']\nsecrets: {TOKEN: {hosts: [api.test]}}");
  const Outcome run =
      Run("curl -s -H \"Authorization: $TOKEN\" https://api.test/headers >/dev/null; echo $TOKEN; "
          "curl -s -H \"Authorization: $TOKEN\" http://ok.test/headers");
  EXPECT_THAT(Seen("http", "/headers/authorization"), ElementsAre("real-0123456789"));
  EXPECT_THAT(run.out, ::testing::StartsWith("picket-"));
  EXPECT_EQ(run.result["violations"].size(), 1U);
}
RUN_TEST_IN(EveryTier, ASecretReachesOnlyItsHost, kMicrovmTier);

TEST_P(EveryTier, TheSameRuleEndsTheRun) {
  UseRules("- {id: no-date, on: exec, match: {program: date, ancestor: xargs}, action: kill}");
  const Outcome run = Run("date +fine; echo +no | xargs date >/dev/null; sleep 100; echo late");
  EXPECT_EQ(run.out, "fine\n");
  EXPECT_EQ(run.status, 137);
  EXPECT_EQ(run.result["rule"], "no-date");
  EXPECT_EQ(run.Hit("no-date")["args"], Json::array({"date", "+no"}));
}

TEST_P(EveryTier, OnlyTheNamedProgramGetsOut) {
  UsePolicy(R"(egress: [ok.test]
rules:
- id: only-curl
  on: connect
  match: {host: ok.test}
  except: [{program: /usr/bin/curl}]
  action: deny)");
  const Outcome run =
      Run("curl -4s ok.test/one; python3 -c \"import urllib.request as r; "
          "r.urlopen('http://ok.test/two')\"");
  EXPECT_THAT(Seen("http", "/path"), ElementsAre("/one"));
  EXPECT_TRUE(run.result["violations"].contains("only-curl"));
}
RUN_TEST_IN(EveryTier, OnlyTheNamedProgramGetsOut, kMicrovmTier);

class Threats : public EndToEnd {
 protected:
  Outcome RunWith(Words flags) const {
    flags.insert(flags.begin(), {PICKET_PROGRAM, "run", "--result", files_.PathOf("result.json")});
    flags.insert(flags.end(), {"--", "touch", "ran"});
    Process process(flags, workspace_.path(), Environment());
    return Finish(process);
  }
};

TEST_F(Threats, EachPicksItsTier) {
  for (const auto& [threat, tier] :
       {std::pair("low", "process"), {"medium", "container"}, {"high", "gvisor"}}) {
    UseTier(tier);
    if (IsSkipped()) return;
    EXPECT_EQ(RunWith({"--threat", threat}).trail.at(0)["tier"], tier);
  }
}

TEST_F(Threats, NoWeakerTierStandsIn) {
  UsePolicy("sandbox: {threat: high}");
  for (const auto& [flags, error] :
       {std::pair(Words{"--policy", policy_, "--tier", "process"}, "needs the gvisor tier"),
        {{"--threat", "critical", "--allow", "ok.test"}, "allows no egress"}}) {
    const Outcome run = RunWith(flags);
    EXPECT_EQ(run.status, 125);
    EXPECT_THAT(run.err, HasSubstr(error));
  }
  EXPECT_FALSE(workspace_.Has("ran"));
}

}  // namespace
}  // namespace picket
