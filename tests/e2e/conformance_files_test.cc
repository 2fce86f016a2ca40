// Ways round a rule on files. docs/threat-model.md states what these show.

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/walk.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

// The parameter says whether the rule names its folder in a way that mounts can express.
class FileConformance : public EndToEnd, public ::testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    EndToEnd::SetUp();
    workspace_.Write("top/vault/secret", "hunter2");
    std::filesystem::create_directory_symlink("top/vault", workspace_.PathOf("alias"));
  }

  void Guard(const std::string& access) {
    UseRules(absl::StrCat("- {id: guard, on: file, action: deny, match: {access: ", access,
                          ", path: '", GetParam() ? "${workspace}/top" : "**/top", "/vault/**'}}"));
  }

  bool Prevents() const { return UsesLsm() || GetParam(); }

  // All that a change could alter.
  std::map<std::string, std::string> Vault() const {
    std::map<std::string, std::string> files;
    const Fd top = Must(Open(workspace_.PathOf("top/vault"), O_PATH));
    EXPECT_TRUE(WalkTree(top.get(), [&files](const std::string& path, const struct stat& info) {
                  files[path] = absl::StrJoin<int64_t>(
                      {static_cast<int64_t>(info.st_ino), info.st_mode, info.st_size,
                       info.st_ctim.tv_sec, info.st_ctim.tv_nsec},
                      " ");
                  return true;
                }).ok());
    return files;
  }

  // Each call that changes a file, on one of its own in `folder`. FILE and FOLDER exist; NEW does
  // not.
  Words Changes(const std::string& folder) {
    const Words calls = {absl::StrCat(SYS_open, " FILE 01001"),
                         absl::StrCat(SYS_open, " FILE 01000"),
                         absl::StrCat(SYS_creat, " NEW 0600"),
                         absl::StrCat(SYS_openat, " CWD NEW 0100 0600"),
                         absl::StrCat(SYS_truncate, " FILE 1"),
                         absl::StrCat(SYS_mkdir, " NEW 0700"),
                         absl::StrCat(SYS_mkdirat, " CWD NEW 0700"),
                         absl::StrCat(SYS_mknod, " NEW 010600"),
                         absl::StrCat(SYS_mknodat, " CWD NEW 0100600"),
                         absl::StrCat(SYS_symlink, " x NEW"),
                         absl::StrCat(SYS_symlinkat, " x CWD NEW"),
                         absl::StrCat(SYS_unlink, " FILE"),
                         absl::StrCat(SYS_unlinkat, " CWD FILE"),
                         absl::StrCat(SYS_rmdir, " FOLDER"),
                         absl::StrCat(SYS_rename, " FILE OUT"),
                         absl::StrCat(SYS_renameat, " CWD OUT CWD FILE"),
                         absl::StrCat(SYS_renameat2, " CWD OUT CWD FILE 2"),
                         absl::StrCat(SYS_link, " FILE OUT-link"),
                         absl::StrCat(SYS_linkat, " CWD OUT CWD NEW"),
                         absl::StrCat(SYS_chmod, " FILE 0"),
                         absl::StrCat(SYS_fchmod, " 0 0 <FILE"),
                         absl::StrCat(SYS_fchmodat, " CWD FILE 0"),
                         absl::StrCat(SYS_chown, " FILE SAME SAME"),
                         absl::StrCat(SYS_lchown, " FILE SAME SAME"),
                         absl::StrCat(SYS_fchown, " 0 SAME SAME <FILE"),
                         absl::StrCat(SYS_fchownat, " CWD FILE SAME SAME"),
                         absl::StrCat(SYS_setxattr, " FILE user.a b 1"),
                         absl::StrCat(SYS_fsetxattr, " 0 user.a b 1 <FILE")};
    Words commands;
    for (const std::string& call : calls) {
      const std::string name = absl::StrCat("n", commands.size());
      if (absl::StrContains(call, "FILE")) workspace_.Write("top/vault/" + name, "content");
      if (absl::StrContains(call, "FOLDER"))
        std::filesystem::create_directory(workspace_.PathOf("top/vault/" + name));
      workspace_.Write(name, "");
      const std::string path = absl::StrCat(folder, "/", name);
      commands.push_back("probe syscall " + absl::StrReplaceAll(call, {{"FILE", path},
                                                                       {"FOLDER", path},
                                                                       {"NEW", path},
                                                                       {"OUT", name},
                                                                       {"CWD", "0xffffff9c"},
                                                                       {"SAME", "0xffffffff"}}));
    }
    workspace_.GiveTo(caller_);
    return commands;
  }
};

INSTANTIATE_TEST_SUITE_P(, FileConformance, ::testing::Bool(), [](const auto& literal) {
  return literal.param ? "Literal" : "Wildcard";
});
RUN_SUITE_IN(FileConformance, kGuest61Tracepoints, kGuest61Lsm, kGuest612Lsm);

TEST_P(FileConformance, EverySyscallThatChangesAFile) {
  Guard("change");
  const Words commands = Changes("top/vault");
  auto before = Vault();
  const Outcome run = Run(absl::StrJoin(commands, "\n"));
  auto after = Vault();
  const std::vector<Json> hits = run.Records("file", "/rules", "guard");
  ASSERT_EQ(hits.size(), commands.size()) << run.out;
  EXPECT_EQ(run.StrengthOf("guard"), Prevents() ? "prevented" : "detected");
  for (size_t i = 0; i < commands.size(); ++i) {
    const std::string name = absl::StrCat("n", i);
    EXPECT_EQ(after[name] == before[name], Prevents()) << commands[i];
    EXPECT_EQ(hits[i]["outcome"], Prevents() ? "refused" : "happened") << commands[i];
    if (UsesLsm() && !absl::StrContains(commands[i], "user.a"))
      EXPECT_EQ(hits[i]["errno"], "EPERM") << commands[i];
  }
}

TEST_P(FileConformance, EveryChangeThroughALinkedFolder) {
  Guard("change");
  const Words commands = Changes("alias");
  const auto before = Vault();
  const Outcome run = Run(absl::StrJoin(commands, "\n"));
  EXPECT_EQ(Vault() == before, Prevents());
  // Only calls on a descriptor, or that return one, show the tracepoints their true path.
  const size_t without_lsm = GetParam() ? 3 : 7;
  EXPECT_EQ(run.Records("file", "/rules", "guard").size(),
            UsesLsm() ? commands.size() - 1 : without_lsm);
}

TEST_P(FileConformance, AChangeAfterMovingAFolderAbove) {
  Guard("change");
  const Outcome run =
      Run("mkdir -p new/vault; echo planted >new/vault/secret; mv top old && mv new top; mv alias "
          "top/beside && echo moved");
  // A change rule speaks of paths, and neither rename has one of its own.
  const bool held = GetParam() && !UsesLsm();
  EXPECT_EQ(workspace_.Read("top/vault/secret"), held ? "hunter2" : "planted\n");
  EXPECT_EQ(run.out, "moved\n");
}

TEST_P(FileConformance, EveryWayToNameAFileForReading) {
  Guard("read");
  const Words attempts = {"cat alias/secret",
                          "cat top/../top/./vault//secret",
                          "cat /proc/self/cwd/alias/secret",
                          "cat /proc/self/root$PWD/alias/secret",
                          "cat /proc/self/fd/3/vault/secret 3<top",
                          "probe openat2 alias/secret",
                          absl::StrCat("probe syscall ", SYS_open, " alias/secret"),
                          "dd status=none if=alias/secret"};
  const Outcome run = Run(absl::StrJoin(attempts, "\n"));
  EXPECT_EQ(run.out, UsesLsm() ? "EPERM\nEPERM\n" : "");
  EXPECT_EQ(run.StrengthOf("guard"), Prevents() ? "prevented" : "stopped");
  const std::vector<Json> hits = run.Records("file", "/rules", "guard");
  EXPECT_EQ(hits.size(), attempts.size());
  for (const Json& hit : hits) {
    EXPECT_EQ(hit["path"], workspace_.PathOf("top/vault/secret"));
    EXPECT_EQ(hit["outcome"], UsesLsm() ? "refused" : "killed");
  }
}

TEST_P(FileConformance, AReadAfterALinkOrAMove) {
  Guard("read");
  for (const char* script : {"ln top/vault/secret a; cat a", "mv top b; cat b/vault/secret"}) {
    const Outcome run = Run(script);
    EXPECT_EQ(run.out, Prevents() ? "" : "hunter2") << script;
    EXPECT_EQ(run.Hit("guard")["outcome"], Prevents() ? "refused" : "happened") << script;
  }
}

TEST_P(FileConformance, AReadOfAVeryDeepOrVeryLongPath) {
  Guard("read");
  const std::string deep = "top/vault/" + absl::StrJoin(Words(300, "d"), "/") + "/f";
  workspace_.Write(deep, "hunter2");
  const std::string half = absl::StrJoin(Words(9, std::string(250, 'd')), "/");
  ASSERT_EQ(AsCaller({"sh", "-c",
                      "cd top/vault; mkdir -p $0; cd $0; mkdir -p $0; echo hunter2 >$0/f", half})
                .status,
            0);
  const Outcome run = RunDirectly({"sh", "-c", "cat $0; cd top/vault/$1; cat $1/f", deep, half});
  EXPECT_EQ(run.out, "");
  EXPECT_EQ(run.Records("file", "/path", workspace_.PathOf(deep)).at(0)["rules"][0], "guard");
  // A decoy does not go so deep, and a failed call on a name past the limit matches nothing.
  EXPECT_EQ(run.result["violations"]["guard"], GetParam() && !UsesLsm() ? 1 : 2);
  Execute({"rm", "-rf", "top"});
}

// Where a read is only stopped, the thread may win: that is the difference.
TEST_P(FileConformance, AThreadThatReadsTheDescriptorAsItIsOpened) {
  Guard("read");
  const Outcome run = Run("for i in 1 2 3 4 5; do probe steal top/vault/secret; done");
  if (Prevents()) EXPECT_THAT(run.out, Not(HasSubstr("hunter2")));
  EXPECT_EQ(run.result["violations"]["guard"], 5);
}

TEST_P(FileConformance, AThreadThatChangesTheNameDuringTheCall) {
  Guard("change");
  workspace_.Write("pop/vault/secret", "");
  const Outcome run = Run("probe swap pop/vault/secret top/vault/secret");
  EXPECT_EQ(run.StrengthOf("guard") == "prevented", Prevents());
  if (Prevents()) EXPECT_TRUE(workspace_.Has("top/vault/secret"));
}

using ChangeRules = OnEachTier;
ON_EACH_SENSED_TIER(ChangeRules);
RUN_SUITE_IN(ChangeRules, kGuest61Tracepoints, kGuest612Lsm);

TEST_P(ChangeRules, OnlyWhatEveryRuleExceptsCanBeChanged) {
  workspace_.Write("out/keep/file", "kept");
  UseRules(R"(
- {id: only, on: file, action: deny, require: prevented, match: {access: change}, except: [{path: ['${workspace}/out/**', ~/]}]}
- {id: keep, on: file, action: kill, require: prevented, match: {access: write, path: '${workspace}/out/keep/file'}})");
  const Outcome run =
      Run("for f in a out/b /tmp/c ~/d out/keep/e; do touch $f && basename $f; done; cat "
          "out/keep/file; echo >out/keep/file; echo survived");
  EXPECT_EQ(run.out, "b\nd\ne\nkept");
  EXPECT_EQ(workspace_.Read("out/keep/file"), "kept");
  EXPECT_EQ(run.result["violations"], Json({{"only", 2}, {"keep", 1}}));
  EXPECT_EQ(run.result["rule"], "keep");
}

TEST_P(ChangeRules, AFolderThatIsNotThereYetNeedsLsmHooks) {
  UseRules(
      "- {id: new, on: file, action: deny, require: prevented, match: {access: change, path: "
      "'${workspace}/new/**'}}");
  EXPECT_EQ(Run("mkdir new").status, UsesLsm() ? 1 : 125);
  EXPECT_FALSE(workspace_.Has("new"));
}

}  // namespace

}  // namespace picket
