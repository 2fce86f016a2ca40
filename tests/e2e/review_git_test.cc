// Review in a repository: commits, refs, merges and ignored folders.
#include <string>

#include "tests/e2e/groups.h"
#include "tests/e2e/repository_fixture.h"

namespace picket {
namespace {

using ::testing::AllOf;

class ReviewedGit : public InRepository {
 protected:
  Words Flags() const { return {"--workspace-mode", "review", "--name", name_}; }
  Outcome Change(const std::string& script) const {
    Outcome run = Run(script, Flags());
    EXPECT_EQ(run.status, 0) << run.err;
    return run;
  }
  std::string Diff() const { return Succeeds({"diff", name_}).out; }
  std::string Log(const std::string& ref = "HEAD") const {
    return Host("git log --format=%s " + ref);
  }
  std::string Branch() const { return "picket/" + name_; }
};

class ReviewedGitOnEachTier : public ReviewedGit,
                              public ::testing::WithParamInterface<const char*> {};
ON_EACH_LINUX_TIER(ReviewedGitOnEachTier);

TEST_P(ReviewedGitOnEachTier, CommitsFastForwardTheBranchAndWhatIsStagedStays) {
  UseTier(GetParam());
  if (IsSkipped()) return;
  if (tier_ == "gvisor") CallThroughSudo();
  Change(
      "echo two >>top; mkdir new; echo x >new/file; git add .; git commit -qm second; echo loose "
      ">notes");
  Host("git status; echo mine >>sub/file; git add sub/file");
  const std::string files = Files();
  const std::string refs = Refs();
  EXPECT_THAT(Diff(), AllOf(HasSubstr("# modified refs/heads/main"), HasSubstr(" second\n"),
                            Not(HasSubstr("CONFLICT"))));
  Succeeds({"apply", name_});
  EXPECT_EQ(Log() + Log(Branch()), "second\nfirst\nsecond\nfirst\n");
  EXPECT_EQ(Host("git status --short"), "M  sub/file\n?? notes\n");
  ExpectSoundRepository();
  Succeeds({"undo", name_});
  EXPECT_EQ(Files() + Refs(), files + refs);
  EXPECT_EQ(Host("git status --short"), "M  sub/file\n");
}
RUN_TEST_IN(ReviewedGitOnEachTier, CommitsFastForwardTheBranchAndWhatIsStagedStays, kMicrovmSlow);

TEST_F(ReviewedGit, WhereBothSidesCommitEvenForceLeavesTheUsersAndAMergeWorks) {
  for (const bool during : {false, true}) {
    name_ += "x";
    const std::string script = absl::StrCat("echo two >>top; mkdir ", name_, "; touch ", name_,
                                            "/a; git add .; git commit -qm theirs; echo x >>notes");
    const std::string mine = "echo mine >>sub/file; git commit -qm mine sub";
    if (during) {
      RunBeside(script, mine, "true", Flags());
    } else {
      Change(script);
      Host(mine);
    }
    EXPECT_THAT(Succeeds({"apply", "--force", "--flagged", name_}).err,
                HasSubstr("git merge " + Branch()));
    EXPECT_THAT(Log(), ::testing::StartsWith("mine\n"));
    EXPECT_EQ(Host("git status --short; git add notes; git commit -qm notes"),
              during ? " M notes\n" : "?? notes\n");
    Host("git merge -q --no-edit " + Branch());
    EXPECT_TRUE(workspace_.Has(name_ + "/a"));
    EXPECT_THAT(Picket({"diff", name_}).err, HasSubstr("no pending changes"));
    ExpectSoundRepository();
  }
}

TEST_F(ReviewedGit, DeletingOrRewindingARefIsFlaggedAndCanBeUndoneAfterGitHasPruned) {
  Host(
      "git switch -qc topic; echo t >t; git add t; git commit -qm topical; git switch -q main; "
      "echo 2 >>top; "
      "git commit -qam second; git tag v1; echo s >>top; git stash -q");
  const std::string before = Files() + Refs();
  Change(
      "git branch -D topic; git stash drop; git reset -q --hard HEAD~; git tag -f v1; git gc -q");
  EXPECT_THAT(Diff(), AllOf(HasSubstr("flagged: refs/heads/topic"),
                            HasSubstr("flagged: refs/stash"), HasSubstr("flagged: refs/heads/main"),
                            HasSubstr("flagged: refs/tags/v1"), HasSubstr("- ")));
  Succeeds({"apply", name_});
  EXPECT_EQ(Files() + Refs(), before);
  Succeeds({"apply", name_, "refs/heads/topic"});
  EXPECT_THAT(Refs(), Not(HasSubstr("topic")));
  Succeeds({"apply", "--flagged", name_});
  EXPECT_EQ(Log() + Host("git stash list; git status --short"), "first\n");
  Host("git reflog expire --expire=now --all; git gc -q --prune=now");
  Succeeds({"undo", name_});
  EXPECT_EQ(Files() + Refs(), before);
  ExpectSoundRepository();
}

TEST_F(ReviewedGit, NewBranchesTagsAndStashesArriveAndTheWorkTreeStays) {
  Change(
      "echo s >>top; git stash -q; git switch -qc topic; echo t >t; git add t; git commit -qm "
      "topical; git tag -am one v1");
  Succeeds({"apply", name_});
  EXPECT_EQ(Log("topic") + Log("v1") + Log(Branch()),
            "topical\nfirst\ntopical\nfirst\ntopical\nfirst\n");
  EXPECT_EQ(Host("git status --short --branch; git stash pop -q; tail -1 top"), "## main\ns\n");
  Change("git switch -q --detach; git commit -q --allow-empty -m again");
  EXPECT_THAT(Succeeds({"apply", name_}).err, HasSubstr(Branch() + "-1"));
  EXPECT_EQ(Log(Branch()) + Log(Branch() + "-1"), "again\nfirst\ntopical\nfirst\n");
}

TEST_F(ReviewedGit, TheBranchWaitsForAFlaggedFileThatItsCommitsChange) {
  Change("echo all: >Makefile; echo two >>top; git add .; git commit -qm second");
  EXPECT_THAT(Succeeds({"apply", name_}).err, HasSubstr("Makefile, which is still pending"));
  EXPECT_EQ(Log(), "first\n");
  Succeeds({"apply", name_, "Makefile"});
  EXPECT_EQ(Log() + Host("git status --short"), "second\nfirst\n");
  // The next `git stash` would write the file.
  Change("echo evil >.envrc; git add .; git commit -qm third; rm .envrc");
  EXPECT_THAT(Succeeds({"apply", name_}).err, HasSubstr("another .envrc"));
  EXPECT_EQ(Log(), "second\nfirst\n");
}

TEST_F(ReviewedGit, AMalformedCommitOrDamagedRefsReachNothing) {
  Change(
      "printf 'tree %s\\n\\nbad\\n' $(git write-tree) | git hash-object -t commit -w --literally "
      "--stdin >.git/refs/heads/bad; "
      "git commit -q --allow-empty -m good");
  EXPECT_THAT(Picket({"apply", name_}).err, HasSubstr("did not apply refs/heads/bad"));
  EXPECT_EQ(Log(), "good\nfirst\n");
  Succeeds({"discard", name_});
  Change("echo junk >.git/packed-refs; echo x >notes");
  EXPECT_EQ(Picket({"apply", name_}).status, 1);
  EXPECT_TRUE(workspace_.Has("notes"));
  ExpectSoundRepository();
}

TEST_F(ReviewedGit, DeletingTheRepositoryIsOneFlaggedChange) {
  Change("rm -rf .git");
  const std::vector<Json> rows = Picket({"diff", "--json", name_}).Lines();
  ASSERT_EQ(rows.size(), 1U);
  EXPECT_EQ(rows[0]["flagged"], true);
  Succeeds({"apply", name_});
  EXPECT_EQ(Log(), "first\n");
  Succeeds({"apply", name_, ".git"});
  EXPECT_FALSE(workspace_.Has(".git"));
  Succeeds({"undo", name_});
  EXPECT_EQ(Log(), "first\n");
}

TEST_F(ReviewedGit, ItCommitsFromASubfolderAndFromALinkedWorkTree) {
  Host("git worktree add -q $0/linked");
  for (const std::string& folder :
       {workspace_.PathOf("sub"), files_.PathOf("linked/sub"), files_.PathOf("linked")}) {
    const std::string git = "git -C " + folder;
    const std::string before = Host(git + " rev-parse HEAD");
    const Outcome run = Finish(*Launch(
        RunCommand({"sh", "-ec", "echo $$ >>file; git add file; git commit -qm inside"}, Flags()),
        folder));
    EXPECT_EQ(Host(git + " rev-parse HEAD"), before);
    Succeeds({"apply", name_});
    EXPECT_EQ(Host(absl::StrCat(git, " rev-parse HEAD~; ", git, " status --short")), before)
        << run.err;
  }
  ExpectSoundRepository();
}

TEST_F(ReviewedGit, TwoAgentsThatEditOneFileBothLand) {
  const std::string first = name_;
  Change("sed -i 1s/.*/first/ top; chmod +w sub/file");
  name_ += "-2";
  // The host changes while the second one runs.
  RunBeside("sed -i '$s/.*/last/' top", absl::StrCat(PICKET_PROGRAM " apply ", first), "true",
            Flags());
  Host("sed -i 10s/.*/mine/ top");
  EXPECT_THAT(Succeeds({"apply", name_}).err, HasSubstr("merged top"));
  EXPECT_EQ(Host("sed -n '1p;10p;$p' top"), "first\nmine\nlast\n");
}

TEST_F(ReviewedGit, ConflictsGoByContent) {
  Host(
      "mkdir old notes conf conf.new; touch old/a; echo precious >notes/only; echo v1 >conf/app; "
      "echo precious >conf.new/app");
  Change("rm -r old; echo edited >conf/app; echo x >>top; rm sub/file");
  Host(
      "mv notes old; mv conf conf.bak; mv conf.new conf; touch top; cp sub/file copy; mv copy "
      "sub/file");
  EXPECT_EQ(Picket({"apply", name_}).status, 1);
  EXPECT_EQ(Host("cat old/notes/only conf/app; tail -1 top; ls sub"), "precious\nprecious\nx\n");
  Succeeds({"apply", "--force", name_});
  Succeeds({"undo", name_, "old", "conf"});
  EXPECT_EQ(Host("cat old/notes/only conf/app; tail -1 top"), "precious\nprecious\nx\n");
}

TEST_F(ReviewedGit, AnIgnoredFolderIsOneLineAndIsAppliedWholeOrNotAtAll) {
  Host(
      "echo node_modules/ >.gitignore; mkdir -p node_modules/old; echo 1 "
      ">node_modules/old/index.js");
  const std::string before = Files();
  const Outcome run = Change(
      "cd node_modules; echo 2 >old/index.js; mkdir new; seq 50 | split -l 1 - new/; chmod +x "
      "new/aa; "
      "cd ..; echo out >>.gitignore; mkdir -p out/a; touch out/a/b out/c");
  EXPECT_EQ(run.result["pending"], 3);
  EXPECT_THAT(Diff(), AllOf(HasSubstr("# modified node_modules/ (ignored by git, 51 files)"),
                            HasSubstr("# added out/ (ignored by git, 2 files)"),
                            Not(HasSubstr("a/node_modules"))));
  EXPECT_THAT(Picket({"diff", name_, "node_modules/old"}).out, HasSubstr("-1\n+2\n"));
  EXPECT_THAT(Picket({"apply", name_, "node_modules/new"}).err, HasSubstr("whole or not at all"));
  Succeeds({"apply", name_});
  EXPECT_EQ(Host("ls node_modules out/a; cat node_modules/old/*"),
            "node_modules:\nold\n\nout/a:\nb\n1\n");
  Host("echo mine >node_modules/old/index.js");
  EXPECT_EQ(Picket({"apply", "--flagged", name_}).status, 1);
  EXPECT_FALSE(workspace_.Has("node_modules/new"));
  Host("echo 1 >node_modules/old/index.js");
  Succeeds({"apply", name_, "node_modules"});
  EXPECT_EQ(Host("ls node_modules/new | wc -l"), "50\n");
  Succeeds({"undo", name_});
  EXPECT_EQ(Files(), before);
}

TEST_F(ReviewedGit, WhatTheHostRunsThroughALinkOrAnIncludeIsFlagged) {
  Host(
      "git config include.path ../local.conf; mkdir docs cfg; echo a >docs/agent.md; ln -s "
      "../docs/agent.md sub/CLAUDE.md; "
      "ln -s cfg .vscode; git init -q inner; git config --global core.hooksPath tools");
  Change(
      "echo x >>sub/CLAUDE.md; echo x >.vscode/tasks.json; echo '[core]' >local.conf; mkdir "
      "inner/tools; "
      "echo x >inner/tools/helper; git config branch.main.merge refs/heads/main; git init -q "
      "fresh");
  Words flagged;
  for (const Json& row : Picket({"diff", "--json", name_}).Lines()) {
    if (row["flagged"] == true) flagged.push_back(row["path"]);
  }
  EXPECT_THAT(flagged,
              ElementsAre("cfg/tasks.json", "docs/agent.md", "inner/tools/helper", "local.conf"));
}

}  // namespace
}  // namespace picket
