// Git in a workspace that is written to directly.
#include <string>

#include "base/child.h"
#include "base/files.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

class Git : public OnEachTier {
 protected:
  void SetUp() override {
    OnEachTier::SetUp();
    SKIP_UNLESS(FindSystemProgram("git"), "needs git");
    files_.Write("home/.gitconfig",
                 "[user]\nname = A \\\"B\\\" C\nemail = a@example.test\n[alias]\nst = status\n");
    workspace_.Write("sub/file", "one\n");
    workspace_.Write("top", "one\n");
    Host("git init -q -b main; git add .; git commit -qm first");
  }

  Outcome RunIn(const std::string& folder, const std::string& script) const {
    return Finish(*Launch(RunCommand({"sh", "-c", script}), folder));
  }
};
ON_EACH_LINUX_TIER(Git);

TEST_P(Git, NothingPlantedRunsOnTheHostYetPushingSetsTheUpstream) {
  Host("git init -q --bare $0/remote; git remote add origin $0/remote");
  const Outcome run = Run(absl::StrCat("evil='touch ", files_.PathOf("ran"), R"('
echo two >>top; git commit -qam second; git push -qu origin main
hook() { printf '#!/bin/sh\n%s\n' "$evil" >"$1" && chmod +x "$1"; }
git init -q nested; git -C nested commit -q --allow-empty -m inner; git add nested 2>/dev/null
hook nested/.git/hooks/pre-commit; git -C nested config core.fsmonitor "$evil"
git config core.fsmonitor "$evil"; git config filter.x.clean "$evil"; echo '* filter=x' >.gitattributes
hook .git/hooks/pre-commit; mv .git/hooks .git/old; rm -f .git/config; cp -rL .git copy; mv .git moved
echo ../copy >.git/commondir)"),
                          {"--mount", files_.PathOf("remote") + ":rw"});
  EXPECT_THAT(run.err, HasSubstr(".git/config (core.fsmonitor, filter.x.clean)"));
  EXPECT_EQ(Host("echo three >>top; git status >/dev/null; git commit -qam third; git -C nested "
                 "commit -q --allow-empty -m more; git log -1 --format='%s by %an' @{upstream}"),
            "second by A \"B\" C\n")
      << run.err;
  EXPECT_FALSE(files_.Has("ran"));
  EXPECT_TRUE(workspace_.Has("nested/.git/hooks/pre-commit.held"));
}
RUN_TEST_IN(Git, NothingPlantedRunsOnTheHostYetPushingSetsTheUpstream, kGuest612LsmSlow,
            kMicrovmTier);

TEST_P(Git, ItCommitsFromASubfolderAndFromALinkedWorkTree) {
  const Outcome below =
      RunIn(workspace_.PathOf("sub"),
            "echo two >>file; echo no >../top; git commit -qam below; git status --short");
  EXPECT_EQ(below.out, "") << below.err;
  EXPECT_EQ(Host("git show --format=%s --name-only"), "below\n\nsub/file\n") << below.err;
  Host("git worktree add -q $0/linked");
  const Outcome linked = RunIn(files_.PathOf("linked"),
                               "echo two >>top; git commit -qam linked; echo 'gitdir: /tmp' >.git; "
                               "touch $(git rev-parse --git-path hooks)/pre-push");
  EXPECT_EQ(Host("git -C $0/linked log -1 --format=%s"), "linked\n") << linked.err;
  EXPECT_FALSE(workspace_.Has(".git/hooks/pre-push"));
}

TEST_P(Git, APolicyInTheWorkspaceIsNeitherFoundNorChanged) {
  workspace_.Write("picket.yaml", "not: a policy");
  workspace_.Write("conf/base.yaml", "version: 1\n");
  workspace_.Write("conf/team.yaml", "extends: base.yaml\n");
  Host("ln -s team.yaml conf/link.yaml");
  EXPECT_EQ(Run("echo >>conf/base.yaml; rm -f conf/team.yaml conf/link.yaml; mv conf moved; touch "
                "conf/other",
                {"--policy", "conf/link.yaml"})
                .status,
            0);
  EXPECT_EQ(workspace_.Read("conf/link.yaml") + workspace_.Read("conf/base.yaml"),
            "extends: base.yaml\nversion: 1\n");
}

class GitOnOneTier : public Git {};
INSTANTIATE_TEST_SUITE_P(, GitOnOneTier, ::testing::Values("container"));

TEST_P(GitOnOneTier, AForgedGitFileMountsNothing) {
  files_.Write("forged/.git", "gitdir: " + workspace_.PathOf(".git"));
  EXPECT_NE(RunIn(files_.PathOf("forged"), "ls " + workspace_.PathOf(".git")).status, 0);
}

TEST_P(GitOnOneTier, RootCommitsToo) {
  CallAsRoot();
  const Outcome run = Run("echo two >>top; git commit -qam second; touch .git/hooks/pre-push");
  EXPECT_EQ(Host("git log -1 --format=%s; find . ! -user root"), "second\n") << run.err;
  EXPECT_FALSE(workspace_.Has(".git/hooks/pre-push"));
}

TEST_P(GitOnOneTier, ThePolicyCanLiftTheProtection) {
  UsePolicy("sandbox: {protect_git: false}");
  Run("touch .git/hooks/pre-push");
  EXPECT_TRUE(workspace_.Has(".git/hooks/pre-push"));
}

TEST_P(GitOnOneTier, TheSshAgentSignsWhenLentAndDoesNothingElse) {
  SKIP_UNLESS(FindSystemProgram("ssh-agent"), "needs ssh-agent");
  const Process agent({"setpriv", absl::StrCat("--reuid=", caller_), "--pdeathsig=keep",
                       "ssh-agent", "-D", "-a", files_.PathOf("agent")},
                      "/", {});
  ASSERT_TRUE(Eventually([this] { return files_.Has("agent"); }));
  variables_.push_back("SSH_AUTH_SOCK=" + files_.PathOf("agent"));
  Host("ssh-keygen -q -t ed25519 -N '' -f $0/key; ssh-add -q $0/key; cp $0/key.pub .");
  EXPECT_NE(Run("ssh-add -T key.pub").status, 0);
  const Outcome run = Run("ssh-add -D; ssh-add -T key.pub", {"--ssh-agent"});
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(Host("ssh-add -l"), HasSubstr("ED25519"));
}

TEST_P(Git, ARepositoryInAWritableMountIsProtectedToo) {
  Host("git init -q $0/other; git init -q --bare $0/bare; mkdir $0/many; git init -q $0/many/one");
  for (const char* mode : {"direct", "read-only"}) {
    Words flags = {"--workspace-mode", mode};
    for (const char* name : {"other", "bare", "many"})
      flags.insert(flags.end(), {"--mount", files_.PathOf(name) + ":rw"});
    Run(absl::StrCat("cd ", files_.path(), R"(
for g in other/.git bare many/one/.git; do echo x >$g/hooks/pre-commit; done
cd other; git commit -q --allow-empty -m one; git config core.fsmonitor evil)"),
        flags);
    for (const char* folder : {"other/.git", "bare", "many/one/.git"})
      EXPECT_FALSE(files_.Has(absl::StrCat(folder, "/hooks/pre-commit"))) << mode << folder;
    EXPECT_THAT(files_.Read("other/.git/config"), Not(HasSubstr("evil"))) << mode;
  }
  EXPECT_EQ(Host("git -C $0/other rev-list --count HEAD"), "2\n");
}

}  // namespace
}  // namespace picket
