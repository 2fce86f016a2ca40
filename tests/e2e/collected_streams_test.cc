// Many nodes' records in one file, and their keys.
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "audit/trail/state_folder.h"
#include "base/files.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

class CollectedStreams : public EndToEnd {
 protected:
  void SetUp() override {
    EndToEnd::SetUp();
    UseOwnState();
    UseRules("- {id: who, on: exec, match: {program: id}}");
  }

  // Three pieces of two runs with one name, under two keys.
  Words RunAcrossARotation() {
    Run("true", {"--name", "twin"});
    files_.Write("keys/first.pub", Picket({"key"}).out);
    const auto process = Start("id; " + Await("go") + "id", {"--name", "twin"});
    EXPECT_TRUE(process->Prints("uid="));
    const Outcome rotated = Execute({PICKET_PROGRAM, "key", "--rotate"});
    EXPECT_EQ(rotated.status, 0) << rotated.err;
    files_.Write("keys/second.pub", rotated.out);
    workspace_.Write("go", "");
    EXPECT_EQ(process->Wait().status, 0);
    std::string all;
    for (const std::string& trail : StateFolder(state_).ReadableTrails())
      all += Must(ReadFile(trail));
    return absl::StrSplit(all, '\n', absl::SkipEmpty());
  }

  std::string Save(const Words& lines) const {
    return files_.Write("stream.jsonl", absl::StrJoin(lines, "\n"));
  }

  Words StatesOf(Words arguments) const {
    arguments.insert(arguments.begin(), {"verify", "--json"});
    Words states;
    for (const Json& row : Picket(arguments).Lines()) states.push_back(TextOf(row, "state"));
    return states;
  }
};

TEST_F(CollectedStreams, ARunningTrailGoesOnUnderTheNewKeyAndEveryKeyGivenCounts) {
  RunAcrossARotation();
  const std::string trails = state_ + "/trails";
  const std::string first = files_.PathOf("keys/first.pub");
  const std::string second = files_.PathOf("keys/second.pub");
  EXPECT_FALSE(files_.Has("state/node.key.old"));
  EXPECT_THAT(StatesOf({trails, "--key", first}), ElementsAre("whole", "whole", "other-key"));
  EXPECT_THAT(StatesOf({trails, "--key", second}), ElementsAre("other-key", "other-key", "whole"));
  for (Words keys : {Words{},
                     {"--key", first, "--key", second},
                     {"--key", files_.PathOf("keys")},
                     {"--key", files_.Write("all.pem", Picket({"key", "--all"}).out)}}) {
    keys.push_back(trails);
    EXPECT_THAT(StatesOf(keys), ElementsAre("whole", "whole", "whole"));
  }
  files_.Write("keys/notes.txt", "no key");
  EXPECT_THAT(Picket({"verify", trails, "--key", files_.PathOf("keys")}).err,
              HasSubstr("notes.txt is not an Ed25519 public key"));
}

TEST_F(CollectedStreams, DisorderAndRepeatsAreNoTamperingButAnEditOrALossIs) {
  Words lines = RunAcrossARotation();
  std::ranges::shuffle(lines, std::mt19937(lines.size()));
  const auto is_alert = [](const std::string& line) {
    return absl::StrContains(line, R"("verdict":"alert")");
  };
  Words noisy = lines;
  noisy.insert(noisy.end(), {lines[0], "picket: a line of the agent's log",
                             "2030-01-01T00:00:00Z stdout F " + lines[1]});
  const Outcome verified = Picket({"verify", Save(noisy)});
  EXPECT_EQ(verified.status, 0) << verified.out;
  EXPECT_THAT(verified.out, ::testing::StartsWith(files_.PathOf("stream.jsonl#")));
  EXPECT_THAT(verified.err, HasSubstr("passed over 1 line without a record"));
  EXPECT_EQ(Picket({"log", "--json", Save(noisy)}).Lines().size(), lines.size());
  EXPECT_THAT(
      Picket({"replay", Save(noisy)}).out,
      HasSubstr(" in 3 trails: 0 newly blocked, 0 newly allowed, 0 still blocked, 2 alerted\n"));

  Words edited = lines;
  std::string& alert = *std::ranges::find_if(edited, is_alert);
  alert.replace(alert.find("\"alert\""), 7, "\"allow\"");
  EXPECT_THAT(StatesOf({Save(edited)}),
              ::testing::UnorderedElementsAre("whole", "whole", "edited"));
  // An edited copy beside the original is no repeat.
  noisy.push_back(alert);
  EXPECT_EQ(Picket({"verify", Save(noisy)}).status, 1);
  edited.erase(edited.begin() + (&alert - edited.data()));
  EXPECT_THAT(StatesOf({Save(edited)}),
              ::testing::UnorderedElementsAre("whole", "whole", "removed"));

  std::erase_if(lines, std::not_fn(is_alert));
  EXPECT_THAT(StatesOf({Save(lines)}), ElementsAre("partial"));
  EXPECT_EQ(Picket({"log", "--json", Save(lines)}).Lines().size(), 2U);
}

TEST_F(CollectedStreams, AStoredTrailCannotBeEditedIntoAStream) {
  Run("id");
  const std::string trail = StateFolder(state_).ReadableTrails().at(0);
  Words lines = absl::StrSplit(Must(ReadFile(trail)), '\n', absl::SkipEmpty());
  lines.insert(lines.begin() + 1, "picket: a line of the agent's log");
  ASSERT_EQ(Picket({"verify", Save(lines)}).status, 0);
  EXPECT_EQ(
      Picket({"verify", files_.Write(NameOf(trail), absl::StrJoin(lines, "\n") + "\n")}).status, 1);
}

}  // namespace
}  // namespace picket
