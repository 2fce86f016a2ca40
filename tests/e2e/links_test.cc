// Links that are there when a run starts, on the paths that rules name.
#include "tests/e2e/pods.h"

namespace picket {
namespace {

using LinkedFiles = OnEachTier;
ON_EACH_LINUX_TIER(LinkedFiles);

constexpr const char* kNoEnv =
    "- {id: no-env, on: file, match: {path: [.env, '**/private/**'], access: read}, action: kill}";

TEST_P(LinkedFiles, ARuleHoldsForWhatIsBehindALinkThatItMatches) {
  workspace_.Write("env/dev", "hunter2");
  workspace_.Write("data/list", "hunter2");
  AsCaller({"sh", "-c", "mkdir -p a/b; ln -s ../../env/dev a/b/.env; ln -s ../data a/private"});
  UseRules(kNoEnv);
  for (const std::string file : {"a/b/.env", "env/dev", "a/private/list"}) {
    const Outcome run = Run("cat " + file + "; sleep 60");
    EXPECT_EQ(run.out, "") << file;
    EXPECT_EQ(run.result["rule"], "no-env") << file;
  }
}

using LinksOfEarlierRuns = EndToEnd;

TEST_F(LinksOfEarlierRuns, ThoseInAKeptHomeOrAmongPendingChangesCountToo) {
  UseOwnState();
  const Words flags = {"--name", "linked", "--keep", "--workspace-mode", "review"};
  Run("for d in ~ .; do echo hunter2 >$d/real; ln -s real $d/.env; done", flags);
  UseRules(kNoEnv);
  for (const std::string file : {"~/.env", ".env"}) {
    const Outcome run = Run("cat " + file, flags);
    EXPECT_EQ(run.out, "") << file;
    EXPECT_EQ(run.result["rule"], "no-env") << file;
  }
}

TEST_F(LinksOfEarlierRuns, OneInAWritableMountWidensNoException) {
  const std::string secret = files_.Write("shared/secret/file", "hunter2");
  const std::string shared = files_.PathOf("shared");
  const Words flags = {"--mount", shared + ":rw"};
  ASSERT_EQ(
      Run(absl::StrCat("cd ", shared, "; ln -s secret cache; ln -s /bin/cat tool"), flags).status,
      0);
  UseRules(absl::StrCat("- {id: r, on: file, match: {path: '", shared,
                        "/secret/*', access: read}, action: deny, except: [{path: ", shared,
                        "/cache/}, {program: ", shared, "/tool}]}"));
  const Outcome run = Run("cat " + secret, flags);
  EXPECT_EQ(run.out, "");
  EXPECT_EQ(run.result["violations"], Json({{"r", 1}}));
}

using LinksInPods = Pods;

TEST_F(LinksInPods, NoneKeepsAStricterPolicyOffOrWidensIt) {
  workspace_.Write("secret", "hunter2");
  SetPolicy("");
  StartAgent();
  const auto pod = StartPod(
      "for i in $(seq 50); do ln -s l$((i + 1)) l$i; done; ln -s loop loop; ln -s secret .env; "
      "ln -s secret cache; ln -s /usr/bin/cat tool; echo up; " +
      Await("go") + "cat secret; /bin/sh -c 'read v <secret; echo ${#v}'");
  ASSERT_TRUE(pod->Prints("up"));
  SetPolicy(
      "rules: [{id: r, on: file, match: {path: [.env, /work/l1/, /work/loop/], access: read}, "
      "except: [{path: /work/cache}, {program: [/work/tool, /bin/sh]}], action: deny}]");
  ASSERT_TRUE(Eventually([this] { return TrailsOf({}).size() == 2; }));
  Touch("go");
  EXPECT_EQ(FinishPod(*pod).out, "up\n7\n");
}

}  // namespace
}  // namespace picket
