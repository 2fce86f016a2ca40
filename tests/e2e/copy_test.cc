// `picket cp`.
#include "base/child.h"
#include "tests/e2e/detached_fixture.h"
#include "tests/e2e/groups.h"

namespace picket {
namespace {

using Copy = DetachedOnEachTier;
ON_EACH_LINUX_TIER(Copy);

TEST_P(Copy, ATreeGoesInAndComesOutTheSame) {
  ASSERT_TRUE(Create());
  const Outcome done = Shell(R"(set -e; cd; mkdir -p tree/empty 'tree/a b'
head -c 2000000 /dev/urandom >'tree/a b/big'; : >tree/$'odd\n\xff'; echo true >tree/run
chmod 755 tree/run; ln -s '../run' 'tree/a b/link'
picket cp tree $ID:/tmp; picket exec $ID -- /tmp/tree/run
picket cp $ID:/tmp/tree back; diff -r --no-dereference tree back; test -x back/run
picket cp $ID:/tmp/tree/run .; cat run)");
  EXPECT_EQ(done.out, "true\n") << done.err;
  const Outcome run = End();
  EXPECT_EQ(run.Records("command", "/state", "ended").size(), 4U);
  EXPECT_THAT(run.Records("file", "/path", "/tmp/tree/a b/big"), Not(IsEmpty()));
}
RUN_TEST_IN(Copy, ATreeGoesInAndComesOutTheSame, kMicrovmSlow);

TEST_P(Copy, RulesApplyAndNoLinkLeadsOut) {
  UseRules("- {id: no, on: file, match: {path: /tmp/private, access: read}, action: deny}");
  const std::string outside = files_.Write("home/outside", "hunter2");
  ASSERT_TRUE(Create());
  Exec(
      "echo hunter2 >/tmp/private; mkdir /tmp/d; echo fine >/tmp/d/file; for at in /tmp/d .; do "
      "ln -s " +
      outside + " $at/link; ln -s ../.. $at/up; done");
  const Outcome denied = Shell("picket cp $ID:/tmp/private ~/got");
  EXPECT_EQ(denied.status, 1);
  EXPECT_THAT(denied.err, HasSubstr("rule no"));
  EXPECT_EQ(Shell("picket cp $ID:link ~/got").status, 1);
  EXPECT_FALSE(files_.Has("home/got"));

  EXPECT_THAT(Shell("picket cp $ID:/tmp/d ~/got").err, HasSubstr("leads out of the copy"));
  EXPECT_THAT(ListFolder(files_.PathOf("home/got")), ElementsAre("file"));

  // The workload has left these links in the workspace, on the host.
  EXPECT_EQ(Shell("picket cp $ID:/tmp/d/file link").status, 1);
  EXPECT_EQ(Shell("picket cp link $ID:/tmp/stolen").status, 1);
  Shell("picket cp ca.crt $ID:link");
  EXPECT_EQ(files_.Read("home/outside"), "hunter2");
  EXPECT_EQ(End().Hit("no")["path"], "/tmp/private");
}

TEST_F(Detached, CpNamesWhatIsWrong) {
  ASSERT_TRUE(Create());
  EXPECT_THAT(Shell("picket cp a b").err, HasSubstr("one path must be ID:PATH"));
  EXPECT_THAT(Shell("picket cp absent $ID:").err, HasSubstr("absent: No such file"));
  EXPECT_THAT(Shell("picket cp $ID:absent .").err, HasSubstr("absent: No such file"));
  EXPECT_THAT(Shell("picket cp ca.crt $ID:/usr").err, HasSubstr("/usr/ca.crt"));
  EXPECT_THAT(Shell("picket cp ca.crt nobody:").err, HasSubstr("no sandbox named"));
}

}  // namespace

}  // namespace picket
