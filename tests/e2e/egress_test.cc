// What gets out of a sandbox, and how it looks from inside.
#include <string>

#include "base/json.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"
#include "tests/e2e/networked.h"

namespace picket {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::StartsWith;

using Egress = NetworkedOnEachTier;
ON_EACH_LINUX_TIER(Egress);
RUN_SUITE_IN(Egress, kGuest61Tracepoints, kGuest612Lsm);

TEST_P(Egress, AnAllowedNameIsReachedAndRecordedWithItsProcessAndBytes) {
  const Outcome run = Run("bash -c 'exec 3<>/dev/tcp/ok.test/7000; printf hello >&3; head -c5 <&3'",
                          {"--allow", "ok.test:7000"});
  EXPECT_EQ(run.out, "hello");
  EXPECT_EQ(run.err, "");
  EXPECT_THAT(Seen("tcp", "/data"), ElementsAre("hello"));
  const Json connect = run.Records("connect", "/protocol", "tcp").at(0);
  const Json close = run.Records("close").at(0);
  for (const Json& record : {run.Records("dns").at(0), connect, close}) {
    EXPECT_EQ(record["host"], "ok.test");
    EXPECT_EQ(record["process"]["program"], "/usr/bin/bash");
  }
  EXPECT_EQ(run.Records("dns").size(), 1U);
  EXPECT_EQ(connect["ip"], kPublicIp);
  EXPECT_EQ(close["connection"], connect["connection"]);
  EXPECT_EQ(close["bytes_sent"], 5);
  EXPECT_EQ(close["bytes_received"], 5);
}

TEST_P(Egress, WithNoEgressNothingGetsOut) {
  UsePolicy("egress: []");
  const Outcome run = Run(
      "getent ahostsv4 marker.no.test || echo unresolved; bash -c ': >/dev/tcp/203.0.113.10/7000' "
      "2>&1");
  EXPECT_THAT(run.out, StartsWith(absl::StrCat(
                           "unresolved\nbash: connect: ",
                           tier_ == "gvisor" ? "Connection refused" : "Operation not permitted")));
  EXPECT_EQ(Mocks().Read("seen.jsonl"), "");
  EXPECT_THAT(run.err,
              HasSubstr("picket: denied dns marker.no.test by getent (not in egress); to "
                        "allow it: --allow marker.no.test next time, or now: picket allow "));
  EXPECT_THAT(run.err, HasSubstr("to allow it: --allow 203.0.113.10:7000"));
  EXPECT_EQ(run.result["violations"], Json({{"picket:egress", 2}}));
}

TEST_F(Networked, OnlyAllowedNamesAreResolvedAndAWildcardCoversWhatIsBelowIt) {
  const Outcome run =
      Run("for h in x.test a.x.test A.b.X.test. ax.test; do curl -sf http://$h/ || echo no; done",
          {"--allow", "*.x.test"});
  EXPECT_EQ(run.out, "no\nhello\nhello\nno\n");
  EXPECT_THAT(Seen("dns", "/name"),
              ::testing::UnorderedElementsAre("a.x.test", "a.x.test", "a.b.x.test", "a.b.x.test"));
  EXPECT_THAT(run.err, HasSubstr("dns x.test by curl (not in egress; nearest: *.x.test)"));
  EXPECT_THAT(run.err, HasSubstr("dns ax.test by curl (not in egress; nearest: *.x.test)"));
}

TEST_F(Networked, TheHostsResolverIsUsedWithoutItsSearchDomains) {
  flags_.erase(flags_.begin(), flags_.begin() + 2);
  const std::string settings =
      files_.Write("resolv.conf", "nameserver 127.0.0.1\nsearch corp.test\noptions ndots:5\n");
  Words command = RunCommand({"sh", "-c", "curl -s ok.test absent.test"}, {"--allow", "*.test"});
  command.insert(command.begin(), {"unshare", "--mount", "sh", "-c",
                                   R"(mount --bind "$0" /etc/resolv.conf && exec "$@")", settings});
  EXPECT_EQ(Execute(command).out, "hello\n");
  EXPECT_THAT(Seen("dns", "/name"), Each(::testing::AnyOf("ok.test", "absent.test")));
}

TEST_F(Networked, AnotherPortOrProtocolOrTheBareAddressFailsAtOnce) {
  const Outcome run =
      Run("client connect ok.test 8080; client datagram ok.test 7000; client connect 203.0.113.10 "
          "7000; client datagram 203.0.113.10 53",
          {"--allow", "ok.test:7000"});
  EXPECT_EQ(run.out, "EPERM\nEPERM\nEPERM\nEPERM\n");
  EXPECT_THAT(Seen("udp"), IsEmpty());
  EXPECT_THAT(Seen("connection"), IsEmpty());
  EXPECT_THAT(run.err,
              HasSubstr("nearest: ok.test on port 7000); to allow it: --allow ok.test:8080"));
  EXPECT_THAT(run.err, HasSubstr("ok.test:7000/udp by client (only TCP leaves a sandbox)"));
}

TEST_F(Networked, RangesAndBothFamiliesWork) {
  UsePolicy("egress: [v6.test, ok.test, {cidr: [10.9.0.0/16, '2001:db8::/64'], ports: [7000]}]");
  const Outcome run =
      Run("curl -s6 v6.test; curl -s4 v6.test; curl -s4 ok.test; client connect 10.9.0.1 7000; "
          "client connect 2001:db8::10 7000; client connect 10.9.0.1 80");
  EXPECT_EQ(run.out,
            "hello\nhello\nhello\nconnected 10.9.0.1 7000\nconnected 2001:db8::10 7000\nEPERM\n");
  EXPECT_EQ(run.Records("close", "/host", "v6.test").at(0)["ip"], "2001:db8::10");
}

TEST_F(Networked, ADeadOrUnansweredIpv6AddressStallsNothing) {
  EXPECT_EQ(Run("curl -s dual.test mute6.test; curl -s6 dual.test", {"--allow", "*.test"}).out,
            "hello\nhello\nhello\n");
}

TEST_F(Networked, ANameLeadsToAnInternalAddressOnlyWhereThatIsGranted) {
  const std::string script = "for h in private loop mixed; do curl -sf $h.test || echo no; done";
  const Outcome refused = Run(script, {"--allow", "*.test"});
  EXPECT_EQ(refused.out, "no\nno\nhello\n");
  EXPECT_EQ(refused.Records("close").at(0)["ip"], kPublicIp);
  EXPECT_EQ(refused.result["violations"], Json({{"picket:internal-address", 2}}));
  EXPECT_THAT(refused.err, HasSubstr("to allow that: --add-host private.test:10.9.0.1"));

  EXPECT_EQ(Run(script, {"--allow", "*.test", "--allow", "10.9.0.0/16", "--add-host",
                         "loop.test:127.0.0.1"})
                .out,
            "hello\nhello\nhello\n");
  EXPECT_EQ(Run(script, {"--allow", "*.test", "--allow", "10.9.0.0/16:5432"}).out,
            "no\nno\nhello\n");
  EXPECT_EQ(Run("curl -s loop.test", {"--add-host", "loop.test:127.0.0.1"}).out, "");
}

TEST_F(Networked, AHostThatRefusesResetsOrHangsLooksAsItWouldWithoutPicket) {
  const std::string script =
      "client connect $0 7004; client send $0 7002 x; client connect $0 7003 1; client send $0 "
      "7001; client connect $1 7000";
  const Outcome run = RunDirectly({"sh", "-c", script, "ok.test", "unrouted.test"},
                                  {"--allow", "*.test:7000-7004"});
  EXPECT_EQ(run.out, "ECONNREFUSED\nENOTCONN\ntimeout\n220 ready\nENETUNREACH\n");
  EXPECT_EQ(Execute({"sh", "-c", "PATH=" + files_.PathOf("bin") + "; " + script, kPublicIp,
                     "198.51.100.1"})
                .out,
            run.out);
  EXPECT_EQ(run.Records("close", "/port", 7004).at(0)["error"], "Connection refused");
  EXPECT_LT(run.Records("connect", "/port", 7004).back()["seq"],
            run.Records("close", "/port", 7004).at(0)["seq"]);
}

TEST_F(Networked, ConnectAndDnsRulesApplyOnTopAndSeeTheProgram) {
  UsePolicy(R"(
egress: ["*.test"]
rules:
- {id: only-curl, on: connect, match: {host: ok.test}, except: [{program: /usr/bin/curl}], action: deny}
- {id: no-getent, on: dns, match: {host: api.test, program: getent}, action: deny}
- {id: by-range, on: connect, match: {cidr: '2001:db8::/64'}, action: deny})");
  const Outcome run =
      Run("curl -s ok.test; client connect ok.test 80; getent ahosts api.test; curl -s v6.test; "
          "client connect api.test 80");
  EXPECT_THAT(run.out, StartsWith("hello\nEPERM\nconnected 198.19.128."));
  EXPECT_EQ(run.Hit("only-curl")["outcome"], "refused");
  EXPECT_EQ(run.Hit("no-getent")["process"]["program"], "/usr/bin/getent");
  EXPECT_THAT(Seen("http", "/headers/host"), ElementsAre("ok.test"));
}

TEST_F(Networked, ADnsRuleKillsOrFreezesBeforeTheWorkloadRunsOn) {
  UsePolicy(
      "egress: ['*.test']\nrules:\n- {id: die, on: dns, match: {host: no.test}, action: kill}\n- "
      "{id: hold, on: dns, match: {host: api.test}, action: freeze}");
  const auto running =
      Start("getent hosts api.test; touch thawed; getent hosts no.test; touch survived",
            {"--name", "asker"});
  ASSERT_TRUE(running->Says("frozen by rule hold"));
  EXPECT_FALSE(workspace_.Has("thawed"));
  EXPECT_EQ(Picket({"resume", "asker"}).status, 0);
  const Outcome run = Finish(*running);
  EXPECT_EQ(run.status, 137);
  EXPECT_EQ(run.result["rule"], "die");
  EXPECT_TRUE(workspace_.Has("thawed"));
  EXPECT_FALSE(workspace_.Has("survived"));
  EXPECT_THAT(Seen("dns"), IsEmpty());
}

TEST_F(Networked, AuditModeOpensNothing) {
  const Outcome run =
      Run("curl -s no.test 203.0.113.10", {"--mode", "audit", "--allow", "ok.test"});
  EXPECT_EQ(run.result["violations"]["picket:egress"], 2);
  EXPECT_EQ(Mocks().Read("seen.jsonl"), "");
}

TEST_F(Networked, WhatIsSentJustBeforeTheExitStillArrives) {
  EXPECT_EQ(
      Run("exec bash -c 'printf last >/dev/tcp/ok.test/7000'", {"--allow", "ok.test:7000"}).status,
      0);
  EXPECT_TRUE(Eventually([] { return Seen("tcp", "/data") == Words{"last"}; }));
}

TEST_F(Networked, TheUploadLimitEndsTheRunBeforeItIsPassed) {
  const Outcome run =
      Run("head -c 3000000 /dev/zero >/tmp/f; curl -sT /tmp/f ok.test/a; curl -sT /tmp/f ok.test/b",
          {"--allow", "ok.test", "--upload", "4MB"});
  EXPECT_EQ(run.status, 137);
  EXPECT_EQ(run.result["limit"], "upload");
  EXPECT_THAT(Seen("http", "/size"), Contains("3000000").Times(1));
  EXPECT_LE(NumberOf(run.Records("close").at(0), "bytes_sent") +
                NumberOf(run.Records("close").at(1), "bytes_sent"),
            4'000'000);
}

TEST_F(Networked, TheCallersProxyCarriesAllButItsExceptions) {
  variables_ = {"HTTPS_PROXY=http://user:p%40ss@127.0.0.1:3128", "http_proxy=127.0.0.1:3128",
                "NO_PROXY=.x.test, other.test"};
  const Outcome run =
      Run("env | grep -i proxy; curl -s --cacert ca.crt https://ok.test http://ok.test/plain "
          "a.x.test https://no.test",
          {"--allow", "*.test"});
  EXPECT_EQ(run.out, "hello\nhello\nhello\n");
  EXPECT_THAT(
      Seen("proxy", "/head"),
      ElementsAre(
          ::testing::AllOf(StartsWith("CONNECT ok.test:443 "), HasSubstr("Basic dXNlcjpwQHNz")),
          StartsWith("GET http://ok.test/plain "), StartsWith("CONNECT no.test:443 ")));
  EXPECT_THAT(Seen("dns", "/name"), Each("a.x.test"));
  EXPECT_THAT(run.err, HasSubstr("the proxy 127.0.0.1:3128 answered 403 for no.test:443"));

  variables_ = {"HTTPS_PROXY=socks5://127.0.0.1:3128"};
  EXPECT_EQ(Run("true", {"--allow", "ok.test"}).status, 125);
  EXPECT_EQ(Run("true").status, 0);
}

TEST_F(Networked, HeavyManyConnectionsAtOnceAreEachServedAndRecorded) {
  const Outcome run =
      Run("curl -sZ --parallel-immediate --parallel-max 200 --no-progress-meter "
          "'ok.test/[1-1000]' | grep -c hello",
          {"--allow", "ok.test"});
  EXPECT_EQ(run.out, "1000\n");
  EXPECT_EQ(run.Records("http").size(), 1000U);
  EXPECT_EQ(run.Records("close").size(), run.Records("connect", "/protocol", "tcp").size());
}

}  // namespace
}  // namespace picket
