// A sandbox that outlives the command that started it.
#ifndef PICKET_TESTS_E2E_DETACHED_FIXTURE_H_
#define PICKET_TESTS_E2E_DETACHED_FIXTURE_H_

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <string>

#include "base/files.h"
#include "tests/e2e/networked.h"

namespace picket {

class Detached : public Networked {
 protected:
  void TearDown() override {
    if (!id_.empty()) End();
    Networked::TearDown();
  }

  // With no script, by `picket create`. Sets `id_`.
  ::testing::AssertionResult Create(const Words& flags = {}, const std::string& script = "") {
    Words command = RunCommand({"bash", "-c", script}, flags);
    if (script.empty()) {
      command[1] = "create";
      command.resize(command.size() - 4);
    } else {
      command.insert(command.begin() + 2, "--detach");
    }
    const Outcome started = Launch(command, workspace_.path())->Wait();
    id_ = std::string(absl::StripAsciiWhitespace(started.out));
    return started.status == 0 && !id_.empty() ? ::testing::AssertionSuccess()
                                               : ::testing::AssertionFailure() << started.err;
  }

  std::unique_ptr<Process> StartExec(const std::string& script, Words flags = {}) const {
    flags.insert(flags.begin(), {PICKET_PROGRAM, "exec"});
    flags.insert(flags.end(), {id_, "--", "sh", "-c", script});
    return StartAsCaller(flags);
  }
  Outcome Exec(const std::string& script, const Words& flags = {}) const {
    return StartExec(script, flags)->Wait();
  }

  // A script of the caller's, in which `picket` is the program and $ID the sandbox.
  Outcome Shell(const std::string& script) const {
    return AsCaller({"bash", "-c", absl::StrCat(Preamble(), script)});
  }
  std::string Preamble() const {
    return absl::StrCat("PATH=", ParentOf(PICKET_PROGRAM), ":$PATH ID=", id_, "; ");
  }

  // Waits until the sandbox has ended by itself, and reads its result and its trail.
  Outcome AwaitEnd() {
    EXPECT_TRUE(Eventually([this] { return files_.Read("result.json").ends_with("\n"); }));
    id_.clear();
    return WithEvidence({});
  }
  Outcome End() {
    Picket({"kill", id_});
    return AwaitEnd();
  }

  std::string id_;
};

class DetachedOnEachTier : public Detached, public ::testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    Detached::SetUp();
    UseTier(GetParam());
  }
};

}  // namespace picket

#endif  // PICKET_TESTS_E2E_DETACHED_FIXTURE_H_
