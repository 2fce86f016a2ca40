// The user's own git settings, in a sandbox.
#include <string>

#include "base/child.h"
#include "base/files.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

class UserGit : public EndToEnd {
 protected:
  void SetUp() override {
    EndToEnd::SetUp();
    SKIP_UNLESS(FindSystemProgram("git"), "needs git");
    variables_ = {"GIT_CONFIG_SYSTEM=" + files_.Write("system", "")};
    Configure("");
    Host("git init -q -b main");
  }

  void Configure(const std::string& text) const {
    files_.Write("home/.gitconfig", "[user]\nname = A\nemail = a@example.test\n" + text);
  }
};

class UserGitOnEachTier : public UserGit, public ::testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    UserGit::SetUp();
    UseTier(GetParam());
  }
};
ON_EACH_LINUX_TIER(UserGitOnEachTier);

TEST_P(UserGitOnEachTier, TheSameCommandsGiveTheSameCommit) {
  files_.Write("system", "[filter \"upper\"]\nclean = tr a-z A-Z\n");
  files_.Write("home/.config/git/ignore", ".env.local\n");
  files_.Write("home/.config/git/config", "[core]\nautocrlf = input\n");
  files_.Write("home/dotfiles/attributes", "*.up filter=upper\n");
  files_.Write("home/dotfiles/sign", "#!/bin/sh\necho Hooked: yes >>$1\n", 0755);
  files_.Write("home/main", "[user]\nname = \"On \\\"main\\\" \xc3\xa9\"\n");
  Configure(
      "[core]\nattributesFile = ~/.attributes\nhooksPath = ~/hooks\n[include]\npath = "
      "dotfiles/more\n[includeIf \"onbranch:main\"]\npath = main\n");
  Host(
      "cd; ln -s dotfiles/attributes .attributes; mkdir hooks; ln -s ../dotfiles/sign "
      "hooks/commit-msg");
  Host("git config i18n.commitEncoding local");
  variables_.insert(variables_.end(),
                    {"GIT_AUTHOR_DATE=2020-01-01T00:00Z", "GIT_COMMITTER_DATE=2020-01-02T00:00Z",
                     "GIT_COMMITTER_EMAIL=c@example.test", "GIT_CONFIG_COUNT=1",
                     "GIT_CONFIG_KEY_0=i18n.commitEncoding", "GIT_CONFIG_VALUE_0=UTF-8"});
  files_.Write("home/dotfiles/more",
               "\xef\xbb\xbf[alias]\r\nsave = \"commit -qm 'a #1'\" # why\r\n");
  workspace_.Write(".env.local", "x");
  workspace_.Write("text.up", "lower\r\n");
  const std::string job = "git add -A; git save; git cat-file -p HEAD; git show HEAD:text.up";
  const std::string outside = Host(job + "; git update-ref -d HEAD; rm .git/index");
  EXPECT_THAT(outside, ::testing::EndsWith("a #1\nHooked: yes\nLOWER\n"));
  const Outcome run = Run(job);
  EXPECT_EQ(run.out, outside);
  EXPECT_THAT(run.err, Not(HasSubstr("git in the sandbox lacks")));
}
RUN_TEST_IN(UserGitOnEachTier, TheSameCommandsGiveTheSameCommit, kMicrovmSlow);

TEST_F(UserGit, AnLfsFileIsCommittedAsAPointer) {
  SKIP_UNLESS(FindSystemProgram("git-lfs"), "needs git-lfs");
  Host("git lfs install; git lfs track '*.bin'");
  const Outcome run = Run("seq 9999 >a.bin; git add -A; git commit -qm one");
  EXPECT_THAT(Host("git cat-file -p HEAD:a.bin"), ::testing::StartsWith("version https://git-lfs"));
  EXPECT_EQ(run.err, "");
}

TEST_F(UserGit, AFilterThatTheSandboxLacksCommitsNothingRaw) {
  const std::string program = files_.Write("home/scrub", "#!/bin/sh\necho clean\n", 0755);
  workspace_.Write(".gitattributes", "secret filter=scrub\n");
  workspace_.Write("secret", "raw");
  for (const char* required : {"true", "false"}) {
    Configure(absl::StrCat("[filter \"scrub\"]\nclean = ", program, "\nrequired = ", required));
    EXPECT_NE(Run("git add secret").status, 0) << required;
    EXPECT_EQ(Host("git ls-files"), "");
  }
  EXPECT_EQ(Run("git add secret; git show :secret", {"--mount", program}).out, "clean\n");
}

TEST_F(UserGit, ConditionsAreJudgedForEachRepository) {
  files_.Write("home/work", "[user]\nemail = work@example.test\n[github]\ntoken = hunter2\n");
  files_.Write("home/forge", "[user]\nemail = forge@example.test\n");
  files_.Write("home/broken", "[");
  Configure(
      "[includeIf \"gitdir:~/job/\"]\npath = work\n"
      "[includeIf \"hasconfig:remote.*.url:https://forge.test/**\"]\npath = ~/forge\n"
      "[includeIf \"onbranch:bad\"]\npath = broken\n");
  const Outcome run = Run(
      "git config user.email; git init -q ~/job/a; cd ~/job/a; git config user.email; git config "
      "github.token; git remote add o https://forge.test/a; git config user.email; git checkout "
      "-qb "
      "bad; git config user.email || echo fails");
  EXPECT_EQ(run.out, "a@example.test\nwork@example.test\nforge@example.test\nfails\n") << run.err;
}

TEST_F(UserGit, CredentialsAndWhatCannotWorkStayOutAndAreNamed) {
  files_.Write("home/bundle.pem", "-----BEGIN PRIVATE KEY-----\nhunter2\n");
  Configure(R"([credential]
helper = store --file hunter2
[http "https://forge.test"]
extraHeader = X-Key: hunter2
sslCAInfo = ~/bundle.pem
[url "https://me:hunter2@forge.test/"]
insteadOf = https://forge.test/
[url "git@ssh.test:"]
insteadOf = https://ssh.test/
[url "https://short.test/"]
insteadOf = short:
[core]
pager = no-such-pager
[commit]
gpgSign
)");
  const Outcome run = Run(
      "grep -rs hunter2 ~ /etc/gitconfig /etc/picket-git; git commit -q --allow-empty -m one; git "
      "ls-remote --get-url https://ssh.test/a; git ls-remote --get-url short:a");
  EXPECT_EQ(run.out, "https://ssh.test/a\nhttps://short.test/a\n");
  EXPECT_THAT(run.err, ::testing::MatchesRegex(
                           "picket: git in the sandbox lacks [^\n]*: commit.gpgsign, core.pager, "
                           "credential.helper, http.extraheader, http.sslcainfo, url.insteadof; it "
                           "signed nothing[^\n]*\n"));
  EXPECT_EQ(Host("git log --format=%s"), "one\n");
  EXPECT_EQ(Run("true").err, "");
}

TEST_F(UserGit, TheLentAgentSignsCommits) {
  SKIP_UNLESS(FindSystemProgram("ssh-agent"), "needs ssh-agent");
  const Process agent({"setpriv", absl::StrCat("--reuid=", caller_), "--pdeathsig=keep",
                       "ssh-agent", "-D", "-a", files_.PathOf("agent")},
                      "/", {});
  ASSERT_TRUE(Eventually([this] { return files_.Has("agent"); }));
  variables_.push_back("SSH_AUTH_SOCK=" + files_.PathOf("agent"));
  Host(
      "cd; mkdir .ssh; ssh-keygen -q -t ed25519 -N '' -f .ssh/id_a; ssh-add -q .ssh/id_a; echo "
      "a@example.test $(cat .ssh/id_a.pub) >signers");
  Configure(
      "signingKey = ~/.ssh/id_a\n[commit]\ngpgSign = true\n[gpg]\nformat = ssh\n[gpg "
      "\"ssh\"]\nallowedSignersFile = ~/signers\n");
  const Outcome run =
      Run("git commit -q --allow-empty -m one; git log --format=%G?; grep -rs PRIVATE ~ "
          "/etc/picket-git",
          {"--ssh-agent"});
  EXPECT_EQ(run.out, "G\n");
  EXPECT_EQ(run.err, "");
  EXPECT_EQ(Host("git log --format=%G?"), "G\n");
}

TEST_F(UserGit, AWorkloadsOwnSettingsNeverReachTheHost) {
  UseOwnState();
  const std::string change = "git config --global user.name B; git config commit.gpgSign false; ";
  EXPECT_EQ(Run("git config --global user.name; " + change + "git config user.name").out, "A\nB\n");
  const Words keep = {"--name", "kept", "--keep"};
  Run(change, keep);
  Configure("email = new@example.test\n");
  EXPECT_EQ(Run("git config user.name; git config user.email", keep).out, "B\nnew@example.test\n");
  EXPECT_EQ(Host("git config user.name; ! git config commit.gpgSign"), "A\n");
}

TEST_F(UserGit, OnlyWhatTheCallerCanReadIsCopied) {
  const Scratch roots;
  Configure("[commit]\ntemplate = " + roots.Write("private", "hunter2", 0600));
  const Outcome run = Run("git version >/dev/null; grep -rs hunter2 /etc/picket-git");
  EXPECT_EQ(run.out, "");
  EXPECT_THAT(run.err, HasSubstr("commit.template"));
}

TEST_F(UserGit, SettingsThatAWorkloadCouldEditNameNoNewFile) {
  files_.Write("home/private", "[a]\nb = hunter2\n");
  files_.Write("home/ignore", "listed\n");
  workspace_.Write("gitconfig", "[core]\nexcludesFile = ~/ignore\n");
  Host("ln -sf $PWD/gitconfig ~/.gitconfig");
  UsePolicy("sandbox: {protect_git: false}");
  Run("git config -f gitconfig commit.template '~/private'; git config -f gitconfig include.path "
      "'~/private'");
  const Outcome run = Run("git check-ignore listed; grep -rs hunter2 ~ /etc/picket-git");
  EXPECT_EQ(run.out, "listed\n");
  EXPECT_THAT(run.err, HasSubstr("commit.template, include.path"));
}

TEST_F(UserGit, SettingsThatGitCannotReadStopItInsideToo) {
  Configure("[broken");
  const Outcome run = Run("git status");
  EXPECT_NE(run.status, 0);
  EXPECT_THAT(run.err, HasSubstr(" in file " + files_.PathOf("home/.gitconfig")));
}

}  // namespace
}  // namespace picket
