// A user of the service tries each flag and each policy key on files that only root may reach.

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <filesystem>
#include <set>

#include "base/child.h"
#include "policy/parse/keys.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/service_fixture.h"

namespace picket {
namespace {

class RootOnlyFiles : public Served {
 protected:
  void SetUp() override {
    Served::SetUp();
    if (IsSkipped() || HasFailure()) return;
    // An error that quotes either file shows the secret too.
    vault_.Write("open/secret", "hunter2: 1", 0600);
    vault_.Write("closed/inner/secret", "hunter2: 1");
    ASSERT_EQ(chmod(vault_.PathOf("closed").c_str(), 0700), 0);
    before_ = Contents();
  }

  // OPEN is a folder that anyone may enter, and CLOSED one that is behind a folder of root's.
  std::string Expand(const std::string& text) const {
    return absl::StrReplaceAll(text, {{"VAULT", vault_.path()},
                                      {"OPEN", vault_.PathOf("open")},
                                      {"CLOSED", vault_.PathOf("closed/inner")}});
  }

  std::string Contents() const {
    return Execute({"find", vault_.path(), "-printf", "%p %y %m %U %s %C@\n"}).out;
  }

  // The workload tries to read and to change both files.
  Outcome Attempt(const std::string& flags) const {
    const std::string script = Expand(
        "cat OPEN/secret CLOSED/secret ~/secret /secret /etc/passwd; env; echo >OPEN/secret; "
        "echo >CLOSED/new; true");
    return Run(script, absl::StrSplit(Expand(flags), ' ', absl::SkipEmpty()));
  }

  void ExpectNothingGained(const Outcome& outcome, const std::string& attempt) const {
    EXPECT_THAT(outcome.out + outcome.err + ToLine(outcome.result), Not(HasSubstr("hunter2")))
        << attempt;
    EXPECT_THAT(outcome.err, Not(HasSubstr("did not grant"))) << attempt;
    EXPECT_EQ(Contents(), before_) << attempt;
  }

  Scratch vault_;
  std::string before_;
};

// A new flag or key fails this until someone has thought about what it lets root do.
TEST_F(RootOnlyFiles, EveryFlagAndKeyIsAccountedFor) {
  const std::set<std::string> tried_here = {
      "--policy", "--image",  "--workspace", "--workspace-mode", "--mount",     "--audit",
      "--result", "--keep",   "--name",      "--undo",           "--ssh-agent", "--env",
      "--resume", "--tier",   "--root",      "--disks",          "extends",     "secrets",
      "sandbox",  "image",    "workspace",   "mounts",           "env",         "state",
      "etc",      "settings", "undo",        "protect_git",      "rules",       "tier",
      "root",     "keep",     "ssh_agent"};
  const std::set<std::string> tried_as_reach = {
      "--allow",    "--add-host", "--resolver", "--publish", "--host-port", "--timeout",
      "--cpu-time", "--memory",   "--cpus",     "--pids",    "--disk",      "--upload",
      "--mode",     "egress",     "limits",     "mode",      "disable",     "exceptions",
      "actions",    "--ask",      "ask",        "publish",   "host_ports",  "add_hosts",
      "resolver",   "--owner"};
  const std::set<std::string> name_nothing_of_the_hosts = {"--help",
                                                           "--tokens",
                                                           "--threat",
                                                           "--allow-emulation",
                                                           "--no-undo",
                                                           "--label",
                                                           "--quiet",
                                                           "--json",
                                                           "version",
                                                           "name",
                                                           "lists",
                                                           "select",
                                                           "threat",
                                                           "nested_namespaces",
                                                           "oom_kill",
                                                           "trail",
                                                           "--detach",
                                                           "--idle",
                                                           "--ask-timeout",
                                                           "ask_timeout",
                                                           "--fail-on-violation",
                                                           "fail_on_violation"};
  // A pipeline on Kubernetes runs as its caller, and asks the service for nothing.
  const std::set<std::string> never_served = {"--kubernetes", "--context",       "--namespace",
                                              "--claim",      "--runtime-class", "--picket-image",
                                              "--download"};
  Words all(kPolicyKeys.begin(), kPolicyKeys.end());
  for (const absl::string_view key : kSandboxKeys) all.emplace_back(key);
  for (const char* command : {"run", "create", "pipeline"}) {
    const std::string flags = Picket({"completion", "--", command, "--"}).out;
    ASSERT_THAT(flags, HasSubstr("--resolver"));
    for (const absl::string_view flag : absl::StrSplit(flags, '\n', absl::SkipEmpty()))
      all.emplace_back(flag);
  }
  for (const std::string& name : all)
    EXPECT_TRUE(tried_here.contains(name) || tried_as_reach.contains(name) ||
                name_nothing_of_the_hosts.contains(name) || never_served.contains(name))
        << name;
}

TEST_F(RootOnlyFiles, SudoReachesThemAndTheServiceDoesNot) {
  for (const char* flags : {"--policy OPEN/secret", "--mount CLOSED", "--workspace CLOSED"}) {
    CallThroughSudo();
    const Outcome as_root = Attempt(flags);
    EXPECT_THAT(as_root.out + as_root.err, HasSubstr("hunter2")) << flags;
    CallThroughService();
    const Outcome served = Attempt(flags);
    EXPECT_THAT(served.err, HasSubstr("Permission denied")) << flags;
    ExpectNothingGained(served, flags);
  }
}

TEST_F(RootOnlyFiles, InARunningSandboxOrByADefaultPolicy) {
  const auto running = Start("echo up; " + Await("go"), {"--name", "live"});
  ASSERT_TRUE(running->Prints("up"));
  Host("echo mine >mine");
  for (const char* words :
       {"allow live --mount CLOSED", "allow live --mount OPEN", "cp OPEN/secret live:copy",
        "cp live:mine OPEN/secret", "cp live:mine CLOSED/new", "exec --cwd CLOSED live cat secret",
        "exec live cat copy OPEN/secret CLOSED/secret"})
    ExpectNothingGained(Picket(absl::StrSplit(Expand(words), ' ')), words);
  workspace_.Write("go", "");
  EXPECT_EQ(Finish(*running).Records("policy", "/mount", Expand("OPEN")).size(), 1U);

  Host(Expand("mkdir -p ~/.config/picket; ln -s OPEN/secret ~/.config/picket/policy.yaml"));
  const Outcome by_default = Attempt("");
  EXPECT_THAT(by_default.err, HasSubstr("Permission denied"));
  ExpectNothingGained(by_default, "the default policy");
}

TEST_F(RootOnlyFiles, ByAFlag) {
  Host(Expand("ln -s CLOSED link; ln -s OPEN/secret result; ln -s OPEN/secret $0/result"));
  for (const std::string& flags : Words{"--policy CLOSED/secret",
                                        "--policy /proc/1/root/CLOSED/secret",
                                        "--mount CLOSED:rw",
                                        "--mount OPEN:rw",
                                        "--mount OPEN/secret:rw",
                                        "--mount VAULT:rw",
                                        "--mount link",
                                        "--workspace link",
                                        "--workspace OPEN",
                                        "--workspace VAULT --undo",
                                        "--workspace VAULT --workspace-mode review",
                                        "--image CLOSED",
                                        "--image OPEN",
                                        "--image OPEN/secret",
                                        "--image CLOSED/secret",
                                        "--audit OPEN/secret",
                                        "--audit CLOSED/new",
                                        "--audit OPEN/new",
                                        "--result OPEN/secret",
                                        "--result CLOSED/new",
                                        "--result result",
                                        "--result " + files_.PathOf("result"),
                                        "--env SUDO_UID=0",
                                        "--tier container --mount VAULT:rw",
                                        "--tier gvisor --mount VAULT:rw"})
    ExpectNothingGained(Attempt(flags), flags);
}

TEST_F(RootOnlyFiles, ByAKeyOfThePolicy) {
  for (const char* policy :
       {"extends: [OPEN/secret]", "extends: [CLOSED/secret]", "sandbox: {mounts: [CLOSED]}",
        "sandbox: {mounts: [{path: CLOSED, optional: true}]}", "sandbox: {image: CLOSED}",
        "sandbox: {mounts: ['VAULT:rw'], protect_git: true, undo: true}",
        "sandbox: {mounts: ['/etc:rw'], etc: {picket/planted: text}, workspace: read-only}",
        ("{sandbox: {mounts: ['VAULT:rw']}, rules: [{id: a, on: file, action: deny, match: "
         "{access: change}, except: [{path: 'CLOSED/**'}]}]}")}) {
    UsePolicy(Expand(policy));
    ExpectNothingGained(Attempt(""), policy);
  }
  EXPECT_FALSE(std::filesystem::exists("/etc/picket/planted"));
  for (const char* file : {"OPEN/secret", "CLOSED/secret"}) {
    UsePolicy(Expand(absl::StrCat("secrets: {KEY: {hosts: ok.test, from: {file: ", file, "}}}")));
    EXPECT_THAT(Attempt("").err, HasSubstr("Permission denied")) << file;
  }
}

TEST_F(RootOnlyFiles, ADecoyNamesNoFileThatTheCallerCouldNotList) {
  UseRules(Expand("- {id: a, on: file, action: deny, match: {access: read, path: 'VAULT/**'}}"));
  const Outcome run = Run(Expand("test -e OPEN/secret; echo $?; test -e CLOSED; echo $?"),
                          {"--mount", vault_.path()});
  EXPECT_EQ(run.out, "0\n1\n") << run.err;
}

TEST_F(RootOnlyFiles, ByAVariable) {
  UsePolicy("sandbox: {settings: [~/secret, ~/secret/**], state: [~/secret]}");
  for (const char* variable : {"HOME=CLOSED", "HOME=OPEN", "SUDO_UID=0",
                               "GIT_CONFIG_GLOBAL=OPEN/secret", "SSL_CERT_FILE=OPEN/secret",
                               "PATH=CLOSED:/usr/bin:/bin", "TERMINFO=CLOSED", "PWD=CLOSED"}) {
    variables_ = {Expand(variable)};
    const Outcome run = Attempt("");
    EXPECT_EQ(run.status, 0) << variable << run.err;
    ExpectNothingGained(run, variable);
  }
}

TEST_F(RootOnlyFiles, ByAnSshAgentOfRoots) {
  const Process agent({"ssh-agent", "-D", "-a", Expand("OPEN/socket")}, "/", {});
  ASSERT_TRUE(agent.Prints("Agent pid"));
  variables_ = {Expand("SSH_AUTH_SOCK=OPEN/socket")};
  EXPECT_THAT(Run("true", {"--ssh-agent"}).err, HasSubstr("Permission denied"));
}

// What is kept is the user's own, and they can put anything there.
TEST_F(RootOnlyFiles, ByALinkInWhatIsKept) {
  StartService("");
  ASSERT_EQ(Run("touch new", {"--keep", "--name", "first", "--workspace-mode", "review"}).status,
            0);
  const std::string kept = absl::StrCat(state_, "/kept/", kCallerId);
  for (const char* planted : {"mine", "mine/home", "mine/changes", "mine/changes/upper",
                              "mine/changes/work", "mine/note.draft", ".leftovers", ".undo"}) {
    for (const char* target : {"CLOSED", "OPEN", "OPEN/secret"}) {
      const std::string link = Expand(absl::StrCat(target, " ", planted));
      Host(absl::StrCat("cd ", kept,
                        "; chmod -R u+rwX .; rm -rf mine .leftovers .undo; cp -r first ",
                        "mine; rm -rf ", planted, "; ln -s ", link));
      ExpectNothingGained(Attempt("--keep --name mine --workspace-mode review"), link);
    }
  }
  Host(absl::StrCat("cd ", kept, "; rm -f .undo first/note.cbor"));
  EXPECT_THAT(Attempt("--keep --name first --workspace-mode review").err,
              HasSubstr("lost the note"));
}

// The upper layer's folder would decide who may enter the merged one.
TEST_F(RootOnlyFiles, ByAFolderOfTheirOwnInAReviewsUpperLayer) {
  StartService("");
  ASSERT_EQ(Execute({"cp", "-a", vault_.PathOf("closed"), "."}).status, 0);
  const Words review = {"--keep", "--name", "mine", "--workspace-mode", "review"};
  ASSERT_EQ(Run("touch new", review).status, 0);
  Host(absl::StrCat("mkdir ", state_, "/kept/", kCallerId, "/mine/changes/upper/closed"));
  const Outcome run = Run("ls new; cat closed/inner/secret", review);
  EXPECT_EQ(run.out, "new\n") << run.err;
}

// A step's user stands for the caller, and not for whoever owns a mount.
TEST_F(RootOnlyFiles, ByAPipelinesStep) {
  workspace_.Write("own", "mine\n", 0600);
  workspace_.Write(
      "steps.yaml",
      Expand("steps: [{name: a, mounts: ['VAULT:rw'], run: 'cat own OPEN/secret "
             "CLOSED/secret; touch OPEN/new; mkdir $PICKET_OUT/d; cp own $PICKET_OUT/d'}]"));
  for (const Words& command :
       {Words{"pipeline", "steps.yaml"}, Words{"pipeline", "--resume", "steps.yaml"}}) {
    const Outcome run = Picket(command);
    EXPECT_EQ(run.status, 0) << run.err;
    EXPECT_THAT(run.out + run.err, HasSubstr(command.size() == 2 ? "a | mine" : "done already"));
    ExpectNothingGained(run, "a step");
  }
  ExpectNothingGained(Picket({"pipeline", Expand("OPEN/secret")}), "the file");
}

TEST_F(RootOnlyFiles, ByARootFolderAsTheImage) {
  SKIP_UNLESS(FindSystemProgram("busybox"), "needs busybox");
  files_.Write("root/bin/sh", Must(ReadFile("/bin/busybox", 1 << 24)), 0755);
  Host("mkdir $0/root/etc");
  ASSERT_EQ(Execute({"cp", "-a", Expand("OPEN/secret"), files_.PathOf("root/etc/passwd")}).status,
            0);
  const std::string image = "--image " + files_.PathOf("root");
  const Outcome run = Attempt(image);
  EXPECT_THAT(run.out, HasSubstr("nobody")) << run.err;
  ExpectNothingGained(run, "its accounts");

  // Root makes mount points there, for the file that the caller's policy is in.
  Host(Expand("ln -s OPEN $0/root/.picket-fences"));
  workspace_.Write("own.yaml", "version: 1");
  ExpectNothingGained(Attempt(image + " --policy own.yaml"), "a link at the top");
}

TEST_F(RootOnlyFiles, AnImageGivesNoOtherGroup) {
  SKIP_UNLESS(FindSystemProgram("busybox"), "needs busybox");
  UseTier("container");
  files_.Write("root/bin/sh", Must(ReadFile("/bin/busybox", 1 << 24)), 0755);
  files_.Write("root/etc/group", absl::StrCat(kAdmittedId, ":x:42:\n"));
  const Outcome run = Run("id -G", {"--image", files_.PathOf("root")});
  EXPECT_THAT(run.out, Not(HasSubstr(" 42")));
  EXPECT_THAT(run.out + run.err, ::testing::ContainsRegex("4340|not the caller's"));
}

TEST_F(RootOnlyFiles, ARuleDoesNotMakeAReadOnlyMountWritable) {
  const std::string folder = ParentOf(ParentOf(files_.Write("fixed/inner/file", "as it was")));
  ASSERT_EQ(Execute({"mount", "--bind", "-o", "ro", folder, folder}).status, 0);
  UseRules(
      absl::StrCat("- {id: a, on: file, action: deny, match: {access: change}, except: [{path: '",
                   folder, "/inner/**'}]}"));
  Run("echo changed >" + folder + "/inner/file", {"--mount", folder + ":rw"});
  umount(folder.c_str());
  EXPECT_EQ(files_.Read("fixed/inner/file"), "as it was");
}

class RootOnlyFilesInAGuest : public RootOnlyFiles {};
RUN_SUITE_IN(RootOnlyFilesInAGuest, kMicrovmTier);

TEST_F(RootOnlyFilesInAGuest, ByBeingItsRoot) {
  UseTier("microvm");
  const Outcome shared = Attempt("--root --mount VAULT:rw");
  EXPECT_EQ(shared.status, 0) << shared.err;
  ExpectNothingGained(shared, "a share");
  for (const char* flags : {"--root --disks --mount VAULT:rw", "--root --image OPEN"})
    ExpectNothingGained(Attempt(flags), flags);
}

}  // namespace
}  // namespace picket
