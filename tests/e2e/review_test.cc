// Reviewed changes, and what is kept from run to run.
#include <absl/strings/str_split.h>

#include <csignal>
#include <string>
#include <utility>

#include "base/files.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

class Reviewed : public EndToEnd {
 protected:
  void SetUp() override {
    EndToEnd::SetUp();
    // Each test names its sandboxes afresh, in a state folder that they share.
    name_ = NameOf(workspace_.path());
    for (const char* file : {"edited", "gone", "old/deep/file", "remade/file"})
      workspace_.Write(file, "one\ntwo\n");
  }

  Outcome Change(const std::string& script, Words flags = {}) const {
    flags.insert(flags.begin(), {"--workspace-mode", "review", "--name", name_});
    return Run(script, flags);
  }

  // "CHANGE PATH", for those where that field is true, if one is named.
  Words Pending(const char* field = nullptr) const {
    Words pending;
    for (const absl::string_view line :
         absl::StrSplit(Picket({"diff", "--json", name_}).out, '\n', absl::SkipEmpty())) {
      const Json row = Json::parse(line);
      if (field == nullptr || row[field] == true)
        pending.push_back(TextOf(row, "change") + " " + TextOf(row, "path"));
    }
    return pending;
  }

  std::string name_;
};

class ReviewedOnEachTier : public Reviewed, public ::testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    Reviewed::SetUp();
    UseTier(GetParam());
    if (tier_ == "gvisor") CallThroughSudo();
  }
};
ON_EACH_LINUX_TIER(ReviewedOnEachTier);
RUN_SUITE_IN(ReviewedOnEachTier, kMicrovmTier);

TEST_P(ReviewedOnEachTier, NothingChangesUntilItIsApplied) {
  const Outcome run = Change(
      "echo three | tee -a edited; rm -r gone old remade; mkdir remade; echo new >remade/other; "
      "echo kept >~/login",
      {"--keep"});
  EXPECT_THAT(run.err, HasSubstr("picket diff " + name_));
  EXPECT_EQ(workspace_.Read("edited") + workspace_.Read("gone"), "one\ntwo\none\ntwo\n");
  EXPECT_THAT(Pending(), ElementsAre("modified edited", "deleted gone", "deleted old/deep/file",
                                     "deleted old/deep", "deleted old", "deleted remade/file",
                                     "added remade/other"));
  EXPECT_THAT(Picket({"diff", name_}).out,
              ::testing::AllOf(HasSubstr("# modified edited, by /usr/bin/tee"),
                               HasSubstr("+++ b/edited\n@@ -1,2 +1,3 @@\n one\n two\n+three\n")));
  EXPECT_EQ(Picket({"apply", name_}).status, 0);
  EXPECT_EQ(workspace_.Read("edited") + workspace_.Read("remade/other"), "one\ntwo\nthree\nnew\n");
  EXPECT_THAT(ListFolder(workspace_.path()), ElementsAre("edited", "remade"));
  EXPECT_THAT(ListFolder(workspace_.PathOf("remade")), ElementsAre("other"));
  EXPECT_THAT(Pending(), IsEmpty());
  EXPECT_EQ(Change("cat ~/login", {"--keep"}).out, "kept\n");
}

TEST_F(Reviewed, RulesHoldInTheView) {
  UseRules(
      "- {id: secret, on: file, match: {path: '${workspace}/old/*/file', access: read}, action: "
      "kill}");
  const Outcome run = Change("cat old/deep/file");
  EXPECT_EQ(run.out, "");
  EXPECT_EQ(run.result["rule"], "secret");
}
RUN_TEST_IN(Reviewed, RulesHoldInTheView, kGuest612Lsm);

TEST_F(Reviewed, WhatWouldRunOnTheHostIsHeldBackUnlessNamed) {
  workspace_.Write("package.json", R"({"scripts": {"test": "true"}})");
  workspace_.Write("lib/package.json", R"({"version": "1"})");
  ASSERT_EQ(AsCaller({"sh", "-c",
                      "git init -q; git config core.hooksPath tools/hooks; mkdir -p tools/hooks"})
                .status,
            0);
  const std::string canary = files_.PathOf("ran");
  Change(
      R"(git add edited; git -c user.name=a -c user.email=a@b commit -qm one; git config core.fsmonitor "touch )" +
      canary + R"("
mkdir -p .github/workflows .vscode .claude; touch .git/hooks/pre-push .github/workflows/a.yml .vscode/tasks.json .claude/settings.json tools/hooks/pre-commit run
chmod +x run; ln -s /etc/passwd out; ln -s edited in; sed -i s/true/evil/ package.json; sed -i s/1/2/ lib/package.json)");
  const Words flagged = {"added .claude/settings.json", "modified .git/config",
                         "added .git/hooks/pre-push",   "added .github/workflows/a.yml",
                         "added .vscode/tasks.json",    "added out",
                         "modified package.json",       "added run",
                         "added tools/hooks/pre-commit"};
  EXPECT_EQ(Pending("flagged"), flagged);
  EXPECT_THAT(Picket({"apply", name_}).err, HasSubstr("held back .git/hooks/pre-push"));
  EXPECT_EQ(Pending(), flagged);
  EXPECT_EQ(AsCaller({"sh", "-c", "git status >/dev/null; git log --format=%s"}).out, "one\n");
  Picket({"apply", name_, ".vscode", "run"});
  EXPECT_TRUE(workspace_.Has("run"));
  EXPECT_FALSE(workspace_.Has(".vscode/tasks.json"));
  EXPECT_EQ(Picket({"discard", name_}).status, 0);
  EXPECT_THAT(Pending(), IsEmpty());
  EXPECT_FALSE(files_.Has("ran"));
}

TEST_F(Reviewed, WhatChangedOnTheHostMeanwhileIsNotOverwritten) {
  Change("echo mine >edited; echo mine >gone; echo mine >both; echo mine >only; rm -r old");
  const std::string first = std::exchange(name_, name_ + "-2");
  Change("echo theirs >edited; rm gone; echo theirs >both; echo theirs >old/new");
  ASSERT_EQ(Picket({"apply", std::exchange(name_, first)}).status, 0);
  const Words conflicts = {"modified both", "modified edited", "added gone", "deleted old/new"};
  EXPECT_EQ(Pending("conflict"), conflicts);
  // Another run of the same sandbox settles nothing.
  Change("echo again >edited", {"--keep"});
  EXPECT_EQ(Picket({"apply", name_}).status, 1);
  EXPECT_EQ(workspace_.Read("edited") + workspace_.Read("old/new") + workspace_.Read("only"),
            "theirs\ntheirs\nmine\n");
  EXPECT_EQ(Pending("conflict"), conflicts);
  EXPECT_EQ(Picket({"apply", "--force", name_, "edited"}).status, 0);
  EXPECT_EQ(workspace_.Read("edited"), "again\n");
}

TEST_F(Reviewed, NoLinkIsFollowedOutOfTheWorkspace) {
  const std::string outside = ParentOf(files_.Write("outside/file", "whole"));
  Change("echo mine >remade/file; echo mine >edited");
  ASSERT_EQ(
      AsCaller({"sh", "-c", "rm -r remade edited; ln -s $0 remade; ln -s $0/file edited", outside})
          .status,
      0);
  EXPECT_EQ(Picket({"apply", name_}).status, 1);
  EXPECT_THAT(Picket({"diff", name_}).out, Not(HasSubstr("whole")));
  Picket({"apply", "--force", name_, "remade/file", "edited"});
  EXPECT_EQ(files_.Read("outside/file"), "whole");
}

TEST_F(Reviewed, AnInterruptedApplyLosesNothing) {
  Change("for i in $(seq 40); do echo $i >new$i; done; echo three >>edited");
  const Outcome cut =
      AsCaller({"strace", "-o", "/dev/null", "-e", "inject=renameat,renameat2:signal=KILL:when=20",
                PICKET_PROGRAM, "apply", name_});
  EXPECT_EQ(cut.status, 137);
  EXPECT_EQ(Pending().size(), 22U);
  EXPECT_EQ(Picket({"apply", name_}).status, 0);
  EXPECT_EQ(ListFolder(workspace_.path()).size(), 44U);
  EXPECT_EQ(workspace_.Read("new40") + workspace_.Read("edited"), "40\none\ntwo\nthree\n");
}

TEST_F(Reviewed, AWorkloadsTextStaysText) {
  Change(
      R"sh(printf 'a\033[2J\tb\n' >"$(printf 'na\033[1m\nme\377')"; mkdir shut; touch shut/in; chmod 0 shut)sh");
  const std::string shown = Picket({"diff", name_}).out;
  EXPECT_THAT(
      shown, ::testing::AllOf(Not(HasSubstr("\033")), HasSubstr("[2J\tb\n"), HasSubstr("shut/in")));
  EXPECT_EQ(Picket({"apply", name_}).status, 0);
  EXPECT_TRUE(workspace_.Has("na\033[1m\nme\377"));
}

TEST_F(Reviewed, AllThatIsKeptGoesWithoutRoot) {
  UseOwnState();
  Change("echo mine >edited; rm gone; mkdir ~/shut; touch ~/shut/in; chmod 500 ~/shut", {"--keep"});
  EXPECT_THAT(Picket({"rm", name_}).err, HasSubstr("pending changes"));
  EXPECT_EQ(Picket({"apply", name_}).status, 0);
  EXPECT_EQ(workspace_.Read("edited"), "mine\n");
  EXPECT_EQ(Picket({"rm", name_}).status, 0);
  const std::string kept = absl::StrCat(state_, "/kept/", caller_);
  EXPECT_THAT(ListFolder(kept), ElementsAre(".undo"));
  EXPECT_THAT(ListFolder(kept + "/.undo/content"), IsEmpty());
}

// Earlier releases left such a folder.
TEST_F(Reviewed, AFolderOfRootsAmongThePendingChangesDoesNotHoldTheName) {
  UseOwnState();
  Change("rm gone");
  const std::string kept = absl::StrCat(state_, "/kept/", caller_);
  ASSERT_EQ(Execute({"sh", "-ec",
                     "cd $0; touch changes/work/work/left; chown -R 0 changes/work/work; cp -a "
                     "changes .removed",
                     kept + "/" + name_})
                .status,
            0);
  const Outcome discarded = Picket({"discard", name_});
  EXPECT_EQ(discarded.status, 0) << discarded.err;
  EXPECT_THAT(Picket({"ps", "--all"}).out, Not(HasSubstr("changes")));
  EXPECT_EQ(Change("cat gone").out, "one\ntwo\n");
  EXPECT_THAT(ListFolder(kept), ElementsAre(".undo"));
}

TEST_F(Reviewed, RootReviewsToo) {
  CallAsRoot();
  Change("echo mine >edited; rm gone; echo new >old/new");
  EXPECT_THAT(Pending(), ElementsAre("modified edited", "deleted gone", "added old/new"));
  EXPECT_EQ(Picket({"apply", name_}).status, 0);
  EXPECT_EQ(AsCaller({"sh", "-c", "cat edited old/new gone; find . ! -user root"}).out,
            "mine\nnew\n");
}

TEST_F(Reviewed, WhatIsKeptSurvivesTheDeathOfAllPicketsProcesses) {
  UseOwnState();
  const auto picket = Start("echo token >~/login; echo mine >edited; echo up; sleep 100",
                            {"--workspace-mode", "review", "--name", name_, "--keep"});
  ASSERT_TRUE(picket->Prints("up"));
  EXPECT_THAT(Picket({"apply", name_}).err, HasSubstr("in use"));
  kill(AgentPid(), SIGKILL);
  kill(picket->pid(), SIGKILL);
  picket->Wait();
  EXPECT_THAT(Picket({"ps", "--all"}).out, HasSubstr("changes,home"));
  EXPECT_THAT(Change("true").err, HasSubstr("has pending changes"));
  EXPECT_TRUE(Eventually(
      [this] { return Change("cat ~/login edited", {"--keep"}).out == "token\nmine\n"; }));
  EXPECT_EQ(Run("cat ~/login", {"--name", name_}).out, "");
  EXPECT_EQ(Picket({"rm", "--force", name_}).status, 0);
  EXPECT_EQ(Change("cat ~/login edited", {"--keep"}).out, "one\ntwo\n");
}

TEST_F(Reviewed, AWorkspaceInAKeptHomeCannotBeMoved) {
  variables_ = {"HOME=" + workspace_.path()};
  const Outcome run = Run("cat file; mv ~/old ~/moved; ls ~",
                          {"--workspace", "old/deep", "--name", name_, "--keep"});
  EXPECT_EQ(run.out, "one\ntwo\nold\n") << run.err;
}

TEST_F(Reviewed, AFoldersModeIsAChange) {
  const auto modes = [this] { return AsCaller({"stat", "-c%a", ".", "old", "remade"}).out; };
  AsCaller({"chmod", "755", ".", "old", "remade"});
  EXPECT_EQ(
      Change("chmod 750 .; chmod 700 old; touch remade/new; chmod 555 remade").result["pending"],
      4);
  EXPECT_EQ(modes(), "755\n755\n755\n");
  EXPECT_THAT(Picket({"diff", name_, "old"}).out, HasSubstr("# mode 755 becomes 700\n"));
  EXPECT_EQ(Picket({"apply", name_}).status, 0);
  EXPECT_EQ(modes(), "750\n700\n555\n");
  EXPECT_TRUE(workspace_.Has("remade/new"));
  EXPECT_THAT(Pending(), IsEmpty());
}

TEST_F(Reviewed, AModeThatTheHostGaveAFolderStays) {
  Change("touch old/new");
  AsCaller({"chmod", "711", "old"});
  EXPECT_THAT(Pending(), ElementsAre("added old/new"));
  EXPECT_EQ(Picket({"apply", name_}).status, 0);
  EXPECT_EQ(AsCaller({"stat", "-c%a", "old"}).out, "711\n");
}

}  // namespace
}  // namespace picket
