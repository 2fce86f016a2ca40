// The host's git runs nothing that a direct run wrote, and the workload's git works as usual.
#include <fcntl.h>
#include <sys/file.h>

#include <filesystem>
#include <ostream>
#include <string>

#include "tests/e2e/groups.h"
#include "tests/e2e/repository_fixture.h"

namespace picket {
namespace {

using ::testing::AllOf;

class GitHooks : public InRepository {
 protected:
  void SetUp() override {
    InRepository::SetUp();
    flags_ = {"--name", name_};
  }

  // Defines `plant FILE`, which writes a hook, and $evil, its command.
  std::string WithPlant(const std::string& script) const {
    return absl::StrCat(
        "evil='touch ", files_.PathOf("ran"),
        R"('; plant() { mkdir -p $(dirname $1); printf '#!/bin/sh\n%s\n' "$evil" >$1; chmod +x $1; }; )",
        script);
  }
  static std::string Commit(const std::string& folder = ".") {
    return absl::StrCat("git -C ", folder, " status; git -C ", folder,
                        " commit -q --allow-empty -m more");
  }
  bool Ran() const { return std::filesystem::remove(files_.PathOf("ran")); }
};

struct Way {
  const char* name;
  const char* before;
  const char* workload;
  const char* repository = ".";
  bool is_mounted = true;  // and so is closed during the run too
};

void PrintTo(const Way& way, std::ostream* out) { *out << way.name; }

class WaysToTheHost : public GitHooks, public ::testing::WithParamInterface<Way> {};

// That the hook runs once it is applied shows that the way was a real one.
TEST_P(WaysToTheHost, AreClosedUntilTheUserApplies) {
  const Way& way = GetParam();
  Host(WithPlant(way.before));
  const Outcome run = RunBeside(WithPlant(way.workload),
                                way.is_mounted ? Commit(way.repository) : "true", "true", {});
  Host(Commit(way.repository));
  EXPECT_FALSE(Ran()) << run.err;
  EXPECT_THAT(run.err, HasSubstr("held back"));
  EXPECT_THAT(Picket({"diff", name_}).out, HasSubstr("FLAGGED"));
  Succeeds({"apply", name_});
  Host(Commit(way.repository));
  EXPECT_FALSE(Ran());
  Succeeds({"apply", "--flagged", name_});
  Host(Commit(way.repository));
  EXPECT_TRUE(Ran());
}

INSTANTIATE_TEST_SUITE_P(
    , WaysToTheHost,
    ::testing::Values(
        Way{"plain", "true", "plant .git/hooks/pre-commit"},
        Way{"no_hooks_folder", "rm -r .git/hooks", "plant .git/hooks/pre-commit"},
        Way{"setting", "true", "git config core.fsmonitor \"$evil\""},
        Way{"absent_hooks_path", "git config core.hooksPath a/b", "plant a/b/pre-commit"},
        Way{"global_hooks_path", "git config --global core.hooksPath own", "plant own/pre-commit"},
        Way{"conditional_global",
            "git config --global includeIf.gitdir:/.path $0/more; git config -f $0/more "
            "core.hooksPath own",
            "plant own/pre-commit"},
        Way{"absent_include", "git config include.path ../local",
            "plant x/pre-commit; printf '[core]\\nhooksPath=x\\n' >local"},
        Way{"dangling_link", "ln -s ../../pc .git/hooks/pre-commit", "plant pc"},
        Way{"linked_folder", "rm -r .git/hooks; mkdir own; ln -s ../own .git/hooks",
            "plant own/pre-commit"},
        Way{"husky",
            "mkdir -p .husky/_; git config core.hooksPath .husky/_; echo 'sh .husky/pre-commit || "
            "true' >.husky/_/pre-commit; chmod +x .husky/_/*",
            "plant .husky/pre-commit"},
        Way{"named_program", "echo true >sub/watch; git config core.fsmonitor 'sh sub/watch'",
            "plant sub/watch"},
        Way{"nested", "git init -q n; git -C n config core.hooksPath own", "plant n/own/pre-commit",
            "n"},
        Way{"moved_in_through_a_link", "git init -q n",
            "ln -s n/.git/hooks h; plant pc; mv pc h/pre-commit", "n"},
        Way{"submodule",
            "git init -q $0/m; git -C $0/m commit -q --allow-empty -m one; git -c "
            "protocol.file.allow=always submodule -q add $0/m m",
            "plant .git/modules/m/hooks/pre-commit", "m"},
        Way{"hooks_path_at_the_top", "git config core.hooksPath $PWD", "plant pre-commit", ".",
            false},
        Way{"new_repository", "true", "git init -q n; plant n/.git/hooks/pre-commit", "n", false},
        Way{"new_repositorys_setting", "true",
            "git init -q n; git -C n config core.fsmonitor \"$evil\"", "n", false},
        Way{"new_work_tree", "git config core.hooksPath own",
            "git worktree add -q w; plant w/own/pre-commit", "w", false},
        Way{"older_folder_moved_in",
            "echo build >.gitignore; git init -q build/n; plant old/pre-commit",
            "rm -r build/n/.git/hooks; mv old build/n/.git/hooks", "build/n", false},
        Way{"moved_repository", "echo build >.gitignore; git init -q build/n",
            "plant build/n/.git/hooks/pre-commit; mv build moved", "moved/n", false}),
    [](const auto& way) { return std::string(way.param.name); });

class GitHooksOnEachTier : public GitHooks, public ::testing::WithParamInterface<const char*> {};
ON_EACH_LINUX_TIER(GitHooksOnEachTier);

TEST_P(GitHooksOnEachTier, TheWorkloadHasItsOwnHooksAndOrdinaryWorkSucceeds) {
  UseTier(GetParam());
  if (IsSkipped()) return;
  Host(
      "mkdir .githooks; echo 'echo old' >.githooks/pre-commit; chmod +x .githooks/*; git add .; "
      "git commit -qm hooks; "
      "git switch -qc new; echo 'echo new' >.githooks/pre-commit; git commit -qam new; git switch "
      "-q main; "
      "git config core.hooksPath .githooks; git worktree add -q inside; git worktree add -q "
      "$0/outside; "
      "git config include.path ../absent");
  const Outcome run =
      Run("set -e; git worktree remove inside; git worktree prune; git switch -q new; "
          "git commit -q --allow-empty -m x 2>&1; git config --unset core.hooksPath; "
          "echo 'echo installed' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit; "
          "git commit -q --allow-empty -m y 2>&1");
  EXPECT_EQ(run.out, "new\ninstalled\n") << run.err;
  EXPECT_EQ(Host("git status --short; git hook run pre-commit 2>&1; git -C $0/outside status "
                 "--short; git worktree list | wc -l"),
            " M .githooks/pre-commit\nold\n2\n");
  Host("git config user.signingkey mine");
  Succeeds({"apply", "--flagged", name_});
  EXPECT_EQ(Host("git status --short; git hook run pre-commit 2>&1; git config user.signingkey"),
            "installed\nmine\n");
}
RUN_TEST_IN(GitHooksOnEachTier, TheWorkloadHasItsOwnHooksAndOrdinaryWorkSucceeds, kMicrovmSlow);

TEST_F(GitHooks, TheUsersOwnSettingsAndHooksStay) {
  const std::string settings =
      "git -C $r config filter.crypt.clean 'tr a-z n-za-m'; plant $r/.git/hooks/post-merge";
  Host(WithPlant("echo build >.gitignore; for r in app build/app; do git clone -q . $r; " +
                 settings + "; done"));
  const Outcome run =
      RunBeside("for r in app build/app; do git -C $r checkout -qb topic --track main; done",
                WithPlant("r=.; " + settings), "true", {});
  EXPECT_THAT(run.err, Not(HasSubstr("held")));
  EXPECT_EQ(Host("for r in app build/app; do git -C $r config branch.topic.merge; done"),
            "refs/heads/main\nrefs/heads/main\n");
  EXPECT_THAT(
      RunBeside("echo x >>top", WithPlant("r=late; git clone -q . $r; " + settings), "true", {})
          .err,
      Not(HasSubstr("held")));
  Host(
      "for r in . app build/app late; do git -C $r config filter.crypt.clean; test -x "
      "$r/.git/hooks/post-merge; done");
}

TEST_F(GitHooks, TheUsersChangesDuringTheRunReachTheWorkload) {
  Host("mkdir own; git config core.hooksPath own; git init -q nested");
  const Outcome run =
      RunBeside("true", "rm -rf nested; rmdir own; git config a.b c",
                "until git config a.b; do sleep 0.1; done; echo x >own/pre-commit", {});
  EXPECT_EQ(run.out, "waiting\nc\n") << run.err;
  EXPECT_FALSE(workspace_.Has("own"));
}

TEST_F(GitHooks, APlaceholderLastsAsLongAsAnyRunAndIsNoConflict) {
  Host("git config include.path ../local");
  flags_.clear();
  const auto other = Start("echo up; " + Await("stop"));
  ASSERT_TRUE(other->Prints("up"));
  Run("echo '[a]' >local", {"--name", name_});
  EXPECT_EQ(Host("wc -c <local; touch stop"), "0\n");
  other->Wait();
  EXPECT_FALSE(workspace_.Has("local"));
  Succeeds({"apply", name_, "local"});
  EXPECT_EQ(workspace_.Read("local"), "[a]\n");
}

TEST_F(GitHooks, ANewCommonFolderIsSetAsideWhileTheWorkloadRuns) {
  const Outcome run =
      Run("cp -rL .git copy; echo ../copy >.git/commondir; while [ -e .git/commondir ]; do sleep "
          "0.1; done");
  EXPECT_THAT(run.err, HasSubstr("commondir.held"));
  EXPECT_EQ(Host("git rev-parse --git-common-dir"), ".git\n");
}

TEST_F(GitHooks, AFolderFromWhichAHookIsSetAsideKeepsItsMode) {
  Run(WithPlant("git init -q n; plant n/.git/hooks/pre-commit; chmod 555 n/.git/hooks"));
  EXPECT_EQ(Host("cd n/.git/hooks; ls pre-commit*d; stat -c %a ."), "pre-commit.held\n555\n");
}

TEST_F(GitHooks, AHeldHookIsKeptOnceAnotherCommandHasFinished) {
  Run(WithPlant("plant .git/hooks/pre-push"));
  Fd lock = Must(Open(absl::StrCat(state_, "/kept/", kCallerId, "/", name_), O_RDONLY));
  ASSERT_EQ(flock(lock.get(), LOCK_EX), 0);
  const auto run = Start(WithPlant("plant .git/hooks/pre-commit"));
  ASSERT_TRUE(run->Says("waiting to keep held changes"));
  lock = Fd();
  EXPECT_EQ(Finish(*run).status, 0);
  Succeeds({"apply", "--flagged", name_});
  EXPECT_TRUE(workspace_.Has(".git/hooks/pre-commit"));
}

TEST_F(GitHooks, TheCheckFollowsAWorkspaceThatTheUserRenames) {
  Host("mkdir work");
  RunBeside(WithPlant("git init -q n; plant n/.git/hooks/pre-commit"), "mv work moved", "true",
            {"--workspace", "work"});
  Host(Commit("moved/n"));
  EXPECT_FALSE(Ran());
  Succeeds({"apply", "--flagged", name_});
  EXPECT_TRUE(workspace_.Has("moved/n/.git/hooks/pre-commit"));
}

TEST_F(GitHooks, AFolderThatNestsTooDeepHidesNoOther) {
  const Outcome run = Run(
      WithPlant("mkdir -p $(yes d/ | head -300 | tr -d '\\n'); for r in a z; do git init -q $r; "
                "plant $r/.git/hooks/pre-commit; done"));
  EXPECT_THAT(run.err, HasSubstr("nest more than 256 deep"));
  Host(Commit("a") + "; " + Commit("z"));
  EXPECT_FALSE(Ran());
}

TEST_F(GitHooks, WhatAMountPreventsIsExplainedAndABuildFolderCanGo) {
  Host("echo build >.gitignore; git init -q build/deps/one; git init -q nested");
  const Outcome run = Run("rm -rf build nested");
  EXPECT_FALSE(workspace_.Has("build"));
  EXPECT_THAT(run.err,
              AllOf(HasSubstr("could not remove or replace"), HasSubstr("nested/.git/hooks")));
}

}  // namespace
}  // namespace picket
