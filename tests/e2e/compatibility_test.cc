// What the release at commit 553d288 stored still opens. tests/compat/make-image wrote it.

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <sched.h>
#include <sys/mount.h>

#include <filesystem>

#include "base/child.h"
#include "base/files.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

class Released : public EndToEnd {
 protected:
  void SetUp() override {
    EndToEnd::SetUp();
    if (IsSkipped() || HasFailure()) return;
    ASSERT_EQ(unshare(CLONE_NEWNS), 0);
    ASSERT_EQ(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);
    const std::string image = TESTS_FOLDER "/compat/553d288.ext4.xz";
    const Outcome mounted = Execute({"sh", "-ec", R"(xz -dc "$0" >"$1"; mount -o loop "$1" /mnt)",
                                     image, files_.PathOf("image")});
    SKIP_UNLESS(mounted.status == 0, "needs xz and a loop device: " + mounted.err);
    state_ = "/mnt/state";
    CallThroughSudo();
    // The user who made those runs.
    caller_ = 65534;
  }

  void TearDown() override {
    if (state_ != "/mnt/state") return;
    StopAgent(state_);
    umount2("/mnt", MNT_DETACH);
  }

  static Words Trails() {
    Words trails;
    for (const std::string& name : ListFolder("/mnt/state/trails"))
      trails.push_back("/mnt/state/trails/" + name);
    return trails;
  }

  static std::string Read(const std::string& path) { return Must(ReadFile(path)); }
};

TEST_F(Released, TrailsOfEveryTierVerifyAndReplayAsTheyDid) {
  // A pod's trail is root's.
  CallAsRoot();
  std::string replayed;
  std::set<std::string> tiers;
  for (const std::string& trail : Trails()) {
    const Outcome verified = Picket({"verify", "--key", "/mnt/node.pub", trail});
    EXPECT_EQ(verified.status, 0) << verified.out << verified.err;
    EXPECT_EQ(Picket({"log", "--json", trail}).out, Read(trail));
    for (const char* command : {"log", "why", "learn", "export"})
      EXPECT_EQ(Picket({command, trail}).status, 0) << command << " " << trail;
    EXPECT_EQ(Picket({"report", trail, "-o", "/mnt/project/report.html"}).status, 0);
    replayed += Picket({"replay", "--json", trail}).out;
    tiers.insert(Picket({"log", "--json", trail}).Lines().at(0)["tier"]);
  }
  EXPECT_THAT(tiers, ElementsAre("container", "gvisor", "microvm", "pod", "process", "wasm"));
  EXPECT_EQ(replayed, Read("/mnt/replayed.jsonl"));
  EXPECT_THAT(Picket({"replay", "--policy", "/mnt/policies/rules.yaml", "process"}).out,
              HasSubstr("0 newly blocked, 0 newly allowed, 1 still blocked"));
  caller_ = 65534;
  EXPECT_THAT(Picket({"ps", "--all"}).out, ::testing::ContainsRegex("kept .*changes,home"));
  EXPECT_EQ(Execute({PICKET_PROGRAM, "ps", "--all", "--json"}).Lines().size(), Trails().size() + 1);
}

TEST_F(Released, ItsKeySignsNewTrails) {
  EXPECT_EQ(Picket({"key"}).out, Read("/mnt/node.pub"));
  ASSERT_EQ(
      Picket({"run", "--tier", "process", "--workspace", "/mnt/project", "--", "true"}).status, 0);
  EXPECT_EQ(Picket({"verify", "--key", "/mnt/node.pub", "last"}).status, 0);
}

TEST_F(Released, ItsPoliciesPassTheirExamples) {
  const Words names = ListFolder("/mnt/policies");
  EXPECT_GT(names.size(), 15U);
  for (const std::string& name : names) {
    const Outcome checked = Picket({"check", "/mnt/policies/" + name});
    EXPECT_EQ(checked.status, 0) << checked.err;
  }
  EXPECT_EQ(Picket({"check", "/mnt/pod-policies/agents.yaml"}).status, 0);
}

TEST_F(Released, APipelineResumesWithItsOutputs) {
  UseTier("container");
  const size_t trails = Trails().size();
  const Outcome resumed = Picket({"pipeline", "--resume", "--json", "/mnt/pipeline/pipeline.yaml"});
  ASSERT_EQ(resumed.status, 0) << resumed.err;
  EXPECT_EQ(Trails().size(), trails) << "a finished step ran again";
  EXPECT_EQ(Read(TextOf(resumed.Lines().at(1), "folder") + "/data"), "SEALED\n");
}

TEST_F(Released, AKeptHomeOpensAndItsPendingChangesApply) {
  EXPECT_THAT(Picket({"diff", "kept"}).out, HasSubstr("-old\n+new\n"));
  const Outcome again =
      Picket({"run", "--tier", "process", "--name", "kept", "--keep", "--workspace", "/mnt/project",
              "--workspace-mode", "review", "--", "sh", "-c", "cat ~/note edited"});
  EXPECT_EQ(again.out, "remembered\nnew\n") << again.err;
  EXPECT_EQ(Read("/mnt/project/edited"), "old\n");

  const Outcome applied = Picket({"apply", "kept"});
  EXPECT_EQ(applied.status, 0) << applied.err;
  EXPECT_EQ(Read("/mnt/project/edited"), "new\n");
  EXPECT_EQ(Read("/mnt/project/folder/added"), "new\n");
  EXPECT_EQ(Read("/mnt/project/untouched"), "old\n");
  EXPECT_FALSE(std::filesystem::exists("/mnt/project/deleted"));
}

TEST_F(Released, EveryCommandStillHasItsFlags) {
  const Words lines = absl::StrSplit(Read("/mnt/flags"), '\n', absl::SkipEmpty());
  EXPECT_GT(lines.size(), 100U);
  std::map<std::string, std::string> helps;
  for (const std::string& line : lines) {
    const std::pair<std::string, std::string> words = absl::StrSplit(line, ' ');
    if (!helps.contains(words.first)) helps[words.first] = Picket({words.first, "--help"}).out;
    EXPECT_THAT(helps[words.first], ::testing::ContainsRegex(words.second + "[^a-z-]"));
  }
}

}  // namespace
}  // namespace picket
