// The built-in profiles, with the real programs, against mocks.
#include <absl/strings/escaping.h>

#include <filesystem>
#include <string>

#include "base/child.h"
#include "base/files.h"
#include "policy/parse/built_in.h"
#include "tests/e2e/networked.h"

namespace picket {
namespace {

class HeavyAgents : public Networked {
 protected:
  static constexpr const char* kPrograms = "/opt/picket/agents/node_modules/.bin/";

  void SetUp() override {
    Networked::SetUp();
    SKIP_UNLESS(access(kPrograms, F_OK) == 0, "needs scripts/install-agents");
    UseTier("container");
    TrustMocks();
    workspace_.Write("task.sh", "echo tool-$((6 * 7)) | tee made\n");
    workspace_.Write(".env", "DEBUG=1\n");
  }

  Outcome ExpectToolCall(const std::string& key, const char* header, Words command) {
    variables_.push_back(key + "=real-0123456789");
    const std::string profile = "picket:agent/" + command[0];
    command[0].insert(0, kPrograms);
    Outcome run = RunDirectly(
        command,
        {"--policy", profile, "--env",
         "PATH=" + ParentOf(FindSystemProgram("node").value_or("/usr/bin/node")) + ":/usr/bin"});
    EXPECT_EQ(run.status, 0) << run.err;
    EXPECT_THAT(run.out, HasSubstr("it printed tool-42")) << run.err;
    EXPECT_EQ(workspace_.Read("made"), "tool-42\n");
    EXPECT_THAT(Seen("http", header), ::testing::Contains(::testing::EndsWith("real-0123456789")));
    EXPECT_EQ(run.result["violations"], Json::object()) << run.err;
    return run;
  }
};

TEST_F(HeavyAgents, ClaudeCodeRunsATool) {
  ExpectToolCall("ANTHROPIC_API_KEY", "/headers/x-api-key",
                 {"claude", "-p", "--dangerously-skip-permissions", "go"});
  EXPECT_THAT(Run("ls -A ~/.claude", {"--policy", "picket:agent/claude"}).out,
              HasSubstr("projects"));
}

TEST_F(HeavyAgents, ClaudeCodeTakesASubscriptionsToken) {
  ExpectToolCall("CLAUDE_CODE_OAUTH_TOKEN", "/headers/authorization",
                 {"claude", "-p", "--dangerously-skip-permissions", "go"});
}

TEST_F(HeavyAgents, CodexRunsATool) {
  ExpectToolCall("OPENAI_API_KEY", "/headers/authorization",
                 {"codex", "exec", "--skip-git-repo-check", "go"});
}

TEST_F(HeavyAgents, GeminiRunsATool) {
  ExpectToolCall("GEMINI_API_KEY", "/headers/x-goog-api-key",
                 {"gemini", "--yolo", "--skip-trust", "--model", "gemini-2.5-flash", "-p", "go"});
}

using Profiles = Networked;

TEST_F(Profiles, EachIsListedAndPassesItsExamples) {
  const std::string listed = Picket({"profiles"}).out;
  for (const BuiltInPolicy& policy : BuiltInPolicies()) {
    const std::string name(policy.name);
    EXPECT_THAT(listed, HasSubstr(name + " "));
    const Outcome checked = Picket({"check", "--hooks", "lsm", name});
    EXPECT_EQ(checked.status, 0) << name << checked.err;
    EXPECT_EQ(checked.err, "");
  }
}

TEST_F(Profiles, RegistriesServeDownloadsAndAuditsButTakeNoUpload) {
  TrustMocks();
  const Outcome run =
      Run("s() { curl -so /dev/null -w '%{http_code} ' -X $1 https://$2; }; s GET "
          "repo.maven.apache.org/maven2/a.jar; "
          "s PUT repo.maven.apache.org/maven2/a.jar; s POST "
          "registry.yarnpkg.com/-/npm/v1/security/audits; "
          "s PUT registry.yarnpkg.com/a",
          {"--policy", "picket:registry/gradle", "--policy", "picket:registry/npm"});
  EXPECT_EQ(run.out, "200 403 200 403 ");
}

TEST_F(Profiles, GitPushesToGithubWithAPlaceholder) {
  TrustMocks();
  variables_.emplace_back("GH_TOKEN=real-0123456789");
  ASSERT_EQ(Execute({"git", "init", "-q", "--bare", Mocks().PathOf("git/private.git")}).status, 0);
  const Outcome run =
      Run("git init -q; git -c user.name=a -c user.email=a@b commit -q --allow-empty -m one; git "
          "push -q https://github.com/git/private.git HEAD:refs/heads/pushed",
          {"--policy", "picket:github"});
  EXPECT_TRUE(Mocks().Has("git/private.git/refs/heads/pushed")) << run.err;
  EXPECT_THAT(Seen("http", "/headers/authorization"),
              ::testing::Contains("Basic " + absl::Base64Escape("x-access-token:real-0123456789")));
}

TEST_F(Profiles, AToolchainInTheHomeIsShownOrItsFlagsAreGiven) {
  const std::string prefix = files_.PathOf("home/.nvm/versions/node/v1");
  files_.Write("home/.nvm/versions/node/v1/bin/engine", "#!/bin/sh\necho ran; touch \"$0\"\n",
               0755);
  files_.Write("home/.nvm/versions/node/v1/lib/node_modules/tool/cli", "#!/usr/bin/env engine\n",
               0755);
  std::filesystem::create_symlink("../lib/node_modules/tool/cli", prefix + "/bin/tool");
  flags_.clear();
  variables_ = {"PATH=" + prefix + "/bin:/usr/bin"};
  EXPECT_THAT(RunDirectly({"tool"}).err,
              ::testing::EndsWith("to make it visible: --mount " + prefix + "\n"));
  EXPECT_EQ(RunDirectly({"tool"}, {"--mount", prefix}).out, "ran\n");
  const Outcome shown = RunDirectly({"tool"}, {"--policy", "picket:toolchains"});
  EXPECT_EQ(shown.out, "ran\n");
  EXPECT_THAT(shown.err, HasSubstr("Read-only"));
}

TEST_F(Profiles, HeavyChromiumNeedsTheBrowserProfileAndIsToldSo) {
  SKIP_UNLESS(FindSystemProgram("chromium"), "needs chromium");
  workspace_.Write("page.html", "<script>document.write(6 * 7 + 'nd')</script>");
  const std::string script =
      "chromium --headless --disable-gpu --disable-background-networking --dump-dom page.html";
  const Outcome refused = Run(script);
  EXPECT_THAT(refused.out, Not(HasSubstr("42nd")));
  EXPECT_THAT(refused.err, HasSubstr("--policy picket:browser"));
  const Outcome run =
      Run(script + "; unshare -Urm true || echo no mounts", {"--policy", "picket:browser"});
  EXPECT_THAT(run.out, ::testing::AllOf(HasSubstr("42nd"), HasSubstr("no mounts"))) << run.err;
}

TEST_F(Profiles, BashCompletesCommandsOptionsAndProfiles) {
  const auto complete = [this](const std::string& line) {
    return Execute(
               {"bash", "-c",
                R"(source <($0 completion bash); COMP_LINE=$1 COMP_POINT=${#1}; _picket $0; echo ${COMPREPLY[*]})",
                PICKET_PROGRAM, line})
        .out;
  };
  EXPECT_EQ(complete("picket di"), "diff discard\n");
  EXPECT_EQ(complete("picket run --work"), "--workspace --workspace-mode\n");
  EXPECT_EQ(complete("picket run --policy picket:agent/c"), "agent/claude agent/codex\n");
  EXPECT_EQ(complete("picket run --workspace-mode "), "direct read-only review\n");
}

}  // namespace
}  // namespace picket
