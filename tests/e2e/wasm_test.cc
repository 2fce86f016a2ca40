#include "absl/strings/match.h"
#include "base/text.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

class Wasm : public EndToEnd {
 protected:
  void SetUp() override {
    EndToEnd::SetUp();
    UseTier("wasm");
    if (IsSkipped() || HasFailure()) return;
    const std::string source = TESTS_FOLDER "/workloads/module.c";
    const Outcome built =
        Execute({"clang-19", "--target=wasm32-wasi", "-O1", "-o", "module.wasm", source});
    SKIP_UNLESS(built.status == 0, "needs clang-19 and wasi-libc: " + built.err);
  }
};

TEST_F(Wasm, AModuleHasTheWorkspaceItsStreamsAndItsStatus) {
  const std::string path = workspace_.PathOf("notes");
  const Outcome wrote = Execute(
      {"sh", "-c", "echo text | " + CommandLine(RunCommand({"module.wasm", "write", path}))});
  EXPECT_EQ(workspace_.Read("notes"), "text\n") << wrote.err;
  const Outcome read = RunDirectly({"module.wasm", "read", path});
  EXPECT_EQ(read.out, "text\n") << read.err;
  EXPECT_THAT(read.Records("file", "/path", path), Not(IsEmpty()));
  EXPECT_EQ(read.result["violations"], Json::object());
  EXPECT_EQ(RunDirectly({"module.wasm", "env", "A"}, {"--env", "A=b"}).out, "b\n");
  EXPECT_EQ(RunDirectly({"module.wasm", "exit", "42"}).status, 42);
  EXPECT_EQ(RunDirectly({"module.wasm", "read", "/usr/bin/env"}).status, 1);
}

TEST_F(Wasm, RulesAndLimitsHold) {
  const std::string key = workspace_.Write("a.pem", "hunter2");
  UseRules(R"(- {id: keys, on: file, match: {path: "**/a.pem", access: read}, action: kill}
- {id: quits, on: exec, match: {program: module.wasm, args: exit}, action: kill})");
  const Outcome read = RunDirectly({"module.wasm", "read", key});
  EXPECT_EQ(read.out, "");
  EXPECT_EQ(read.result["rule"], "keys");
  const Outcome quit = RunDirectly({"module.wasm", "exit", "0"});
  EXPECT_EQ(quit.result["rule"], "quits");
  ExpectReplayAgrees(read);
  ExpectReplayAgrees(quit);
  EXPECT_EQ(RunDirectly({"module.wasm", "spin", ""}, {"--timeout", "1s"}).status, 124);
}

// A process that joins the sandbox's cgroup stands in for a runtime that has been broken into.
TEST_F(Wasm, ARuntimeThatExecutesIsKilled) {
  const auto picket =
      Launch(RunCommand({"module.wasm", "spin", ""}, {"--name", "strays"}), workspace_.path());
  ASSERT_TRUE(
      Eventually([this] { return absl::StrContains(Picket({"log", "strays"}).out, "-- spin"); }));
  EXPECT_EQ(Execute({"sh", "-c",
                     "echo $$ >" + CgroupsOf("strays").at(0) + "/cgroup.procs; exec /bin/true"})
                .status,
            137);
  EXPECT_EQ(Finish(*picket).result["rule"], "picket:runtime-escape");
}

TEST_F(Wasm, OnlyModulesRun) {
  workspace_.Write("script", "#!/bin/sh\ntouch ran\n", 0755);
  EXPECT_EQ(RunDirectly({"script"}).status, 126);
  EXPECT_EQ(RunDirectly({"python/python"}).status, 127);
  EXPECT_FALSE(workspace_.Has("ran"));
}

}  // namespace
}  // namespace picket
