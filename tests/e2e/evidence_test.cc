// Trails outlast floods and full disks, and say when they are not whole.

#include <absl/strings/match.h>

#include <csignal>
#include <filesystem>
#include <optional>

#include "audit/trail/compression.h"
#include "audit/trail/pieces.h"
#include "audit/trail/state_folder.h"
#include "base/files.h"
#include "tests/e2e/harness.h"
#include "tests/e2e/small_disk.h"

namespace picket {
namespace {

constexpr const char* kUnameAndEachOpen =
    "- {id: seen, on: exec, match: {program: uname}, action: deny}\n"
    "- {id: each, on: file, match: {path: /etc/hosts}, action: record}\n";
constexpr const char* kFloodUntilStopped =
    "until [ -e stop ]; do probe open /etc/hosts 300; sleep 0.02; done; ";

class Evidence : public EndToEnd {
 protected:
  size_t Count(const std::string& trail, const std::string& rule) const {
    return Picket({"log", "--json", "--rule", rule, trail}).Lines().size();
  }
  // Without reading the trail, which may have been compressed by now.
  Json ResultOf(Process& process) const {
    process.Wait();
    return Json::parse(files_.Read("result.json"));
  }
};

TEST_F(Evidence, AFloodIsFrozenForItsOwnBudgetAndCanBeResumed) {
  UseOwnState("retention: {size: 1MiB, age: 30d}");
  const std::string stale = files_.Write("state/trails/3-stale.jsonl", "");
  ASSERT_EQ(chown(ParentOf(stale).c_str(), 0, 0), 0);
  std::filesystem::last_write_time(
      stale, std::filesystem::file_time_type::clock::now() - std::chrono::days(31));
  const std::string earlier = TextOf(Run("true").result, "trail");
  UseRules(kUnameAndEachOpen);
  const auto flood =
      Start(absl::StrCat("uname; ", kFloodUntilStopped, "uname; exit 3"), {"--name", "flood"});
  ASSERT_TRUE(flood->Says("picket resume flood"));
  EXPECT_THAT(Picket({"ps"}).out, ::testing::ContainsRegex("flood +frozen.*past its budget"));
  EXPECT_EQ(Picket({"resume", "flood"}).status, 0);
  EXPECT_TRUE(Eventually(
      [this] { return absl::StrContains(files_.Read("state/deletions.log"), "flood"); }));
  workspace_.Write("stop", "");
  // It may have been frozen once more meanwhile.
  ASSERT_TRUE(Eventually(
      [this] { return absl::StrContains(Picket({"resume", "flood"}).err, "no sandbox named"); }));
  const Json result = ResultOf(*flood);
  EXPECT_EQ(result["status"], 3);
  EXPECT_EQ(result["violations"], Json({{"seen", 2}}));

  EXPECT_EQ(Count("flood", "seen"), 2U);
  EXPECT_TRUE(std::filesystem::exists(earlier));
  EXPECT_THAT(Picket({"log", "stale"}).err, HasSubstr("older than the retention age"));
  EXPECT_EQ(Picket({"ps", "--all", "--json"}).Lines().size(), 2U);
  EXPECT_THAT(Picket({"why", "flood"}).err, HasSubstr("deleted by retention"));
  EXPECT_THAT(Picket({"replay", "flood"}).out, HasSubstr("unknown: every rule"));
  EXPECT_EQ(Picket({"report", "flood"}).status, 0);
  const Outcome verified = Picket({"verify", "flood"});
  EXPECT_EQ(verified.status, 0) << verified.out;
  EXPECT_THAT(verified.out, HasSubstr("deleted by retention"));
  std::filesystem::remove(PiecesOf(TextOf(result, "trail"))[0]);
  EXPECT_THAT(Picket({"verify", "flood"}).out, HasSubstr("missing-piece"));
}

TEST_F(Evidence, ARunKeepsItsParentsAndCountsAcrossPiecesAndAgents) {
  UseOwnState("retention: {size: 4MiB}");
  UseRules(
      absl::StrCat(kUnameAndEachOpen,
                   "- {id: heir, on: file, action: alert, when: {full_path: '*/will', "
                   "parent_command_line: '*elder*', command_line: '*younger*', ancestor: sh}}"));
  // Each burst fills a piece. An endless flood would outrun a slow agent, and be frozen.
  workspace_.Write("child", absl::StrCat("probe open /etc/hosts 3000; ", Await("second"),
                                         "probe open /etc/hosts 1500; ", Await("third"),
                                         "probe open /etc/hosts 1500; echo quiet; ", Await("go"),
                                         ": >will; uname"));
  const auto process = Start("uname; sh child younger; : elder", {"--name", "long"});
  const StateFolder state(state_);
  const auto pieces = [&state] { return state.FindTrails("long").value_or(Words()); };
  ASSERT_TRUE(Eventually([&] { return pieces().size() > 1; }));
  kill(AgentPid(), SIGTERM);
  for (const char* burst : {"second", "third"}) {
    const size_t before = pieces().size();
    workspace_.Write(burst, "");
    ASSERT_TRUE(Eventually([&] { return pieces().size() > before; }));
  }
  ASSERT_TRUE(process->Prints("quiet"));
  workspace_.Write("go", "");
  const Json result = ResultOf(*process);
  EXPECT_EQ(result["violations"]["seen"], 2) << result;
  EXPECT_EQ(result["violations"]["heir"], 1);
  EXPECT_EQ(Picket({"replay", "--json", "long"}).Lines().size(), 3U);
  EXPECT_EQ(Picket({"verify", "long"}).status, 0);
  const std::string copy =
      files_.Write("copy.jsonl",
                   Must(ReadAll(Must(OpenWholeRun(TextOf(result, "trail"))).get(), "it", 1 << 30)));
  EXPECT_EQ(Picket({"verify", copy}).status, 0);
  EXPECT_EQ(Count(copy, "seen"), 2U);
}

class FullDisk : public Evidence {
 protected:
  // Returns the trail of a run that was frozen by the disk, and killed before there was room.
  std::string EndARunOnIt() {
    UseOwnState();
    disk_.emplace(state_);
    UseOwnState();
    UseRules(kUnameAndEachOpen);
    const auto process =
        Start("echo up; " + Await("go") + "uname; probe open /etc/hosts 50; sleep 600",
              {"--name", "full"});
    EXPECT_TRUE(process->Prints("up"));
    disk_->Fill();
    workspace_.Write("go", "");
    EXPECT_TRUE(process->Says("cannot be written"));
    EXPECT_EQ(Picket({"ps", "--json"}).Lines().at(0)["state"], "frozen");
    EXPECT_EQ(Picket({"kill", "full"}).status, 0);
    const Json result = ResultOf(*process);
    held_ = NumberOf(result, "unwritten");
    EXPECT_GT(held_, 0);
    return TextOf(result, "trail");
  }

  Json AwaitEnd(const std::string& trail) const {
    EXPECT_TRUE(Eventually([&] { return Picket({"verify", trail}).status == 0; }));
    EXPECT_TRUE(Eventually([this] { return ListFolder(state_ + "/running").empty(); }));
    return Json::parse(LastRecordOf(trail));
  }

  std::optional<SmallDisk> disk_;
  int64_t held_ = 0;
};

TEST_F(FullDisk, ARunThatEndsOnItGetsItsRecordsAndItsEndOnceThereIsRoom) {
  const std::string trail = EndARunOnIt();
  disk_->Free();
  const Json end = AwaitEnd(trail);
  EXPECT_EQ(end["reason"], "operator");
  EXPECT_EQ(end["lost"], 0);
  EXPECT_THAT(Picket({"log", trail}).out, HasSubstr("sandbox frozen"));
}

TEST_F(FullDisk, TheNextAgentEndsItsTrailAndCountsWhatTheLastOneHeld) {
  const std::string trail = EndARunOnIt();
  const pid_t agent = AgentPid();
  kill(agent, SIGKILL);
  ASSERT_TRUE(Eventually([agent] {
    return ReadFile(absl::StrCat("/proc/", agent, "/cmdline")).value_or("").empty();
  }));
  disk_->Free();
  EXPECT_EQ(Run("true").status, 0);
  const Json end = AwaitEnd(trail);
  EXPECT_EQ(end["reason"], "operator");
  EXPECT_EQ(end["lost"], held_);
  EXPECT_EQ(Picket({"verify", "--json", trail}).Lines().at(0)["lost"], held_);
}

using Checkpoints = OnEachTier;
ON_EACH_LINUX_TIER(Checkpoints);

TEST_P(Checkpoints, TheLastRecordsOfAnIdleSandboxAreSigned) {
  // With an agent of its own, no other sandbox's events can bring the checkpoint about.
  UseOwnState();
  const auto process = Start("echo up; exec sleep 600", {"--name", "idle"});
  ASSERT_TRUE(process->Prints("up"));
  EXPECT_TRUE(Eventually([this] {
    const std::vector<Json> records = Picket({"log", "--json", "idle"}).Lines();
    return !records.empty() && records.back()["type"] == "checkpoint" &&
           absl::StrContains(Picket({"log", "idle"}).out, "exec sleep");
  }));
  EXPECT_EQ(Picket({"kill", "idle"}).status, 0);
}

TEST_F(Evidence, EveryReaderSaysWhenAChainIsBroken) {
  const std::string trail = TextOf(Run("uname; exit 3").result, "trail");
  const std::string text = Must(ReadFile(trail));
  for (const char* command : {"log", "why", "learn", "replay", "export", "report"}) {
    EXPECT_THAT(Picket({command, trail}).err, Not(HasSubstr("warning"))) << command;
    // No later record's hash covers the last.
    for (const char* field : {"\"cwd\"", "\"reason\""}) {
      std::string edited = text;
      edited.insert(edited.rfind(field), "\"edited\":1,");
      EXPECT_THAT(Picket({command, files_.Write("edited.jsonl", edited)}).err,
                  HasSubstr("broken chain"))
          << command << field;
    }
  }
}

TEST_F(Evidence, WhatARunWasAlertedForIsNotLearnedUnannounced) {
  UseRules(
      "- {id: odd, on: exec, match: {program: uname}, action: alert}\n"
      "- {id: nosy, on: exec, match: {program: id, args: -g}, action: alert}");
  const Outcome learned = Picket({"learn", TextOf(Run("uname; id -u; id -g").result, "trail")});
  EXPECT_THAT(learned.out, HasSubstr("# Left out: exec uname (alerted in the run by odd)"));
  EXPECT_THAT(learned.err, HasSubstr("still allows: exec id -g (alerted in the run by nosy)"));
  UsePolicy(learned.out);
  EXPECT_EQ(Run("uname; true").out, "");
}

}  // namespace
}  // namespace picket
