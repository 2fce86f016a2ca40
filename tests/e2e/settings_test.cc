// `sandbox.settings`: copies of a tool's settings, without its logins.
#include "base/files.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

class ToolSettings : public EndToEnd {
 protected:
  void SetUp() override {
    EndToEnd::SetUp();
    UseOwnState();
    UsePolicy(
        "sandbox: {state: [~/.tool], settings: [~/.tool/skills, ~/.notes.md, "
        "{path: '~/.tool/*.{json,toml}', without: [login]}]}");
  }
};

TEST_F(ToolSettings, LoginsStayOutAndAreNamed) {
  files_.Write("home/.notes.md", "Be brief\n");
  files_.Write("home/.tool/auth.json", R"({"a": "hunter2"})");
  files_.Write("home/.tool/skills/a/.env", "hunter2");
  files_.Write("home/.tool/settings.json",
               "\xef\xbb\xbf{\r\n\"theme\": \"dark\", \"login\": \"hunter2\", // why\r\n"
               "\"env\": {\"MY_TOKEN\": \"hunter2\", \"LEVEL\": \"3\"}}");
  files_.Write("home/.tool/config.toml", "model = 'm'\n[mcp.a]\nargs = ['--token', 'hunter2']\n");
  const Outcome run =
      Run("cd; grep -rl hunter2 .; cat .notes.md; grep -ho -e dark -e LEVEL -e '^model' .tool/*");
  EXPECT_EQ(run.out, "Be brief\nmodel\ndark\nLEVEL\n");
  EXPECT_THAT(run.err, HasSubstr("settings.json: login, env.MY_TOKEN"));
  EXPECT_THAT(run.err, HasSubstr("auth.json: all of it"));
}

TEST_F(ToolSettings, ChangesOnBothSidesAreMergedAndNoneReachesTheHost) {
  files_.Write("home/.tool/settings.json", R"({"theme": "dark", "old": 1})");
  files_.Write("home/.tool/skills/gone", "");
  Run(R"(echo '{"theme": "dark", "old": 1, "inside": true}' >~/.tool/settings.json)");
  EXPECT_EQ(files_.Read("home/.tool/settings.json"), R"({"theme": "dark", "old": 1})");
  files_.Write("home/.tool/settings.json", R"({"theme": "light"})");
  Host("rm ~/.tool/skills/gone");
  EXPECT_EQ(Json::parse(Run("cat ~/.tool/settings.json ~/.tool/skills/*").out),
            Json({{"theme", "light"}, {"inside", true}}));
}

TEST_F(ToolSettings, TheSandboxsOwnTextIsSetAsideAndNotLost) {
  files_.Write("home/.tool/skills/note", "one\n");
  Run("echo inside >~/.tool/skills/note");
  files_.Write("home/.tool/skills/note", "two\n");
  EXPECT_EQ(Run("cat ~/.tool/skills/*").out, "two\ninside\n");
}

TEST_F(ToolSettings, NoLinkLeadsACopyAstray) {
  const Scratch roots;
  files_.Write("home/private", "hunter2");
  workspace_.Write("skills/fine", "fine\n");
  Host("mkdir ~/.tool; ln -s $PWD/skills ~/.tool/; ln -s ~/private skills/planted; ln -s " +
       roots.Write("private", "hunter2", 0600) + " ~/.notes.md");
  EXPECT_EQ(Run("cat ~/.notes.md ~/.tool/skills/*; rm -r ~/.tool/skills; ln -s " + roots.path() +
                " ~/.tool/skills")
                .out,
            "fine\n");
  Run("true");
  EXPECT_FALSE(roots.Has("fine"));
}

TEST_F(ToolSettings, APlaceholderIsTheSameInEachOfAUsersRunsAndNoOneElses) {
  UsePolicy("egress: [ok.test]\nsecrets: {KEY: {hosts: [ok.test]}}");
  variables_ = {"KEY=real-0123456789"};
  const std::string first = Run("echo $KEY").out;
  EXPECT_THAT(first, ::testing::StartsWith("picket-"));
  variables_ = {"KEY=other-0123456789"};
  EXPECT_EQ(Run("echo $KEY").out, first);
  CallAsRoot();
  EXPECT_NE(Run("echo $KEY").out, first);
}

}  // namespace
}  // namespace picket
