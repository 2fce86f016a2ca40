// $PICKET_DENIALS, by which a workload learns why something failed.
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

class DenialsFile : public OnEachTier {
 protected:
  void SetUp() override {
    OnEachTier::SetUp();
    UseRules(
        "- {id: no-id, on: exec, match: {program: id}, action: deny, reason: Ask \"Ann\" instead}");
  }
};
ON_EACH_LINUX_TIER(DenialsFile);

TEST_P(DenialsFile, HasEachDenialAsSoonAsItsFailureIsSeen) {
  const Outcome run =
      Run("for i in 1 2 3 4 5; do /usr/bin/id >/dev/null; cat $PICKET_DENIALS | tail -n 1; done");
  const std::vector<Json> lines = run.Lines();
  ASSERT_EQ(lines.size(), 5U) << run.err;
  for (size_t i = 0; i < lines.size(); ++i) {
    EXPECT_EQ(lines[i]["number"], i + 1);
    EXPECT_EQ(lines[i]["rule"], "no-id");
    EXPECT_EQ(lines[i]["reason"], "Ask \"Ann\" instead");
  }
}
RUN_TEST_IN(DenialsFile, HasEachDenialAsSoonAsItsFailureIsSeen, kMicrovmTier, kGuest61Lsm);

TEST_P(DenialsFile, CannotBeChanged) {
  EXPECT_EQ(Run("f=$PICKET_DENIALS; chmod 666 $f; echo forged >>$f; rm -f $f; mv ${f%/*} /tmp; "
                "test -f $f && wc -c <$f")
                .out,
            "0\n");
}

TEST_P(DenialsFile, TheHookTellsOfEachDenialOnce) {
  const Outcome run = Run("id >/dev/null; for i in 1 2; do /.picket-init denials AfterTool; done");
  ASSERT_EQ(run.Lines().size(), 1U) << run.err;
  EXPECT_THAT(TextOf(run.Lines()[0]["hookSpecificOutput"], "additionalContext"),
              HasSubstr("Ask \"Ann\" instead"));
}

}  // namespace
}  // namespace picket
