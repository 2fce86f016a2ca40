// What a lean trail leaves out, and that its readers know it.

#include <filesystem>

#include "audit/trail/state_folder.h"
#include "base/child.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

int64_t SumOfExits(const Outcome& run, const char* program, const char* field) {
  int64_t sum = 0;
  for (const Json& exit : run.Records("exit", "/process/program", program))
    sum += NumberOf(exit, field);
  return sum;
}

using LeanTrail = OnEachTier;
ON_EACH_LINUX_TIER(LeanTrail);

TEST_P(LeanTrail, AProgramsReadIsRecordedOnceAndAgainAfterAMark) {
  UseRules(R"(- {id: set, on: exec, match: {program: id}, mark: late}
- {id: each, on: file, match: {path: watched, access: read}, action: record})");
  const std::string data = workspace_.Write("data", "");
  const std::string watched = workspace_.Write("watched", "");
  const Outcome run =
      Run("cat data watched; sh -c 'cat data watched'; head data; id; cat data data");
  Words readers;
  for (const Json& read : run.Records("file", "/path", data))
    readers.push_back(read["process"]["program"]);
  EXPECT_THAT(readers, ElementsAre("/usr/bin/cat", "/usr/bin/head", "/usr/bin/cat"));
  EXPECT_EQ(run.Records("file", "/path", watched).size(), 2U);
  EXPECT_EQ(run.trail.at(0)["detail"], "lean");
}
RUN_TEST_IN(LeanTrail, AProgramsReadIsRecordedOnceAndAgainAfterAMark, kMicrovmSlow, kGuest612Lsm);

TEST_P(LeanTrail, EveryReadThatIsLeftOutIsCounted) {
  const std::string data = workspace_.Write("data", "");
  const Outcome run = Run("probe open data 9000; probe open data 7; probe open absent 5000");
  const std::string probe = run.Records("exec").at(1)["process"]["program"];
  EXPECT_EQ(run.Records("file", "/path", data).size(), 1U);
  EXPECT_EQ(SumOfExits(run, probe.c_str(), "folded"), 9006);
  EXPECT_EQ(SumOfExits(run, probe.c_str(), "missing"), 5000);
  EXPECT_THAT(run.Records("file", "/exists", false), IsEmpty());
  EXPECT_EQ(run.Records("missing", "/paths", workspace_.PathOf("absent")).size(), 1U);
}
RUN_TEST_IN(LeanTrail, EveryReadThatIsLeftOutIsCounted, kGuest61Lsm, kGuest612Lsm);

class TrailDetails : public EndToEnd {
 protected:
  // How many of two like reads, and of one failed look-up, a run records.
  size_t RecordsOfReads(const Words& flags = {}) {
    const std::string data = workspace_.Write("data", "");
    last_ = Run("cat data; cat data absent", flags);
    return last_.Records("file", "/path", data).size() +
           last_.Records("file", "/path", workspace_.PathOf("absent")).size();
  }

  // What replay says of the last run, under one more rule on files.
  Outcome Under(const std::string& rule) const {
    return Picket(
        {"replay", "--policy",
         files_.Write("new.yaml", "rules: [{id: r, on: file, action: deny, " + rule + "}]"),
         TextOf(last_.result, "trail")});
  }

  Outcome last_;
};

TEST_F(TrailDetails, FullIsForThoseWhoAskAndForReleasedReaders) {
  const Words audit = {"--audit", files_.PathOf("copy")};
  EXPECT_EQ(RecordsOfReads(), 1U);
  EXPECT_EQ(RecordsOfReads(audit), 3U);
  UsePolicy("trail: {detail: full}");
  EXPECT_EQ(RecordsOfReads(), 3U);
  UsePolicy("trail: {detail: lean}");
  EXPECT_EQ(RecordsOfReads(audit), 1U);

  UseOwnState("outputs: {stdout: all}");
  EXPECT_EQ(RecordsOfReads(), 1U);
  policy_.clear();
  EXPECT_EQ(RecordsOfReads(), 3U);
}

TEST_F(TrailDetails, TheNodeCanRequireFull) {
  UseOwnState("policy: {trail: {detail: full}}");
  UsePolicy("trail: {detail: lean}");
  EXPECT_EQ(RecordsOfReads(), 3U);
  EXPECT_THAT(last_.err, HasSubstr("the node's policy requires a trail in full detail"));
}

TEST_F(TrailDetails, ReplayIsExactOrSaysUnknown) {
  workspace_.Write("data", "");
  last_ = Run("cat data; timeout 9 cat data; cat absent; cat $(seq -f many/%g.txt 100) 2>&1");
  EXPECT_THAT(Under("match: {path: data, program: cat}").out, HasSubstr("newly blocked: read"));
  for (const char* unknown :
       {"match: {path: data, parent: timeout}",
        "match: {path: data}, except: {parent: /usr/bin/dash}", "match: {path: absent}",
        "match: {path: '${workspace}/many/99.txt'}", "match: {path: '${workspace}/many/99.txt/**'}",
        "match: {path: '9?.txt'}"})
    EXPECT_THAT(Under(unknown).out, HasSubstr("the trail is lean")) << unknown;
  for (const char* exact :
       {"match: {path: '${workspace}/other/**', parent: timeout}", "match: {path: '~/.aws/**'}",
        "match: {path: absent, exists: true}", "match: {path: '*.txt', access: change}"})
    EXPECT_EQ(Under(exact).status, 0) << exact << Under(exact).out;
}

TEST_F(TrailDetails, AScriptBehindEnvIsAProgramOfItsOwn) {
  const std::string data = workspace_.Write("data", "");
  for (const char* name : {"one", "two"})
    workspace_.Write(name, "#!/usr/bin/env sh\n: <data", 0755);
  last_ = Run("./one; ./two; ./one");
  EXPECT_EQ(last_.Records("file", "/path", data).size(), 2U);
  EXPECT_THAT(Under("match: {path: data, program: two}").out, HasSubstr("newly blocked: read"));
}

TEST_F(TrailDetails, EachPieceHasTheFirstOfEachRead) {
  UseOwnState("retention: {size: 4MiB}");
  UseRules("- {id: each, on: file, match: {path: /etc/hosts}, action: record}");
  workspace_.Write("data", "");
  const auto running = Start(
      "cat data data; probe open /etc/hosts 3000; " + Await("go") + "cat data", {"--name", "long"});
  ASSERT_TRUE(Eventually(
      [this] { return StateFolder(state_).FindTrails("long").value_or(Words()).size() > 1; }));
  workspace_.Write("go", "");
  running->Wait();
  EXPECT_EQ(Picket({"log", "long", "--json", "--path", "data"}).Lines().size(), 2U);
}

TEST_F(TrailDetails, ACompilationTakesAtMost30KB) {
  SKIP_UNLESS(FindSystemProgram("g++"), "needs g++");
  workspace_.Write("a.cc", "#include <filesystem>\n#include <iostream>\n#include <regex>\n");
  const Outcome run = Run(
      "mkdir $(seq -f inc%g 10); for i in $(seq 50); do g++ $(seq -f -Iinc%g 10) -M a.cc; done");
  EXPECT_EQ(run.status, 0);
  EXPECT_LT(std::filesystem::file_size(TextOf(run.result, "trail")), 50 * 30'000U);
}

}  // namespace

}  // namespace picket
