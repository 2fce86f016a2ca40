#include <filesystem>

#include "base/child.h"
#include "base/files.h"
#include "tests/e2e/networked.h"

namespace picket {
namespace {

class Images : public NetworkedOnEachTier {
 protected:
  void SetUp() override {
    NetworkedOnEachTier::SetUp();
    for (const char* program : {"busybox", "skopeo"})
      SKIP_UNLESS(FindSystemProgram(program), absl::StrCat("needs ", program));
    UseOwnState();
    layout_ = files_.PathOf("layout");
  }

  void Do(const Words& command) const {
    const Outcome done = Execute(command);
    EXPECT_EQ(done.status, 0) << done.err;
  }

  void MakeLayout(Words outside = {}) const {
    outside.insert(outside.begin(), {"python3", "-B", TESTS_FOLDER "/mocks/image.py", layout_});
    Do(outside);
  }

  Outcome ExpectWorks(const std::string& image) const {
    Outcome run = Run("ls /data /cleared; cat /data/kept; echo $FROM; touch /data/x; ls /usr/bin",
                      {"--image", image});
    EXPECT_EQ(run.out, "/cleared:\nupper\n\n/data:\nkept\nnew\nimage\n") << image << run.err;
    EXPECT_THAT(run.err, HasSubstr("/data/x: "));
    return run;
  }

  std::string layout_;
};
ON_EACH_LINUX_TIER(Images);

TEST_P(Images, EveryFormIsUnpackedOnce) {
  MakeLayout();
  const Outcome first = ExpectWorks(layout_);
  EXPECT_THAT(first.err, HasSubstr("unpacking"));
  EXPECT_EQ(first.trail.at(0)["image"]["digest"],
            Json::parse(files_.Read("layout/index.json"))["manifests"][0]["digest"]);
  for (const char* form : {"oci-archive", "docker-archive"}) {
    const std::string archive = files_.PathOf(absl::StrCat(form, ".tar"));
    Do({"skopeo", "copy", "-q", "oci:" + layout_, absl::StrCat(form, ":", archive)});
    ExpectWorks(archive);
    EXPECT_THAT(ExpectWorks(archive).err, Not(HasSubstr("unpacking")));
  }
  EXPECT_THAT(ExpectWorks(layout_ + ":one").err, Not(HasSubstr("unpacking")));
}

TEST_P(Images, ARegistrysImageIsPulledOnce) {
  // As newer builders do.
  MakeLayout();
  Do({"sh", "-ec",
      "mv $0 $0.gzip; skopeo copy -q --dest-compress-format zstd oci:$0.gzip oci:$0:one; grep -rq "
      "tar+zstd $0/blobs",
      layout_});
  files_.Write("home/.config/containers/registries.conf",
               "[[registry]]\nlocation = '127.0.0.1:5000'\ninsecure = true\n");
  const Process registry({"python3", "-B", TESTS_FOLDER "/mocks/registry.py"}, layout_,
                         Environment());
  ASSERT_TRUE(registry.Prints("ready"));
  EXPECT_THAT(ExpectWorks("127.0.0.1:5000/tool:1").err, HasSubstr("pulling"));
  EXPECT_THAT(ExpectWorks("127.0.0.1:5000/tool:1").err, Not(HasSubstr("pulling")));
  EXPECT_EQ(Run("true", {"--image", "127.0.0.1:5000/tool:2"}).status, 125);
}

TEST_P(Images, ARootFolderIsLeftAsItIsAndRulesApplyInIt) {
  files_.Write("root/bin/sh", Must(ReadFile("/bin/busybox", 1 << 24)), 0755);
  files_.Write("root/secret", "");
  UseRules("- {id: secret, on: file, match: {path: /secret, access: read}, action: kill}");
  const Outcome run =
      Run("echo made >file; : </secret; sleep 100", {"--image", files_.PathOf("root")});
  EXPECT_EQ(run.result["rule"], "secret") << run.err;
  EXPECT_EQ(workspace_.Read("file"), "made\n");
  EXPECT_THAT(ListFolder(files_.PathOf("root")), ::testing::UnorderedElementsAre("bin", "secret"));
}

TEST_P(Images, GitsSettingsOpenAndTheirProtectionFollowsNoLinkOfTheImage) {
  SKIP_UNLESS(FindSystemProgram("git"), "needs git");
  files_.Write("root/bin/sh", Must(ReadFile("/bin/busybox", 1 << 24)), 0755);
  const std::string outside = ParentOf(files_.Write("outside/file", ""));
  std::filesystem::create_symlink(outside, files_.PathOf("root/.picket-fences"));
  Host("git init -q");
  const Outcome run =
      Run("read -r line <.git/config; echo $line", {"--image", files_.PathOf("root")});
  EXPECT_EQ(run.out, "[core]\n") << run.err;
  EXPECT_THAT(ListFolder(outside), ElementsAre("file"));
}

TEST_P(Images, TheCacheKeepsOnlyWhatFitsOrIsInUse) {
  UseOwnState("images: {size: 1MiB, age: 1d}");
  const auto cached = [this] { return ListFolder(state_ + "/images"); };
  const auto make = [this](const std::string& name) {
    layout_ = files_.PathOf(name);
    MakeLayout({"/" + name});
    return layout_;
  };
  const auto running = Start("echo up; " + Await("go") + "cat /data/kept", {"--image", make("a")});
  ASSERT_TRUE(running->Prints("up"));
  ExpectWorks(make("b"));
  EXPECT_EQ(cached().size(), 2U);
  ExpectWorks(make("c"));
  EXPECT_EQ(cached().size(), 2U);
  workspace_.Write("go", "");
  EXPECT_EQ(running->Wait().out, "up\nnew\n");

  Do({"sh", "-c", "touch -d '2 days ago' $0/images/*/used", state_});
  EXPECT_THAT(ExpectWorks(layout_).err, Not(HasSubstr("unpacking")));
  EXPECT_EQ(cached().size(), 1U);
}

TEST_P(Images, ALayerWritesNothingOutsideItsRoot) {
  const std::string outside = ParentOf(files_.Write("outside/victim", "whole"));
  MakeLayout({outside});
  ExpectWorks(layout_);
  EXPECT_THAT(ListFolder(outside), ElementsAre("victim"));
  EXPECT_EQ(files_.Read("outside/victim"), "whole");
}

TEST_P(Images, ADamagedImageIsRefusedAndNotKept) {
  MakeLayout();
  Do({"sh", "-c", "cd $0/blobs/sha256 && tar cz -T /dev/null >$(ls -S | head -1)", layout_});
  const Outcome run = Run("touch ran", {"--image", layout_});
  EXPECT_EQ(run.status, 125);
  EXPECT_THAT(run.err, HasSubstr("damaged"));
  EXPECT_THAT(ListFolder(state_ + "/images"), IsEmpty());
}

}  // namespace
}  // namespace picket
