// What Picket suggests after a failure, and that following it works.
#include "base/files.h"
#include "tests/e2e/networked.h"

namespace picket {
namespace {

using Hints = Networked;

TEST_F(Hints, ADenialNamesTheCommandThatLiftsItNowAndLastWorksForIt) {
  const auto run =
      Start("curl -s http://ok.test; " + Await("go") + "curl -s http://ok.test; sleep 100",
            {"--name", "box"});
  ASSERT_TRUE(run->Says("or now: picket allow box ok.test"));
  EXPECT_EQ(AsCaller({PICKET_PROGRAM, "allow", "last", "ok.test"}).status, 0);
  workspace_.Write("go", "");
  EXPECT_TRUE(run->Prints("hello"));
  EXPECT_THAT(Picket({"resume", "last"}).err, HasSubstr("not frozen"));
  EXPECT_EQ(Picket({"kill", "last"}).status, 0);
  EXPECT_EQ(Finish(*run).result["reason"], "operator");
}

TEST_F(Hints, LastIsNeverAnotherUsersSandbox) {
  UseOwnState();
  Run("true");
  CallAsRoot();
  const auto roots = Start("echo ready; " + Await("go"));
  ASSERT_TRUE(roots->Prints("ready"));
  caller_ = kCallerId;
  EXPECT_EQ(Picket({"kill", "last"}).status, 1);
  caller_ = 0;
  workspace_.Write("go", "");
  EXPECT_EQ(Finish(*roots).status, 0);
}

TEST_F(Hints, AllowRefusesWhatItCannotDeliver) {
  UseRules(
      "- {id: never, on: connect, match: {host: no.test}, action: deny}\n"
      "- {id: saw, on: file, match: {path: private}, mark: private}\n"
      "- {id: sealed, on: connect, match: {host: api.test, marked: private}, action: deny}");
  workspace_.Write("private", "ready\n");
  const auto run = Start("cat private; " + Await("go"), {"--name", "box"});
  ASSERT_TRUE(run->Prints("ready"));
  for (const auto& [host, reason] : {std::pair("no.test", "rule never"),
                                     {"api.test", "rule sealed"},

                                     {"127.0.0.1:8080", "--host-port"},
                                     {"private.test", "10.9.0.1, an internal address"}}) {
    const Outcome refused = Picket({"allow", "box", host});
    EXPECT_EQ(refused.status, 1) << host;
    EXPECT_THAT(refused.err, HasSubstr(reason));
  }
  for (const char* host : {"10.9.0.1", "private.test", "*.ok.test"})
    EXPECT_EQ(Picket({"allow", "box", host}).status, 0) << host;
  workspace_.Write("go", "");
  EXPECT_EQ(Finish(*run).Records("policy", "/type", "policy").size(), 3U);
}

TEST_F(Hints, WhyExplainsAMissingMountAndAMissingPort) {
  const std::string data = files_.Write("data/file", "text");
  const std::string folder = ParentOf(data);
  const auto why = [this](const std::string& script, const Words& flags = {}) {
    Run(script, flags);
    return Picket({"why", "last"}).out;
  };
  EXPECT_THAT(why("cat " + data), HasSubstr("--mount " + data));
  EXPECT_THAT(why("cd " + folder), HasSubstr("--mount " + folder));
  EXPECT_THAT(why("touch " + data, {"--mount", folder}), HasSubstr("--mount " + folder + ":rw"));
  EXPECT_THAT(why("curl -s localhost:8080"), HasSubstr("--host-port 8080"));
  EXPECT_EQ(Picket({"why", "--json", "last"}).out, "");
  EXPECT_THAT(Picket({"why", "--json", "--failures", "last"}).out,
              HasSubstr(R"("verdict":"failed")"));
  EXPECT_EQ(why("curl -s localhost:8080; cat " + data + " /absent",
                {"--host-port", "8080", "--mount", data}),
            "Nothing was denied.\n");
}

TEST_F(Hints, RustupsProgramsNeedTheToolchainsProfile) {
  files_.Write("home/.cargo/bin/cargo", "#!/bin/sh\ncat ~/.rustup/toolchain\n", 0755);
  files_.Write("home/.rustup/toolchain", "stable\n");
  flags_.clear();
  variables_ = {"PATH=" + files_.PathOf("home/.cargo/bin") + ":/usr/bin"};
  EXPECT_THAT(RunDirectly({"cargo"}).err,
              ::testing::EndsWith("visible: --policy picket:toolchains\n"));
  EXPECT_EQ(RunDirectly({"cargo"}, {"--policy", "picket:toolchains"}).out, "stable\n");
}

}  // namespace
}  // namespace picket
