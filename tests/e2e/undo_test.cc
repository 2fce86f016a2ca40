// Undoing a direct run.
#include <algorithm>
#include <csignal>
#include <string>

#include "absl/strings/match.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/repository_fixture.h"

namespace picket {
namespace {

using ::testing::AllOf;

class Undone : public InRepository {
 protected:
  Words Flags() const { return {"--undo", "--name", name_}; }
  Outcome Change(const std::string& script) const { return Run(script, Flags()); }
  std::string State() const { return Files() + Refs() + Host("git status --short"); }
  std::string Store() const { return absl::StrCat(state_, "/kept/", caller_, "/.undo"); }
  size_t CopiesOf(const std::string& text) const {
    return std::ranges::count(Execute({"grep", "-rl", text, Store()}).out, '\n');
  }
};

class UndoneOnEachTier : public Undone, public ::testing::WithParamInterface<const char*> {};
ON_EACH_LINUX_TIER(UndoneOnEachTier);

TEST_P(UndoneOnEachTier, EverythingComesBackEvenTheRepositoryAndThatCanBeUndone) {
  UseTier(GetParam());
  if (IsSkipped()) return;
  Host(
      "echo .env >.gitignore; echo key >.env; echo staged >>top; git add top; echo more >>top; "
      "mkdir -m 700 empty; "
      "ln -s top link; echo x >run; chmod 750 run; git branch other");
  const std::string before = State();
  EXPECT_THAT(Change("rm -rf .git .env empty link sub; chmod 644 run; echo no >top; ln -s run "
                     "link; echo x >sub; "
                     "mkdir -p new/deep; touch new/deep/file")
                  .err,
              HasSubstr("picket undo " + name_));
  const std::string after = Files();
  EXPECT_THAT(
      Succeeds({"diff", name_}).out,
      AllOf(HasSubstr("-more\n+no\n"), HasSubstr("# deleted .env"), HasSubstr("new mode 100644")));
  Succeeds({"undo", name_});
  EXPECT_EQ(State(), before);
  ExpectSoundRepository();
  EXPECT_THAT(Succeeds({"undo", name_}).err, HasSubstr("undid the undo"));
  EXPECT_EQ(Files(), after);
  Succeeds({"undo", name_});
  EXPECT_EQ(State(), before);
}
RUN_TEST_IN(UndoneOnEachTier, EverythingComesBackEvenTheRepositoryAndThatCanBeUndone, kMicrovmSlow,
            kGuest612LsmSlow);

TEST_F(Undone, WhatTheUserChangedDuringOrAfterTheRunStays) {
  RunBeside("echo theirs | tee top a b; rm sub/file", "echo mine >during",
            "mkdir made; touch made/x", Flags());
  Host("echo mine >a; echo mine >made/after");
  EXPECT_THAT(Succeeds({"diff", name_}).out,
              HasSubstr("outside the sandbox during the run: during\n"));
  Succeeds({"undo", name_, "b"});
  EXPECT_EQ(Host("ls; cat top"), "a\nduring\nmade\nsub\ntop\ntheirs\n");
  EXPECT_THAT(Succeeds({"undo", name_}).err, HasSubstr("changed since: a;"));
  EXPECT_EQ(Host("git status --short -uall; cat a"), "?? a\n?? during\n?? made/after\nmine\n");
  Succeeds({"undo", "--force", name_, "a"});
  EXPECT_FALSE(workspace_.Has("a"));
  Succeeds({"undo", name_, "a"});
  EXPECT_EQ(workspace_.Read("a"), "mine\n");
}
RUN_TEST_IN(Undone, WhatTheUserChangedDuringOrAfterTheRunStays, kGuest612LsmSlow);

TEST_F(Undone, RefsGoBackThroughGitEvenAfterTheWorkloadHasPruned) {
  Host(
      "git switch -qc topic; git commit -q --allow-empty -m topical; git switch -q main; echo s "
      ">>top; git stash -q; "
      "echo staged >new; git add new");
  const std::string before = State();
  Change(
      "git branch -D topic; git stash clear; git commit -qm one; git switch -qc other; git commit "
      "-q --allow-empty -m two; "
      "git reflog expire --expire=now --all; git gc -q --prune=now");
  const std::string after = State();
  EXPECT_THAT(Succeeds({"diff", name_}).out,
              AllOf(HasSubstr("flagged: refs/heads/topic"), HasSubstr(" two\n")));
  Succeeds({"undo", name_});
  EXPECT_EQ(State(), before);
  ExpectSoundRepository();
  Host("git reflog expire --expire=now --all; git gc -q --prune=now");
  Succeeds({"undo", name_});
  EXPECT_EQ(State(), after);
  ExpectSoundRepository();
}

TEST_F(Undone, TheUsersSettingsAndHooksStayAndTheWorkloadsGo) {
  RunBeside("git config user.name B; git config a.theirs x; echo theirs >.git/hooks/pre-push",
            "git config a.mine x; echo mine >.git/hooks/pre-push", "true", Flags());
  EXPECT_EQ(Host("git config user.name"), "B\n");
  Succeeds({"undo", name_});
  EXPECT_EQ(Host("git config user.name; git config --get-regexp '^a[.]'; cat .git/hooks/pre-push"),
            "A\na.mine x\nmine\n");
}

TEST_F(Undone, TheUsersCommitsStay) {
  Change(
      "echo two >>top; git commit -qam theirs; git init -q inner; git -C inner commit -q "
      "--allow-empty -m one");
  Host(
      "echo mine >mine; git add mine; git commit -qm mine; git -C inner commit -q --allow-empty -m "
      "two");
  EXPECT_THAT(Succeeds({"undo", name_}).err,
              AllOf(HasSubstr("refs/heads/main"), HasSubstr("inner/.git")));
  EXPECT_EQ(Host("git log --format=%s; git status --short -uno; git -C inner log --format=%s"),
            "mine\ntheirs\nfirst\n M top\ntwo\none\n");
  RunBeside("git commit -q --allow-empty -m before", "echo x >>mine; git commit -qm during mine",
            "git commit -q --allow-empty -m after", Flags());
  Succeeds({"undo", name_});
  EXPECT_THAT(Host("git log --format=%s"), HasSubstr("during\n"));
  EXPECT_EQ(Host("git status --short -uno"), " M top\n");
  ExpectSoundRepository();
}

TEST_F(Undone, ItSaysWhatItHasNoCopyOf) {
  Host(
      "printf 'build\\nvendor\\n' >.gitignore; mkdir build vendor; touch build/a vendor/kept; git "
      "add -f vendor/kept; truncate -s 101M large");
  Change("rm -r build large vendor");
  EXPECT_THAT(Succeeds({"undo", name_}).err, AllOf(HasSubstr("build/ (ignored, and deleted)"),
                                                   HasSubstr("large (over 100 MiB, and deleted)")));
  EXPECT_EQ(Host("ls . vendor"), ".:\nsub\ntop\nvendor\n\nvendor:\nkept\n");
}

TEST_F(Undone, NeitherModesNorIgnoreRulesNorOddNamesGetInTheWay) {
  Host(
      R"sh(mkdir fixed; echo a >fixed/file; chmod 555 fixed; echo a >"$(printf 'a\033\nb\377')")sh");
  const std::string before = State();
  Change(
      "echo '*' >.gitignore; echo b >fixed/file; rm a?*; echo b >sub/file; chmod 0 sub; echo b "
      ">top; chmod 0 top");
  EXPECT_THAT(Succeeds({"diff", name_}).out, Not(HasSubstr("\033")));
  Succeeds({"undo", name_});
  EXPECT_EQ(State(), before);
}

TEST_F(Undone, CopiesAreStoredOnceOutOfReachAndArePruned) {
  UseOwnState();
  Host("echo needle-one | tee a b");
  EXPECT_EQ(Run("grep -rl needle-one " + state_ + "; rm a",
                {"--undo", "--name", "one", "--mount", files_.path()})
                .out,
            "");
  Run("rm b", {"--undo", "--name", "two"});
  EXPECT_EQ(CopiesOf("needle-one"), 1U);
  Succeeds({"rm", "one"});
  EXPECT_EQ(CopiesOf("needle-one"), 1U);
  ASSERT_EQ(Execute({"sh", "-ec", "cd $0; touch -d -15days runs/*/* pruned", Store()}).status, 0);
  Change("true");
  EXPECT_EQ(CopiesOf("needle-one"), 0U);
  EXPECT_EQ(Picket({"undo", "two"}).status, 2);
}

TEST_F(Undone, ARunThatWasKilledCanBeUndoneButNotWhileItRuns) {
  UseOwnState();
  const std::string before = State();
  const auto run = Start("rm top; echo x >new; echo up; sleep 100", Flags());
  ASSERT_TRUE(run->Prints("up"));
  EXPECT_THAT(Picket({"undo", name_}).err, HasSubstr("still running"));
  EXPECT_TRUE(
      Eventually([this] { return absl::StrContains(Picket({"diff", name_}).out, "# added new"); }));
  kill(run->pid(), SIGKILL);
  run->Wait();
  EXPECT_TRUE(Eventually([this] { return Picket({"undo", name_}).status == 0; }));
  EXPECT_EQ(State(), before);
}

TEST_F(Undone, ThePolicyTurnsItOnAndAnEarlierRunCanBeNamed) {
  UsePolicy("sandbox: {undo: true}");
  Run("echo one >top", {"--name", name_});
  Run("echo two >top", {"--name", name_});
  Succeeds({"undo", name_});
  EXPECT_EQ(workspace_.Read("top"), "one\n");
  Succeeds({"undo", "--earlier", "1", name_});
  EXPECT_EQ(Host("git status --short"), "");
  Run("rm top", {"--name", name_ + "-2", "--no-undo"});
  EXPECT_THAT(Picket({"undo", name_ + "-2"}).err, HasSubstr("nothing to undo"));
}

TEST_F(Undone, RootUndoesTooAndTheFilesStayTheirOwners) {
  const std::string before = State();
  caller_ = 0;
  Change("rm -r sub; git -c safe.directory='*' commit -qam gone");
  Succeeds({"undo", name_});
  caller_ = kCallerId;
  EXPECT_EQ(State() + Host("find . -user root"), before);
}

}  // namespace
}  // namespace picket
