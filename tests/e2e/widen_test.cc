// What a running sandbox can be given, and the same settings as keys of a policy.
#include "base/child.h"
#include "tests/e2e/caller_account.h"
#include "tests/e2e/detached_fixture.h"
#include "tests/e2e/groups.h"

namespace picket {
namespace {

using Widen = DetachedOnEachTier;
ON_EACH_LINUX_TIER(Widen);

TEST_P(Widen, APortIsPublishedAndAHostPortIsReachedWithoutARestart) {
  ASSERT_TRUE(Create());
  const auto server = StartExec("client serve 127.0.0.1 3000");
  ASSERT_TRUE(server->Prints("listening"));
  EXPECT_EQ(Execute({"curl", "-s", "localhost:4000"}).out, "");
  EXPECT_EQ(Exec("curl -s localhost:8080").out, "");
  EXPECT_THAT(Picket({"allow", id_, "--publish", "8080:3000"}).err, HasSubstr("already in use"));

  EXPECT_EQ(Picket({"allow", id_, "--publish", "4000:3000"}).status, 0);
  EXPECT_EQ(Picket({"allow", id_, "--host-port", "8080"}).status, 0);
  EXPECT_EQ(Execute({"curl", "-s", "localhost:4000"}).out, "from inside\n");
  EXPECT_EQ(Exec("curl -s localhost:8080 localhost:80").out, "hello\n");
  EXPECT_EQ(End().Records("policy", "/by", kCallerName).size(), 2U);
}
RUN_TEST_IN(Widen, APortIsPublishedAndAHostPortIsReachedWithoutARestart, kMicrovmSlow);

TEST_P(Widen, AFolderIsAddedReadOnlyWhereTheTierCan) {
  const std::string file = files_.Write("data/file", "added\n");
  UseRules("- {id: no, on: file, match: {path: '**/private', access: read}, action: deny}");
  const std::string secret = files_.Write("data/private", "hunter2");
  ASSERT_TRUE(Create());
  const auto early = StartExec("echo up; " + Await("go") + "cat " + file);
  ASSERT_TRUE(early->Prints("up"));
  EXPECT_EQ(Exec("cat " + file).out, "");
  const Outcome added = Picket({"allow", id_, "--mount", ParentOf(file)});
  if (tier_ == "gvisor" || tier_ == "microvm") {
    EXPECT_THAT(added.err, HasSubstr("cannot add a folder while it runs"));
    return;
  }
  EXPECT_EQ(added.status, 0) << added.err;
  workspace_.Write("go", "");
  EXPECT_EQ(early->Wait().out, "up\nadded\n");
  EXPECT_EQ(Exec("echo changed >" + file + "; cat " + secret).out, "");
  EXPECT_EQ(files_.Read("data/file"), "added\n");
  for (const std::string& path : {state_, std::string("/"), files_.PathOf("bin:rw"), file})
    EXPECT_EQ(Picket({"allow", id_, "--mount", path}).status, 1) << path;
  EXPECT_EQ(End().Records("policy", "/mount", ParentOf(file)).size(), 1U);
}
RUN_TEST_IN(Widen, AFolderIsAddedReadOnlyWhereTheTierCan, WithContainer(kGuest612LsmSlow));

TEST_F(Detached, TheNodesCeilingHoldsForAHostPortThatIsAdded) {
  UseOwnState("policy: {egress: [ok.test]}");
  ASSERT_TRUE(Create());
  Picket({"allow", id_, "--host-port", "8080"});
  EXPECT_THAT(Exec("curl -s 127.0.0.1:8080").err, HasSubstr("node-egress"));
  EXPECT_THAT(Seen("http"), IsEmpty());
}

TEST_F(Detached, ATeamsSetUpIsAFile) {
  flags_.erase(flags_.begin(), flags_.begin() + 2);
  UsePolicy(R"(egress: [ok.test, db.internal]
sandbox:
  keep: true
  publish: ["4000:3000"]
  host_ports: [8080]
  add_hosts: {db.internal: 203.0.113.10}
  resolver: 127.0.0.1)");
  ASSERT_TRUE(Create());
  EXPECT_EQ(Exec("echo kept >~/note; curl -s ok.test db.internal localhost:8080").out,
            "hello\nhello\nhello\n");
  const auto server = StartExec("client serve 127.0.0.1 3000");
  ASSERT_TRUE(server->Prints("listening"));
  EXPECT_EQ(Execute({"curl", "-s", "localhost:4000"}).out, "from inside\n");
  End();
  EXPECT_EQ(Run("cat ~/note").out, "kept\n");

  UsePolicy("sandbox: {ssh_agent: true}");
  EXPECT_THAT(Run("true").err, HasSubstr("SSH_AUTH_SOCK"));
}

TEST_F(Detached, TheUsersDefaultPolicyAppliesUnlessOneIsNamed) {
  files_.Write("home/.config/picket/policy.yaml", "egress: [ok.test]");
  const Outcome run = Run("curl -s ok.test");
  EXPECT_EQ(run.out, "hello\n");
  EXPECT_THAT(run.err, HasSubstr("using your default policy"));
  EXPECT_EQ(Run("curl -s ok.test", {"--policy", "picket:baseline"}).out, "");
  files_.Write("home/.config/picket/policy.yaml", "egres: [ok.test]");
  EXPECT_THAT(Run("true").err, HasSubstr("policy.yaml:1:1: unknown key"));
}

}  // namespace

}  // namespace picket
