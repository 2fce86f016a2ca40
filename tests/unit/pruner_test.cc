// Retention, on trails that the real writer made.

#include "audit/trail/pruner.h"

#include <absl/time/clock.h>
#include <acl/libacl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>

#include "audit/trail/absent_pieces.h"
#include "audit/trail/compression.h"
#include "audit/trail/pieces.h"
#include "audit/trail/trail_writer.h"
#include "base/files.h"
#include "tests/support/scratch.h"

namespace picket {
namespace {

using ::testing::HasSubstr;

class Pruning : public ::testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directory(state_.trails()); }

  // A run with a piece for each letter: `v` has a violation, and `q` has none. Each record comes to
  // some 40 bytes when compressed. Returns the pieces.
  std::vector<std::string> AddRun(const std::string& sandbox, const std::string& letters,
                                  int records, uid_t served_user = 0) {
    const absl::Time start = absl::Now() - absl::Hours(1) + absl::Seconds(++runs_);
    std::vector<std::string> pieces = {state_.NewTrailPath(sandbox, start)};
    for (const char letter : letters) {
      const auto trail = Must(TrailWriter::Create(pieces.back(), sandbox, start, 0, key_));
      if (served_user != 0)
        trail->Add({}, StartRecord{.caller = CallerFields{served_user}, .service = true});
      for (int i = 0; i < records; ++i) trail->AddRendered(FileRecord::kType, {}, Fields());
      pieces.push_back(PathOfPiece(pieces[0], std::ssize(pieces)));
      RunResult end{.violations = letter == 'v' ? Json{{"rule", 1}} : Json::object()};
      if (pieces.size() <= letters.size()) end.next = NameOf(pieces.back());
      EXPECT_TRUE(trail->End({}, end).ok());
      const std::array times = {absl::ToTimespec(start), absl::ToTimespec(start)};
      utimensat(AT_FDCWD, trail->path().c_str(), times.data(), 0);
    }
    pieces.pop_back();
    return pieces;
  }

  Pruned Prune(const std::vector<RunningTrail>& running = {}) {
    Pruned pruned = Pruner(state_, {.size = kSize}, key_).Prune(running, absl::Now());
    EXPECT_TRUE(pruned.status.ok()) << pruned.status;
    return pruned;
  }

  AbsentPieces AbsentBeside(const std::string& piece) const {
    const TrustedKeys keys = Must(TrustedKeys::Read({}, state_));
    return FindAbsentPieces(state_, piece, Must(VerifyTrail(piece, keys)), &keys);
  }

  static constexpr int64_t kSize = 128 << 10;
  Scratch folder_;
  StateFolder state_{folder_.path()};
  NodeKey key_ = Must(NodeKey::Load(state_));
  int runs_ = 0;
};

TEST_F(Pruning, AUsersFloodPushesOutOnlyTheirOwnRuns) {
  const std::string of_root = AddRun("root", "q", 400)[0];
  const std::string of_neighbour = AddRun("neighbour", "q", 400, 1001)[0];
  const std::string first = AddRun("flood", "v", 150, 1002)[0];
  for (int i = 0; i < 40; ++i) AddRun("flood", "v", 150, 1002);
  Prune();
  EXPECT_TRUE(FindStored(of_root));
  EXPECT_TRUE(FindStored(of_neighbour));
  EXPECT_FALSE(FindStored(first));
}

TEST_F(Pruning, CompressesBeforeItDeletesAndKeepsWhoMayRead) {
  const std::string old = AddRun("old", "q", 1000)[0];
  const std::string newest = AddRun("new", "q", 10)[0];
  const std::string text = Must(ReadFile(old));
  acl_t list = acl_from_text("u::rw-,u:1234:r--,g::r--,m::r--,o::---");
  ASSERT_EQ(acl_set_file(old.c_str(), ACL_TYPE_ACCESS, list), 0);
  EXPECT_THAT(Prune().deletions, ::testing::IsEmpty());
  EXPECT_THAT(TrailsIn(state_.trails()), ::testing::ElementsAre(old + ".zst", newest));
  acl_t copied = acl_get_file((old + ".zst").c_str(), ACL_TYPE_ACCESS);
  EXPECT_EQ(acl_cmp(list, copied), 0);
  acl_free(list);
  acl_free(copied);
  EXPECT_EQ(Must(ReadAll(Must(OpenWholeRun(old)).get(), "it", 1 << 20)), text);
  EXPECT_THAT(text, ::testing::EndsWith(Must(ReadLastLine(old)).text + "\n"));
  EXPECT_EQ(Must(state_.FindTrails("old")), Must(state_.FindTrails(old)));
}

TEST_F(Pruning, TrailsWithViolationsGoLastAndEachDeletionIsExplained) {
  const std::string violating = AddRun("violating", "v", 150)[0];
  const std::string hash = Sha256(LastRecordOf(AddRun("quiet", "q", 150)[0]));
  for (int i = 0; i < 30; ++i) AddRun("other", "q", 150);
  Prune();
  EXPECT_TRUE(FindStored(violating));
  EXPECT_THAT(std::string(state_.FindTrails("quiet").status().message()),
              ::testing::AllOf(HasSubstr("deleted by retention"), HasSubstr(hash)));
}

TEST_F(Pruning, AFloodThatHasEndedPaysForItsOwnRoomAndKeepsItsFirstViolation) {
  const std::string small = AddRun("small", "q", 10)[0];
  const auto quiet = AddRun("quiet-flood", "qvqqqqqq", 800);
  const auto loud = AddRun("loud-flood", "vvvvvvvv", 800);
  Prune();
  EXPECT_TRUE(std::filesystem::exists(small));
  for (const std::string& kept : {quiet[1], quiet[7], loud[0], loud[7]})
    EXPECT_TRUE(FindStored(kept)) << kept;
  for (const std::string& gone : {quiet[0], quiet[2], loud[6]})
    EXPECT_FALSE(FindStored(gone)) << gone;
}

TEST_F(Pruning, ARunningSandboxDisplacesNothingAndLosesOnlyItsOwnQuietPieces) {
  const std::string other = AddRun("other", "q", 400)[0];
  const auto flood = AddRun("flood", "vqqqqqqq", 800);
  EXPECT_GT(Prune({{flood[7]}}).stored.at(RunOf(flood[7])), kSize);
  EXPECT_EQ(PiecesOf(flood[0]).size(), 8U);
  EXPECT_EQ(Prune({{flood[7], 0}}).deletions.size(), 6U);
  EXPECT_THAT(TrailsIn(state_.trails()),
              ::testing::ElementsAre(other, flood[0] + ".zst", flood[7]));
}

TEST_F(Pruning, APieceThatSomeoneRemovedIsToldFromOneThatRetentionDeleted) {
  const auto run = AddRun("run", "vqvv", 5);
  Prune({{run[3], 0}});
  EXPECT_EQ(AbsentBeside(run[2]).deleted.size(), 1U);
  EXPECT_THAT(AbsentBeside(run[2]).missing, ::testing::IsEmpty());
  std::filesystem::remove(run[3]);
  EXPECT_THAT(AbsentBeside(run[2]).missing, ::testing::ElementsAre(NameOf(run[3])));
  std::string log = folder_.Read("deletions.log");
  folder_.Write("deletions.log", log.replace(log.find("budget"), 6, "limits"));
  EXPECT_THAT(AbsentBeside(run[2]).missing, ::testing::Contains(NameOf(run[1])));
}

TEST_F(Pruning, NothingIsDeletedWhereThatCannotBeRecorded) {
  const auto run = AddRun("run", "qq", 5);
  std::filesystem::create_directory(folder_.PathOf("deletions.log"));
  EXPECT_FALSE(Pruner(state_, {.age = absl::Minutes(1)}, key_).Prune({}, absl::Now()).status.ok());
  EXPECT_EQ(TrailsIn(state_.trails()), run);
}

}  // namespace
}  // namespace picket
