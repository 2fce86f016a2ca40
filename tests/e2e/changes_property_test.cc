// Random work on both sides, then an apply or an undo that may be interrupted. Whatever the user
// had comes back, and the repository stays sound. PICKET_TEST_SEEDS=COUNT tries more.
#include <random>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/repository_fixture.h"

namespace picket {
namespace {

class RandomWork {
 public:
  explicit RandomWork(int seed) : random_(seed) {}

  size_t Below(size_t limit) { return random_() % limit; }

  // Commands that may fail, as when a file is not there. Each content is unique.
  std::string Script(size_t commands) {
    const Words patterns = {"echo $2 >$0",
                            "echo $2 >>$0",
                            "sed -i 1s/.*/$2/ $0",
                            "mkdir -p $0; echo $2 >$0/a",
                            "rm -rf $0",
                            "mv $0 $1",
                            "chmod 700 $0",
                            "rm -rf $0; ln -s $2 $0",
                            "git add -A; git commit -m $2",
                            "git commit -am $2",
                            "git add $0",
                            "git stash",
                            "git branch $2",
                            "git switch -c $2",
                            "git switch main",
                            "git branch -D topic",
                            "git reset --hard HEAD~",
                            "git commit --amend -m $2",
                            "git stash drop",
                            "git gc --prune=now"};
    const Words paths = {"top", "sub", "sub/file", "sub/a", "a", "b", "b/a"};
    std::string script = "exec >/dev/null 2>&1; set +e";
    for (size_t i = 0; i < commands; ++i) {
      const std::string& pattern = patterns[Below(patterns.size())];
      const std::string& path = paths[Below(paths.size())];
      const std::string& other = paths[Below(paths.size())];
      absl::StrAppend(&script, "; ",
                      absl::Substitute(pattern, path, other, absl::StrCat("w", ++words_)));
    }
    return script + "; true";
  }

 private:
  std::mt19937 random_;
  int words_ = 0;
};

class RandomChanges : public InRepository, public ::testing::WithParamInterface<int> {
 protected:
  void SetUp() override {
    InRepository::SetUp();
    if (IsSkipped()) return;
    Host("echo 21 >>top; git commit -qam second; git branch topic; " + Told("before", 6));
  }

  std::string Told(const char* who, size_t commands) {
    std::string script = work_.Script(commands);
    absl::StrAppend(&story_, who, ": ", script, "\n");
    return script;
  }

  // Half of the time it is killed at some rename or deletion, and then run again.
  void Interrupted(Words arguments) {
    Words command = {"strace",
                     "--env=ASAN_OPTIONS=detect_leaks=0",  // which cannot work under a tracer
                     "-o",
                     "/dev/null",
                     "-e",
                     absl::StrCat("inject=rename,renameat,renameat2,unlinkat:signal=KILL:when=",
                                  work_.Below(2) == 0 ? 1 + work_.Below(12) : 60000),
                     PICKET_PROGRAM};
    command.insert(command.end(), arguments.begin(), arguments.end());
    Outcome done = AsCaller(command);
    if (done.status == 137) {
      ExpectSoundRepository();
      absl::StrAppend(&story_, "killed: ", done.err);
      done = Picket(std::move(arguments));
    }
    absl::StrAppend(&story_, done.err);
    // A conflict is the only failure that may come of this.
    EXPECT_TRUE(done.status == 0 || absl::StrContains(done.err, "a conflict")) << story_;
    EXPECT_THAT(done.err, Not(HasSubstr("git:"))) << story_;
    ExpectSoundRepository();
  }

  std::string State() const { return Files() + Refs() + Host("git ls-files --stage"); }

  RandomWork work_{GetParam()};
  std::string story_;
};

TEST_P(RandomChanges, AnApplyCanBeUndoneExactly) {
  Run(Told("workload", 10), {"--workspace-mode", "review", "--name", name_});
  Host(Told("after", work_.Below(5)));
  const std::string before = Files() + Refs();
  const std::string commits = Host("git rev-list --branches");
  Words apply = {"apply", name_};
  if (work_.Below(2) == 0) apply.insert(apply.end(), {"--force", "--flagged"});
  Interrupted(apply);
  if (apply.size() == 2) {
    for (const absl::string_view commit : absl::StrSplit(commits, '\n', absl::SkipEmpty()))
      EXPECT_THAT(Host("git rev-list --branches"), HasSubstr(std::string(commit))) << story_;
  } else {
    EXPECT_THAT(Picket({"diff", name_}).out, IsEmpty()) << story_;
  }
  if (Files() + Refs() != before) Interrupted({"undo", name_});
  EXPECT_EQ(Files() + Refs(), before) << story_;
}

TEST_P(RandomChanges, AnUndoRestoresTheStartAndCanBeUndoneExactly) {
  const std::string start = State();
  Run(Told("workload", 10), {"--undo", "--name", name_});
  const size_t later = work_.Below(2) * work_.Below(5);
  Host(Told("after", later));
  const std::string before = Files() + Refs();
  Words undo = {"undo", name_};
  if (work_.Below(2) == 0) undo.emplace_back("--force");
  Interrupted(undo);
  if (later == 0) EXPECT_EQ(State(), start) << story_;
  if (Files() + Refs() != before) story_ += Picket({"undo", name_}).err;
  EXPECT_EQ(Files() + Refs(), before) << story_;
  ExpectSoundRepository();
}

int Seeds() {
  int seeds = 12;
  const char* asked = std::getenv("PICKET_TEST_SEEDS");
  return asked != nullptr && absl::SimpleAtoi(asked, &seeds) ? seeds : 12;
}

INSTANTIATE_TEST_SUITE_P(, RandomChanges, ::testing::Range(0, Seeds()));

}  // namespace
}  // namespace picket
