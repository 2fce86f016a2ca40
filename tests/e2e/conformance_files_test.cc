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
#include "policy/syscalls.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

class FileConformance : public EndToEnd,
                        public ::testing::WithParamInterface<std::tuple<bool, const char*>> {
 protected:
  void SetUp() override {
    EndToEnd::SetUp();
    UseTier(std::get<1>(GetParam()));
    workspace_.Write("top/vault/secret", "hunter2");
    std::filesystem::create_directory_symlink("top/vault", workspace_.PathOf("alias"));
  }

  void Guard(const std::string& access) {
    UseRules(absl::StrCat("- {id: guard, on: file, action: deny, match: {access: ", access,
                          ", path: '", IsLiteral() ? "${workspace}/top" : "**/top",
                          "/vault/**'}}"));
  }

  // Whether the rule names its folder in a way that mounts can express.
  static bool IsLiteral() { return std::get<0>(GetParam()); }
  bool Prevents() const { return UsesLsm() || IsLiteral(); }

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
    const std::vector<std::pair<std::string, std::string>> calls = {
        {"open", "FILE 01001"},
        {"open", "FILE 01000"},
        {"creat", "NEW 0600"},
        {"openat", "CWD FILE 01001"},
        {"openat", "CWD NEW 0100 0600"},
        {"truncate", "FILE 1"},
        {"mkdir", "NEW 0700"},
        {"mkdirat", "CWD NEW 0700"},
        {"mknod", "NEW 010600"},
        {"mknodat", "CWD NEW 0100600"},
        {"symlink", "x NEW"},
        {"symlinkat", "x CWD NEW"},
        {"unlink", "FILE"},
        {"unlinkat", "CWD FILE"},
        {"rmdir", "FOLDER"},
        {"unlinkat", "CWD FOLDER 0x200"},
        {"rename", "FILE OUT"},
        {"renameat", "CWD OUT CWD FILE"},
        {"renameat2", "CWD OUT CWD FILE 2"},
        {"link", "FILE OUT-link"},
        {"linkat", "CWD OUT CWD NEW"},
        {"chmod", "FILE 0"},
        {"fchmod", "0 0 <FILE"},
        {"fchmodat", "CWD FILE 0"},
        {"chown", "FILE SAME SAME"},
        {"lchown", "FILE SAME SAME"},
        {"fchown", "0 SAME SAME <FILE"},
        {"fchownat", "CWD FILE SAME SAME"},
        {"setxattr", "FILE user.a b 1"},
        {"fsetxattr", "0 user.a b 1 <FILE"}};
    Words commands;
    for (const auto& [syscall, arguments] : calls) {
      // arm64 has only the calls that take a folder's descriptor.
      if (!kIsX86 && SyscallNumber(syscall) < 0) continue;
      const std::string call = absl::StrCat(SyscallNumber(syscall), " ", arguments);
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

INSTANTIATE_TEST_SUITE_P(, FileConformance,
                         ::testing::Combine(::testing::Bool(),
                                            ::testing::Values("process", "container")),
                         [](const auto& variant) {
                           return absl::StrCat(
                               std::get<0>(variant.param) ? "Literal_" : "Wildcard_",
                               std::get<1>(variant.param));
                         });
RUN_SUITE_IN(FileConformance, kGuest61Tracepoints, kGuest61Lsm, kGuest612Lsm, kGuestFmodRet,
             kGuestNewest, WithContainer(kGuestArm64));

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
  const size_t without_lsm = (IsLiteral() ? 3 : 5) + (kIsX86 && !IsLiteral() ? 3 : 0);
  EXPECT_EQ(run.Records("file", "/rules", "guard").size(),
            UsesLsm() ? commands.size() - 1 : without_lsm);
}

TEST_P(FileConformance, AChangeAfterMovingAFolderAbove) {
  Guard("change");
  const Outcome run =
      Run("mkdir -p new/vault; echo planted >new/vault/secret; mv top old && mv new top; mv alias "
          "top/beside && echo moved");
  // A change rule speaks of paths, and neither rename has one of its own.
  const bool held = IsLiteral() && !UsesLsm();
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
                          absl::StrCat("probe syscall ", SYS_openat, " 0xffffff9c alias/secret"),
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
  EXPECT_EQ(run.result["violations"]["guard"], IsLiteral() && !UsesLsm() ? 1 : 2);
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
RUN_SUITE_IN(ChangeRules, kGuest61Tracepoints, kGuest612Lsm, kGuestFmodRet,
             WithContainer(kGuestArm64));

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
