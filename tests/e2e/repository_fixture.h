// A workspace that is a repository, for the tests of review, undo and git's hooks.
#ifndef PICKET_TESTS_E2E_REPOSITORY_FIXTURE_H_
#define PICKET_TESTS_E2E_REPOSITORY_FIXTURE_H_

#include <filesystem>
#include <string>

#include "base/child.h"
#include "base/files.h"
#include "tests/e2e/harness.h"

namespace picket {

class InRepository : public EndToEnd {
 protected:
  void SetUp() override {
    EndToEnd::SetUp();
    if (IsSkipped() || HasFailure()) return;
    SKIP_UNLESS(FindSystemProgram("git"), "needs git");
    // Each test names its sandboxes afresh, in a state folder that they share.
    name_ = NameOf(workspace_.path());
    files_.Write("home/.gitconfig", "[user]\nname = A\nemail = a@example.test\n");
    Host(
        "git init -q -b main; mkdir sub; seq 20 >top; seq 20 >sub/file; git add .; git commit -qm "
        "first");
  }

  // The workload runs `script` and waits, the user runs `meanwhile`, and the workload runs `then`.
  Outcome RunBeside(const std::string& script, const std::string& meanwhile,
                    const std::string& then, Words flags) const {
    files_.Write("gate/shut", "");
    std::filesystem::remove(files_.PathOf("gate/open"));
    flags.insert(flags.end(), {"--mount", files_.PathOf("gate")});
    const auto run = Start(
        absl::StrCat(script, "; echo waiting; ", Await(files_.PathOf("gate/open")), then), flags);
    EXPECT_TRUE(run->Prints("waiting"));
    Host(meanwhile);
    files_.Write("gate/open", "");
    return Finish(*run);
  }

  // Every name, type, mode, target and content outside git's folder.
  std::string Files() const {
    return Host(
        R"(find . -path ./.git -prune -o -printf '%p %y %m %l\n' -type f -exec cksum {} + | sort)");
  }

  std::string Refs() const {
    return Host(
        "git for-each-ref | grep -v refs/heads/picket/ || true; cat .git/HEAD; git stash list "
        "--format=%H");
  }

  void ExpectSoundRepository() const { EXPECT_EQ(Host("git fsck --full --no-dangling 2>&1"), ""); }

  Outcome Succeeds(const Words& arguments) const {
    Outcome done = Picket(arguments);
    EXPECT_EQ(done.status, 0) << arguments[0] << ": " << done.err;
    return done;
  }

  std::string name_;
};

class InRepositoryOnEachTier : public InRepository,
                               public ::testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    InRepository::SetUp();
    if (!IsSkipped()) UseTier(GetParam());
  }
};

}  // namespace picket

#endif  // PICKET_TESTS_E2E_REPOSITORY_FIXTURE_H_
