// A network that changes while the sandbox runs, and ports that cross its boundary.
#include <poll.h>

#include <csignal>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/child.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/json.h"
#include "tests/e2e/caller_account.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"
#include "tests/e2e/networked.h"
#include "tests/support/scratch.h"

namespace picket {
namespace {

using Ports = NetworkedOnEachTier;
ON_EACH_LINUX_TIER(Ports);

TEST_P(Ports, APublishedPortIsReachedFromTheHostsLoopbackAlone) {
  const auto running = Start(absl::StrCat("client serve 127.0.0.1 3000 & client serve ",
                                          tier_ == "microvm" ? "localhost" : "::1", " 3001"),
                             {"--publish", "3000", "--publish", "4001:3001"});
  ASSERT_TRUE(running->Prints("listening\nlistening"));
  EXPECT_EQ(Execute({"curl", "-s", "localhost:3000", "localhost:4001", "203.0.113.10:3000"}).out,
            "from inside\nfrom inside\n");
  kill(running->pid(), SIGTERM);
  const Outcome run = Finish(*running);
  EXPECT_EQ(run.Records("connect", "/inbound", true).size(), 2U);
  EXPECT_EQ(run.Records("close", "/port", 3000).at(0)["bytes_sent"], 31);
}
RUN_TEST_IN(Ports, APublishedPortIsReachedFromTheHostsLoopbackAlone, kMicrovmSlow);

TEST_P(Ports, AHostPortIsTheOnlyOneReachedAndIsJudged) {
  UseRules("- {id: not-bash, on: connect, match: {port: 8080, program: bash}, action: deny}");
  const Outcome run =
      Run("curl -s localhost:8080 '[::1]:8080' localhost:80; bash -c ': >/dev/tcp/127.0.0.1/8080'",
          {"--host-port", "8080"});
  EXPECT_EQ(run.out, "hello\nhello\n");
  EXPECT_EQ(run.Records("close", "/host", "localhost").size(), 2U);
  EXPECT_EQ(run.Hit("not-bash")["outcome"], "refused");
}

TEST_F(Networked, APortThatIsTakenRefusesTheRun) {
  const Outcome run = Run("touch ran", {"--publish", "8080"});
  EXPECT_EQ(run.status, 125);
  EXPECT_THAT(run.err, HasSubstr("--publish: cannot listen on port 8080: Address already in use"));
  EXPECT_FALSE(workspace_.Has("ran"));
}

TEST_F(Networked, AllowWidensARunningSandboxAndIsRecorded) {
  const auto running =
      Start("echo up; " + Await("go") + "curl -s ok.test no.test", {"--name", "live"});
  ASSERT_TRUE(running->Prints("up"));
  EXPECT_EQ(Picket({"allow", "live", "https://ok.test"}).status, 2);
  EXPECT_EQ(Picket({"allow", "other", "ok.test"}).status, 1);
  EXPECT_EQ(Picket({"allow", "live", "ok.test"}).status, 0);
  workspace_.Write("go", "");
  const Outcome run = Finish(*running);
  EXPECT_EQ(run.out, "up\nhello\n");
  const Json change = run.Records("policy").at(0);
  EXPECT_EQ(change["allow"], "ok.test");
  EXPECT_EQ(change["by"], kCallerName);
  EXPECT_EQ(run.Records("connect", "/protocol", "tcp").at(0)["generation"], change["generation"]);
}

TEST_F(Networked, HeavyAnAllowanceThatExpiresCutsItsConnections) {
  const auto running = Start("echo up; " + Await("go") + "client across ok.test 7000 '" +
                                 Await("late") + "'; client connect ok.test 7000",
                             {"--name", "brief"});
  ASSERT_TRUE(running->Prints("up"));
  ASSERT_EQ(Picket({"allow", "brief", "ok.test:7000", "--for", "3s"}).status, 0);
  workspace_.Write("go", "");
  ASSERT_TRUE(running->Says("denied open connection ok.test:7000"));
  workspace_.Write("late", "");
  const Outcome run = Finish(*running);
  EXPECT_EQ(run.out, "up\nbefore\nECONNRESET\nunresolved\n");
  EXPECT_THAT(Seen("tcp", "/data"), ElementsAre("before"));
  EXPECT_EQ(run.Records("policy", "/expired", true).size(), 1U);

  // The cut can be recorded before the expiry is.
  std::string without_expiry;
  for (const Json& record : run.trail) {
    if (!record.contains("expired")) absl::StrAppend(&without_expiry, record.dump(), "\n");
  }
  EXPECT_THAT(Picket({"replay", files_.Write("early.jsonl", without_expiry)}).out,
              HasSubstr("still blocked: open connection ok.test:7000"));
}

TEST_F(Networked, WhenTheGatewayDiesNothingGetsOutAndTheUserIsTold) {
  const auto running =
      Start("client across ok.test 7000 '" + Await("go") +
                "'; client connect 203.0.113.10 7000; client connect ok.test 7000",
            {"--name", "cut", "--allow", "ok.test:7000", "--allow", "203.0.113.10:7000"});
  ASSERT_TRUE(running->Prints("before"));
  const std::string status =
      Must(ReadFile(absl::StrCat("/proc/", HelperNamed("picket-gateway"), "/status")));
  for (const char* line : {"Uid:\t60998\t60998\t60998", "CapEff:\t0000000000000000", "Seccomp:\t2"})
    EXPECT_THAT(status, HasSubstr(line));
  kill(HelperNamed("picket-gateway"), SIGKILL);
  ASSERT_TRUE(running->Says("the gateway died; nothing more gets in or out"));
  EXPECT_EQ(Picket({"allow", "cut", "api.test"}).status, 1);
  workspace_.Write("go", "");
  const Outcome run = Finish(*running);
  EXPECT_THAT(run.out, ::testing::EndsWith("\nECONNREFUSED\nunresolved\n"));
  EXPECT_THAT(Seen("tcp", "/data"), ElementsAre("before"));
  EXPECT_EQ(run.Records("gap", "/uncounted", true).size(), 1U);
  EXPECT_EQ(run.result["error"], "the gateway died");
}

TEST_F(Networked, ASynThatIsSentAgainIsNotDialledAgain) {
  workspace_.Write("connect.py", R"(import os, socket, time
address = socket.gethostbyname("ok.test")
print("resolved", flush=True)
while not os.path.exists("go"): time.sleep(0.01)
sockets = [socket.socket() for _ in range(100)]
for each in sockets:
    each.setblocking(False)
    each.connect_ex((address, 80))
# The third byte of tcp_info counts retransmissions.
while not sockets[-1].getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 8)[2]: time.sleep(0.01)
print("retransmitted", flush=True)
for each in sockets:
    each.setblocking(True)
    each.sendall(b"GET / HTTP/1.1\r\nHost: ok.test\r\n\r\n")
    each.recv(1)
)");
  const auto running =
      Start("/usr/bin/python3 connect.py", {"--allow", "ok.test", "--name", "syn"});
  ASSERT_TRUE(running->Prints("resolved"));
  const pid_t gateway = HelperNamed("picket-gateway");
  kill(gateway, SIGSTOP);
  workspace_.Write("go", "");
  EXPECT_TRUE(running->Prints("retransmitted"));
  kill(gateway, SIGCONT);
  EXPECT_EQ(running->Wait().status, 0);
  EXPECT_EQ(Picket({"log", "syn", "--json", "--type", "close"}).Lines().size(), 100U);
}

TEST_F(Networked, AStoppedGatewayStillEndsWithItsRun) {
  const auto running = Start("curl -s ok.test; " + Await("go"), {"--allow", "ok.test"});
  ASSERT_TRUE(running->Prints("hello"));
  kill(HelperNamed("picket-gateway"), SIGSTOP);
  workspace_.Write("go", "");
  const Outcome run = Finish(*running);
  EXPECT_EQ(run.status, 0);
  EXPECT_FALSE(run.result.contains("error"));
  EXPECT_EQ(run.Records("close").size(), 1U);
}

TEST_F(Networked, AConnectionOutlivesTheAgentAndIsRecordedByTheNext) {
  UseOwnState();
  const auto running = Start("client across ok.test 7000 '" + Await("go") + "'; curl -s api.test",
                             {"--allow", "ok.test:7000", "--allow", "api.test"});
  ASSERT_TRUE(running->Prints("before"));
  // Until it has died, it would take the gateway's records with it.
  const pid_t agent = AgentPid();
  kill(agent, SIGKILL);
  ASSERT_TRUE(
      Eventually([agent] { return ListFolder(absl::StrCat("/proc/", agent, "/fd")).empty(); }));
  workspace_.Write("go", "");
  const Outcome run = Finish(*running);
  EXPECT_EQ(run.out, "before\nafter\nhello\n");
  EXPECT_EQ(run.Records("close", "/port", 7000).at(0)["bytes_sent"], 11);
  EXPECT_EQ(run.Records("http").size(), 1U);
  EXPECT_EQ(run.Records("gap", "/uncounted", true).size(), 1U);
}

TEST_F(Networked, TheNodesEgressIsACeiling) {
  UseOwnState("policy: {egress: [ok.test, api.test, {host: model.test, methods: [GET]}]}");
  const Outcome run = Run(
      "curl -sf ok.test no.test api.test; curl -sfdx model.test; client connect localhost 8080",
      {"--allow", "ok.test", "--allow", "no.test", "--allow", "model.test", "--host-port", "8080"});
  EXPECT_EQ(run.out, "hello\nEPERM\n");
  EXPECT_THAT(Seen("http", "/headers/host"), ElementsAre("ok.test"));
  EXPECT_THAT(run.err,
              HasSubstr("dns no.test by curl (rule picket:node-egress): the node's policy"));
}

TEST_F(Networked, TheGatewayDiesWithItsSupervisor) {
  const auto running = Start("curl -s ok.test; sleep 100", {"--allow", "ok.test"});
  ASSERT_TRUE(running->Prints("hello"));
  const Fd gateway = Must(OpenPidFd(HelperNamed("picket-gateway")));
  kill(running->pid(), SIGKILL);
  pollfd death{gateway.get(), POLLIN, 0};
  EXPECT_EQ(poll(&death, 1, 60'000), 1);
}

class Marks : public Networked {
 protected:
  void SetUp() override {
    Networked::SetUp();
    workspace_.Write(".env", "KEY=private");
    UsePolicy(
        "extends: [picket:trifecta]\negress: [{host: model.test, model: true}, ok.test, "
        "'ok.test:7000', '*.x.test']");
  }
};

TEST_F(Marks, AMarkCutsAnOpenConnectionBeforeAnotherByteLeaves) {
  const Outcome run = Run("client across ok.test 7000 'cat .env >/dev/null'");
  EXPECT_EQ(run.out, "before\nECONNRESET\n");
  EXPECT_THAT(Seen("tcp", "/data"), ElementsAre("before"));
  EXPECT_EQ(run.Hit("trifecta-connect")["already_open"], true);
}
RUN_TEST_IN(Marks, AMarkCutsAnOpenConnectionBeforeAnotherByteLeaves, kGuest61Tracepoints,
            kGuest612Lsm);

TEST_F(Marks, AfterBothMarksOnlyTheModelIsReached) {
  const Outcome run =
      Run("curl -s ok.test; cat .env >/dev/null; curl -s ok.test/leak leak.x.test model.test/ask; "
          "client connect 198.19.128.1 80");
  EXPECT_EQ(run.out, "hello\nhello\nEPERM\n");
  EXPECT_THAT(Seen("http", "/path"), ElementsAre("/", "/ask"));
  EXPECT_THAT(Seen("dns", "/name"), Not(::testing::Contains("leak.x.test")));
  EXPECT_EQ(run.Records("mark").size(), 2U);
}

TEST_F(Marks, EitherMarkAloneClosesNothing) {
  EXPECT_EQ(Run("curl -s ok.test; curl -s ok.test model.test").out, "hello\nhello\nhello\n");
  const Outcome run = Run("cat .env >/dev/null; curl -s model.test; curl -s model.test");
  EXPECT_EQ(run.out, "hello\nhello\n");
  EXPECT_EQ(run.result["violations"], Json::object());
}

TEST_F(Marks, APublishedPortIsClosedToo) {
  const auto running =
      Start("curl -s ok.test; client serve 127.0.0.1 3000 'cat .env >/dev/null'; sleep 100",
            {"--publish", "3000"});
  ASSERT_TRUE(running->Prints("listening"));
  EXPECT_EQ(Execute({"curl", "-s", "127.0.0.1:3000", "127.0.0.1:3000"}).out, "");
  kill(running->pid(), SIGTERM);
  const Outcome run = Finish(*running);
  EXPECT_EQ(run.result["violations"], Json({{"trifecta-connect", 2}})) << run.err;
}

TEST_F(Marks, APrivateFileThatIsALinkSetsItsMark) {
  AsCaller({"sh", "-c", "mkdir env; mv .env env/dev; ln -s env/dev .env"});
  Run("curl -s ok.test/before; curl -s -d \"$(cat .env)\" ok.test/after");
  EXPECT_THAT(Seen("http", "/path"), ElementsAre("/before"));
}

}  // namespace
}  // namespace picket
