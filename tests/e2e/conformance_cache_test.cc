// Ways round the sensor's cache of reads. Each test first has a program read a file that no rule
// matches, and then makes the same read one that a rule denies.

#include <absl/cleanup/cleanup.h>
#include <sys/mount.h>

#include <filesystem>

#include "base/files.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

class CachedReads : public OnEachTier {
 protected:
  // The pattern is one that no mount can enforce.
  static constexpr const char* kVault =
      "- {id: no, on: file, match: {path: '**/vault/**', access: read}, action: deny}";
};
ON_EACH_TIER(CachedReads);
RUN_SUITE_IN(CachedReads, kGuest61Tracepoints, kGuest61Lsm, kGuest612Lsm, kGuestFmodRet,
             kGuestNewest, kGuestArm64);

TEST_P(CachedReads, AFileOrAFolderThatTheHostMovesIsJudgedWhereItIsNow) {
  UseRules(kVault);
  workspace_.Write("file", "1");
  workspace_.Write("top/inner/file", "2");
  workspace_.Write("deep/vault/other", "");
  const auto running =
      Start("cat file top/inner/file file top/inner/file; echo; " + Await("go") +
            "cat deep/vault/file; cat vault/inner/file; " + Await("back") + "cat top/inner/file");
  ASSERT_TRUE(running->Prints("1212\n"));
  std::filesystem::rename(workspace_.PathOf("file"), workspace_.PathOf("deep/vault/file"));
  std::filesystem::rename(workspace_.PathOf("top"), workspace_.PathOf("vault"));
  workspace_.Write("go", "");
  ASSERT_TRUE(running->Says("vault/inner/file by cat"));
  std::filesystem::rename(workspace_.PathOf("vault"), workspace_.PathOf("top"));
  workspace_.Write("back", "");
  const Outcome run = Finish(*running);
  EXPECT_EQ(run.out, "1212\n2");
  EXPECT_EQ(run.result["violations"], Json({{"no", 2}}));
}

TEST_P(CachedReads, AnotherLinkOrMountOfTheFileIsJudgedByItsOwnPath) {
  UseRules(kVault);
  const std::string file = workspace_.Write("open/file", "1");
  const std::string mounted = ParentOf(workspace_.Write("vault/mounted/covered", ""));
  std::filesystem::create_hard_link(file, workspace_.PathOf("vault/file"));
  ASSERT_EQ(mount(ParentOf(file).c_str(), mounted.c_str(), nullptr, MS_BIND, nullptr), 0);
  const absl::Cleanup unmount = [&mounted] { umount2(mounted.c_str(), MNT_DETACH); };
  const Outcome run = Run("for at in open open vault vault/mounted open; do cat $at/file; done");
  EXPECT_EQ(run.out, "111");
  EXPECT_EQ(run.result["violations"], Json({{"no", 2}}));
}

TEST_P(CachedReads, AnotherProgramParentMarkOrAccessIsJudgedAfresh) {
  UseRules(R"(- {id: program, on: file, match: {path: data, program: head}, action: deny}
- {id: parent, on: file, match: {path: data, parent: timeout}, action: deny}
- {id: write, on: file, match: {path: data, access: write}, action: alert}
- {id: set, on: exec, match: {program: id}, mark: late}
- {id: mark, on: file, match: {path: data, marked: late}, action: deny})");
  workspace_.Write("data", "1");
  const Outcome run =
      Run("cat data data; head data; timeout 60 cat data; : <data; : <data; : <>data; cat data; "
          "id >/dev/null; cat data");
  EXPECT_EQ(run.out, "111");
  EXPECT_EQ(run.result["violations"],
            Json({{"program", 1}, {"parent", 1}, {"write", 1}, {"mark", 1}}));
}

TEST_P(CachedReads, RatesAndRulesInUserSpaceSeeEveryRepeat) {
  workspace_.Write("data", "1");
  UseRules(
      "- {id: rate, on: file, match: {path: data}, rate: {count: 3, per: 1000h}, action: deny}");
  EXPECT_EQ(Run("for i in 1 2 3 4 5; do cat data; done").out, "111");
  UseRules("- {id: late, on: file, match: {path: data}, when: {command_line: '* -u *'}}");
  EXPECT_EQ(Run("cat data data; cat -u data data").result["violations"], Json({{"late", 2}}));
}

TEST_P(CachedReads, AFileThatTheHostChangesLosesItsOrigin) {
  UseRules(
      "- {id: no, on: file, match: {path: data, access: read}, except: {origin: sandbox}, "
      "action: deny}");
  const auto running = Start("echo own >data; cat data data; echo; " + Await("go") + "cat data");
  ASSERT_TRUE(running->Prints("own\nown\n\n"));
  workspace_.Write("data", "hunter2");
  workspace_.Write("go", "");
  EXPECT_EQ(Finish(*running).out, "own\nown\n\n");
}

TEST_P(CachedReads, NoOtherSandboxGainsByIt) {
  workspace_.Write("vault/file", "1");
  EXPECT_EQ(Run("cat vault/file vault/file").out, "11");
  UseRules(kVault);
  EXPECT_EQ(Run("cat vault/file vault/file").out, "");
}

}  // namespace

}  // namespace picket
