// Paths that the host reaches through links, and work that lands outside the workspace.
#include "base/child.h"
#include "base/files.h"
#include "base/text.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

class HostLinks : public OnEachTier {
 protected:
  void SetUp() override {
    OnEachTier::SetUp();
    SKIP_UNLESS(FindSystemProgram("git"), "needs git");
    files_.Write("home/.gitconfig", "[user]\nname = A\nemail = a@example.test\n");
  }

  Outcome RunIn(const std::string& folder, const std::string& script) const {
    return AsCaller(
        {"sh", "-c",
         absl::StrCat("cd ", folder, " && ", CommandLine(RunCommand({"sh", "-c", script})))});
  }
};
ON_EACH_LINUX_TIER(HostLinks);

TEST_P(HostLinks, AGitFolderBehindALinkTakesCommits) {
  Host("git init -q; mv .git ~/store.git; ln -s ~/store.git .git");
  const Outcome run = Run("git commit -q --allow-empty -m inside");
  EXPECT_EQ(Host("git log --format=%s"), "inside\n") << run.err;
}

TEST_P(HostLinks, ObjectsThatACloneBorrowsAreThere) {
  Host(
      "git init -q ~/first; git -C ~/first commit -q --allow-empty -m lent; git clone -q -s "
      "~/first .");
  EXPECT_EQ(Run("git log --format=%s").out, "lent\n");
}

TEST_P(HostLinks, TheShellsNameForTheWorkspaceHolds) {
  workspace_.Write("file", "found\n");
  Host("ln -s $PWD ~/project");
  EXPECT_EQ(RunIn("~/project", "pwd; cat ~/project/file").out,
            files_.PathOf("home/project") + "\nfound\n");
}

TEST_P(HostLinks, ALinkThatAWorkloadPlantsShowsTheNextOneNothing) {
  Host("git init -q ~/other; mv ~/other/.git ~/other.git; echo secret >~/other.git/note");
  Run("ln -s ~/other.git .git");
  const Outcome run = Run("cat .git/note");
  EXPECT_EQ(run.out, "");
  EXPECT_THAT(run.err, HasSubstr("the sandbox lacks what these lead to: .git"));
}

TEST_P(HostLinks, WorkBesideTheWorkspaceIsNamedAtTheEnd) {
  Host("git init -q ~/code/app; git -C ~/code/app commit -q --allow-empty -m one");
  const std::string code = files_.PathOf("home/code");
  EXPECT_THAT(
      RunIn(code + "/app", "mkdir ../new ../gone; rmdir ../gone; git worktree add -q ../wt").err,
      HasSubstr(absl::StrCat("not kept: ", code, "/new ", code, "/wt;")));
  EXPECT_EQ(RunIn(code + "/app", "mkdir -p ~/.cache/tool; touch /tmp/scratch").err, "");
}
RUN_TEST_IN(HostLinks, WorkBesideTheWorkspaceIsNamedAtTheEnd, kMicrovmSlow);

}  // namespace
}  // namespace picket
