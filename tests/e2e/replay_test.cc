#include <string>

#include "tests/e2e/groups.h"
#include "tests/e2e/networked.h"

namespace picket {
namespace {

class ReplayOnEachTier : public NetworkedOnEachTier {};
ON_EACH_LINUX_TIER(ReplayOnEachTier);
RUN_SUITE_IN(ReplayOnEachTier, kGuest61Tracepoints, kGuest612LsmSlow, kMicrovmSlow);

TEST_P(ReplayOnEachTier, ARunsOwnPolicyGivesTheVerdictsThatItGot) {
  workspace_.Write("private.csv", "");
  UsePolicy(R"(egress: [ok.test]
rules:
- {id: private, on: file, match: {path: "*.csv", access: read}, mark: private}
- {id: closed, on: connect, match: {marked: private, outside: true}, action: deny}
- {id: often, on: exec, match: {program: basename}, rate: {count: 2, per: 1h}}
- {id: nested, on: exec, match: {program: uname, ancestor: bash}, action: deny}
- {id: trial, on: exec, match: {program: id}, action: kill, mode: audit})");
  const Outcome run =
      Run("curl -s ok.test; getent hosts no.test; for i in 1 2 3; do basename a; done; "
          "uname; bash -c 'uname; :'; id; cat private.csv; curl -s ok.test");
  for (const char* rule : {"closed", "often", "nested", "trial", "picket:egress"})
    EXPECT_TRUE(run.result["violations"].contains(rule)) << rule;
  ExpectReplayAgrees(run);
  ExpectReplayAgrees(run, {"--policy", policy_});
}

class Replays : public EndToEnd {
 protected:
  Outcome Under(const std::string& rules, const std::string& trail) const {
    return Picket({"replay", "--policy", files_.Write("other.yaml", "rules:\n" + rules), trail});
  }
};

TEST_F(Replays, AFolderOfRunsShowsWhatWouldChange) {
  UseRules("- {id: old, on: exec, match: {program: uname}, action: deny}");
  AsCaller({"mkdir", "month"});
  Run("uname; true", {"--audit", "month/1.jsonl"});
  Run("id; cat /etc/hosts; id -u", {"--audit", "month/2.jsonl"});
  const Outcome changed = Under(R"(- {id: read, on: file, match: {path: /etc/hosts}, mark: m}
- {id: new, on: exec, match: {program: id, marked: m}, action: deny})",
                                "month");
  EXPECT_EQ(changed.status, 1);
  EXPECT_THAT(changed.out, HasSubstr("newly allowed: exec uname"));
  EXPECT_THAT(changed.out, HasSubstr("newly blocked: exec id -u"));
  EXPECT_THAT(changed.out, HasSubstr("in 2 trails: 1 newly blocked, 1 newly allowed"));
  EXPECT_THAT(
      Under("- {id: rate, on: exec, match: {program: id}, rate: {count: 1, per: 1h}}", "month").out,
      HasSubstr("newly alerted: exec id -u"));
  EXPECT_EQ(Under("- {id: none, on: exec, match: {program: git}, action: deny}", "month").status,
            0);
}

TEST_F(Replays, WhatTheTrailCannotTellIsUnknown) {
  const std::string trail = TextOf(Run("probe open /etc/hosts 50").result, "trail");
  const auto expect_unknown = [this](const std::string& rule, const std::string& of,
                                     const std::string& why) {
    const Outcome replayed = Under(absl::StrCat("- {id: r, action: deny, ", rule, "}"), of);
    EXPECT_EQ(replayed.status, 1) << rule;
    EXPECT_THAT(replayed.out, ::testing::ContainsRegex("unknown: .*" + why));
  };
  expect_unknown("on: syscall, match: {name: getpid}", trail, "getpid, so it was not recorded");
  expect_unknown("on: file, match: {path: /etc/hosts}, rate: {count: 9, per: 1h}", trail, "folded");
  AsCaller(
      {"sh", "-c", R"(head -3 $0 >cut; sed '3s/"type":"[a-z]*"/"type":"gap"/' $0 >gap)", trail});
  expect_unknown("on: exec, match: {program: git}", "./cut", "no end");
  expect_unknown("on: exec, match: {program: git}", "./gap", "a gap");
  UseTier("gvisor");
  if (IsSkipped()) return;
  expect_unknown("on: file, match: {path: /a, access: delete}", TextOf(Run("true").result, "trail"),
                 "gVisor");
}

TEST_F(Replays, TrailsAreReadAsPeopleKeepThem) {
  UseRules("- {id: no, on: exec, match: {program: uname}, action: deny}");
  Run("uname; true", {"--audit", "t"});
  ASSERT_EQ(
      AsCaller({"sh", "-ec", R"(gzip -k t; zstd -q t; sed 's/$/\r/' t >crlf; head -c -30 t >torn
sed 's/^{/{"newer":{"a":[1]},/' t >newer; sed '4s/^/x/' t >damaged; head -c -9 t.gz >short.gz)"})
          .status,
      0)
      << "needs gzip and zstd";
  for (const char* kept : {"t", "t.gz", "t.zst", "crlf", "torn", "newer"})
    EXPECT_THAT(Picket({"replay", kept}).out, HasSubstr("still blocked: exec uname")) << kept;
  for (const char* kept : {"t", "t.gz", "t.zst", "crlf"})
    EXPECT_EQ(Picket({"verify", kept}).status, 0) << kept;
  for (const char* kept : {"torn", "newer", "short.gz"})
    EXPECT_EQ(Picket({"verify", kept}).status, 1) << kept;
  for (const char* command : {"replay", "verify", "log", "why", "learn", "export", "report"}) {
    const Outcome read = Picket({command, "damaged"});
    EXPECT_EQ(read.status, 1) << command;
    EXPECT_THAT(read.out + read.err, HasSubstr("damaged:4: ")) << command;
  }
}

TEST_F(Replays, ATrailIsProvedOnAnotherMachineWithoutRoot) {
  Run("true", {"--audit", "t"});
  workspace_.Write("node.pub", Picket({"key"}).out);
  Execute({"sh", "-c", "cp $0 picket; chmod -R a+rX .", PICKET_PROGRAM});
  const auto as_nobody = [this](const std::string& arguments) {
    return Execute({"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "sh", "-c",
                    "PICKET_STATE_DIR=/nowhere ./picket " + arguments});
  };
  EXPECT_THAT(as_nobody("verify --key node.pub t").out, HasSubstr("t: whole"));
  EXPECT_EQ(as_nobody("verify t").status, 2);
  EXPECT_THAT(as_nobody("verify t --key " + std::string(64, '1')).out, HasSubstr("other-key"));
  for (const char* command : {"replay t", "why t", "learn t", "export t", "report t -o -"}) {
    const Outcome read = as_nobody(command);
    EXPECT_EQ(read.status, 0) << read.err;
  }
}

}  // namespace
}  // namespace picket
