#include "audit/trail/verify.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include <functional>
#include <string>
#include <vector>

#include "audit/trail/trail_writer.h"
#include "tests/support/scratch.h"

namespace picket {
namespace {

using Lines = std::vector<std::string>;

// A start, four events, a checkpoint, two more events, a checkpoint and the end.
class Verify : public ::testing::Test {
 protected:
  void SetUp() override {
    const auto writer =
        Must(TrailWriter::Create(state_.PathOf("t.jsonl"), "box", absl::UnixEpoch(), 0, key_));
    writer->Add({}, StartRecord());
    for (int i = 1; i <= 6; ++i) {
      i == 2 ? writer->Add(absl::Seconds(i), GapRecord{.lost = 7})
             : writer->Add(absl::Seconds(i), ExecRecord());
      if (i == 4) writer->Checkpoint();
    }
    ASSERT_TRUE(writer->End(absl::Seconds(9), RunResult::Exited(3)).ok());
    lines_ = absl::StrSplit(state_.Read("t.jsonl"), '\n', absl::SkipEmpty());
    ASSERT_EQ(lines_.size(), 10U);
  }

  Verification Checked(const std::string& text) const {
    return Must(VerifyTrail(state_.Write("changed.jsonl", text),
                            Must(TrustedKeys::Read({}, StateFolder(state_.path())))));
  }

  // The state and the record at fault, after `change`.
  std::string After(const std::function<void(Lines&)>& change) const {
    Lines lines = lines_;
    change(lines);
    const Verification found = Checked(absl::StrJoin(lines, "\n") + "\n");
    return absl::StrCat(StateName(found.state), " ", found.seq.value_or(-1));
  }

  static void Edit(std::string& line) { line.insert(line.find("\"prev\""), "\"edited\":1,"); }

  Scratch state_;
  NodeKey key_ = Must(NodeKey::Load(StateFolder(state_.path())));
  Lines lines_;
};

TEST_F(Verify, AFinishedTrailIsWholeAndItsGapsAreCounted) {
  for (const char* ending : {"\n", "\r\n"}) {
    const Verification found = Checked(absl::StrJoin(lines_, ending));
    EXPECT_EQ(found.state, TrailState::kWhole);
    EXPECT_EQ(found.signed_records, 10);
    EXPECT_EQ(found.gaps, 1);
    EXPECT_EQ(found.lost, 7);
  }
}

TEST_F(Verify, NamesTheRecordWhereverItIs) {
  for (int at = 0; at < 10; ++at) {
    const auto named = [at](const char* state) { return absl::StrCat(state, " ", at); };
    EXPECT_EQ(After([at](Lines& lines) { Edit(lines[at]); }), named("edited"));
    EXPECT_EQ(After([at](Lines& lines) { lines.insert(lines.begin() + at, lines[at]); }),
              named("inserted"));
    if (at == 9) continue;
    EXPECT_EQ(After([at](Lines& lines) { lines.erase(lines.begin() + at); }), named("removed"));
    EXPECT_THAT(After([at](Lines& lines) { std::swap(lines[at], lines[at + 1]); }),
                ::testing::AnyOf(named("reordered"), absl::StrCat("reordered ", at + 1)));
  }
}

TEST_F(Verify, AChainThatWasMendedAfterAnEditFailsAtTheNextSignature) {
  EXPECT_EQ(After([](Lines& lines) {
              Edit(lines[6]);
              for (size_t i = 7; i < lines.size(); ++i)
                lines[i].replace(lines[i].find("\"prev\":\"") + 8, 64, Sha256(lines[i - 1]));
            }),
            "rewritten 8");
}

TEST_F(Verify, TellsACutTrailAndHowMuchOfItIsSigned) {
  lines_.resize(8);
  const Verification cut = Checked(absl::StrJoin(lines_, "\n") + "\n{\"v\":1,\"se");
  EXPECT_EQ(cut.state, TrailState::kCut);
  EXPECT_EQ(cut.signed_records, 5);
  EXPECT_THAT(cut.detail, ::testing::HasSubstr("in the middle of line 9"));
}

TEST_F(Verify, PointsOutARunThatExitedThoughItsCommandWasNeverSeen) {
  int runs = 0;
  const auto state_of = [&](const auto& record, const RunResult& end) {
    const std::string path = state_.PathOf(absl::StrCat("run", ++runs, ".jsonl"));
    const auto writer = Must(TrailWriter::Create(path, "box", absl::UnixEpoch(), 0, key_));
    writer->Add({}, StartRecord{.tier = "process"});
    writer->Add({}, record);
    EXPECT_TRUE(writer->End({}, end).ok());
    return Checked(state_.Read(absl::StrCat("run", runs, ".jsonl"))).state;
  };
  EXPECT_EQ(state_of(ForkRecord(), RunResult::Exited(0)), TrailState::kUnseen);
  EXPECT_EQ(state_of(ExecRecord(), RunResult::Exited(0)), TrailState::kWhole);
  EXPECT_EQ(state_of(ForkRecord(), {.status = 127, .error = "not found"}), TrailState::kWhole);
  EXPECT_EQ(state_of(ForkRecord(), {.status = 125, .reason = EndReason::kSupervisor}),
            TrailState::kWhole);
}

TEST_F(Verify, AnotherNodesKeyProvesNothing) {
  const Scratch other;
  Must(NodeKey::Load(StateFolder(other.path())));
  EXPECT_NE(Must(VerifyTrail(state_.PathOf("t.jsonl"),
                             Must(TrustedKeys::Read({}, StateFolder(other.path())))))
                .state,
            TrailState::kWhole);
}

}  // namespace
}  // namespace picket
