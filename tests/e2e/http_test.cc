// What the gateway makes of TLS and HTTP.
#include <string>

#include "absl/strings/escaping.h"
#include "base/files.h"
#include "base/json.h"
#include "tests/e2e/harness.h"
#include "tests/e2e/networked.h"
#include "tests/support/scratch.h"

namespace picket {
namespace {

using ::testing::StartsWith;

class Http : public Networked {
 protected:
  void SetUp() override {
    Networked::SetUp();
    if (!IsSkipped() && !HasFailure()) TrustMocks();
  }

  // Has TLS opened for api.test, and refuses nothing.
  void OpenApi() { UsePolicy("egress: [ok.test, {host: api.test, paths: ['/**']}]"); }
};

TEST_F(Http, TheNameInTlsAndInHostMustBeTheOneConnectedTo) {
  const Outcome run = Run(R"(curl -sk --connect-to ::ok.test: https://no.test; echo $?
curl -s -H 'Host: no.test' ok.test
curl -s --request-target http://no.test/ ok.test
client send ok.test 80 G 'ET / HT' 'TP/1.1\r\nHost: no.test\r\n\r\n' | head -1
client send ok.test 80 'GET /first HTTP/1.1\r\nHost: ok.test\r\n\r\nGET / HTTP/1.1\r\nHost: no.test\r\n\r\n' | grep ^HTTP/)",
                          {"--allow", "ok.test"});
  EXPECT_EQ(run.out,
            "35\npicket: denied a request to ok.test: its Host header names \"no.test\"\n"
            "picket: denied a request to ok.test: its target and its Host header differ\n"
            "HTTP/1.1 403 Forbidden\r\nHTTP/1.1 200 OK\r\nHTTP/1.1 403 Forbidden\r\n");
  EXPECT_THAT(Seen("http", "/path"), ElementsAre("/first"));
  EXPECT_THAT(run.err,
              HasSubstr("(rule picket:name-mismatch): its TLS greeting names \"no.test\""));
}

TEST_F(Http, TlsIsOpenedOnlyWhereARuleNeedsIt) {
  OpenApi();
  const Outcome run =
      Run("client issuer ok.test; client issuer api.test; curl -s https://ok.test/a "
          "https://api.test/b");
  EXPECT_THAT(run.out,
              ::testing::MatchesRegex("mock-authority\nPicket sandbox CA .*\nhello\nhello\n"));
  ASSERT_EQ(run.Records("http").size(), 1U);
  EXPECT_EQ(run.Records("http")[0]["path"], "/b");
  EXPECT_NE(Run("client issuer api.test").out, Run("client issuer api.test").out);
}

TEST_F(Http, MethodsAndPathsHoldForEachRequestHoweverItIsSpelt) {
  UsePolicy("egress: [{host: api.test, methods: [GET], paths: ['/repos/acme/**']}]");
  const Outcome run = Run(R"(c() { curl -so /dev/null -w '%{http_code} ' --path-as-is "$@"; }
c 'https://api.test/repos/acme/a?x=/y' -o /dev/null https://api.test/repos/other
c -X DELETE https://api.test/repos/acme/a
c -H 'X-HTTP-Method-Override: DELETE' https://api.test/repos/acme/a
for p in acme/../other acme/%2e%2e/other acme/..%2fother acmeX; do c https://api.test/repos/$p; done
c http://api.test/repos/other; client send api.test 443 '\0anything')");
  EXPECT_THAT(run.out, StartsWith("200 403 403 403 403 403 403 403 403 E"));
  EXPECT_THAT(Seen("http", "/path"), ElementsAre("/repos/acme/a?x=/y"));
  EXPECT_THAT(
      run.err,
      HasSubstr(
          "denied http DELETE api.test:443/repos/acme/a by curl (not among the methods and paths"));
}

TEST_F(Http, AnHttpRuleDeniesMarksOrKills) {
  UsePolicy(R"(
egress: [api.test]
rules:
- {id: no-put, on: http, match: {host: api.test, method: PUT}, action: deny, reason: Read only.}
- {id: issues, on: http, match: {path: /issues/**}, mark: untrusted}
- {id: die, on: http, match: {marked: untrusted, method: POST, program: curl}, action: kill})");
  const Outcome run =
      Run("for a in '-XPUT https://api.test/a' '-dx https://api.test/b' https://api.test/issues/1 "
          "'-dx https://api.test/c'; do curl -s $a; done; touch survived");
  EXPECT_EQ(run.out,
            "picket: denied http PUT api.test/a (rule no-put): Read only.\nhello\nhello\n");
  EXPECT_THAT(Seen("http", "/path"), ElementsAre("/b", "/issues/1"));
  EXPECT_EQ(run.result["rule"], "die");
  EXPECT_FALSE(workspace_.Has("survived"));
}

TEST_F(Http, ARequestWithAmbiguousFramingIsRefused) {
  const Outcome run = Run(
      R"(for h in 'Content-Length: 5\r\nTransfer-Encoding: chunked' 'Content-Length: 0\r\nContent-Length: 5' \
  'Transfer-Encoding: gzip, chunked' 'Content-Length : 5' 'X: 1\r\n Content-Length: 5' 'X: 1\nContent-Length: 5'; do
client send ok.test 80 "POST / HTTP/1.1\r\nHost: ok.test\r\n$h\r\n\r\n0\r\n\r\n"; done | grep -c '403 Forbidden')",
      {"--allow", "ok.test"});
  EXPECT_EQ(run.out, "6\n");
  EXPECT_EQ(run.result["violations"], Json({{"picket:bad-request", 6}}));
  EXPECT_THAT(Seen("http"), IsEmpty());
}

TEST_F(Http, StreamsAndWebSocketsPassAsTheyCome) {
  OpenApi();
  EXPECT_EQ(
      Run("client stream https://api.test; client stream http://ok.test; client websocket api.test")
          .out,
      "first\nsecond\nfirst\nsecond\n101\nTrue\nTrue\n");
}

TEST_F(Http, TheEndOfAReplyThatLastsUntilTheHostClosesIsPassedOn) {
  OpenApi();
  // Only a failing test waits this out; after a minute a keep-alive would end the wait anyway.
  const Outcome run = Run("curl -s --max-time 50 https://api.test/echo/close");
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.out, StartsWith("key:"));
  EXPECT_FALSE(run.Records("close").at(0).contains("error"));
}

TEST_F(Http, OneConnectionIsKeptAliveForSeveralRequests) {
  OpenApi();
  const Outcome run =
      Run("curl -s https://api.test/a --next -sIo /dev/null https://api.test/b --next -sdx "
          "https://api.test/c");
  EXPECT_EQ(run.out, "hello\nhello\n");
  const Words peers = Seen("http", "/peer");
  EXPECT_EQ(peers, Words(3, peers.at(0)));
  EXPECT_EQ(run.Records("close").size(), 1U);
  EXPECT_FALSE(run.Records("close").at(0).contains("error"));
}

TEST_F(Http, LargeBodiesPassUnchangedBothWays) {
  OpenApi();
  const Outcome run = Run(R"(head -c 40000000 /dev/urandom >/tmp/f; (sha256sum </tmp/f
for u in https://api.test https://ok.test http://ok.test; do
  curl -sT /tmp/f $u/sha256; curl -sT - $u/sha256 </tmp/f; curl -sT /tmp/f $u/mirror | sha256sum
done) | uniq -c)");
  EXPECT_THAT(run.out, StartsWith("     10 "));
}

class Secrets : public Http {
 protected:
  void SetUp() override {
    Http::SetUp();
    variables_.push_back("TOKEN=" + value_);
    UsePolicy("egress: ['*.test']\nsecrets: {TOKEN: {hosts: [api.test, wrong.test]}}");
  }

  const std::string value_ = "real-0123456789-value";
};

TEST_F(Secrets, TheHostGetsTheValueAndTheWorkloadNever) {
  UseOwnState();  // An agent that starts on demand keeps a log.
  const Outcome run = Run(R"sh(curl -s -H "Authorization: Bearer $TOKEN" https://api.test/headers
curl -s -u "user:$TOKEN" https://api.test/headers; env; cat /proc/*/environ /proc/*/cmdline; grep -r real-0123 /etc /tmp ~ .)sh",
                          {"--env", "TOKEN"});
  const std::string basic = absl::Base64Escape("user:" + value_);
  EXPECT_THAT(Seen("http", "/headers/authorization"),
              ElementsAre("Bearer " + value_, "Basic " + basic));
  EXPECT_THAT(run.out, HasSubstr("TOKEN=picket-"));
  EXPECT_EQ(run.Records("http", "/secrets", "TOKEN").size(), 2U);
  for (const std::string& text :
       {run.out, run.err, Json(run.trail).dump(), Must(ReadFile(state_ + "/agent.log"))}) {
    EXPECT_THAT(text, Not(HasSubstr(value_)));
    EXPECT_THAT(text, Not(HasSubstr(basic)));
  }
}

TEST_F(Secrets, AnEchoIsStarredHoweverAndWheneverItComes) {
  const Outcome run = Run(R"(curl -s -H "X-Key: $TOKEN" https://api.test/echo/plain
for way in plain chunks close gzip deflate; do curl -s --compressed https://api.test/echo/$way; done
curl -s --compressed http://ok.test/echo/gzip http://api.test/echo/chunks
for way in header trailer; do curl -sD- https://api.test/echo/$way | grep -o 'Echo.*[*]'; done
for range in 100-108 109-110 111-126; do curl -sr $range https://api.test/echo/range; done
curl -sr -104 http://ok.test/echo/range | head -1
client upgrade api.test /echo/socket | tr -d '\0\1' | grep -a key)");
  const std::string stars(value_.size(), '*');
  std::string expected;
  for (int i = 0; i < 8; ++i) expected += "key: " + stars + "\n";
  EXPECT_EQ(run.out, absl::StrCat(expected, "Echo: ", stars, "\nEcho: ", stars, "\nkey: ", stars,
                                  "\n***\nkey: ", stars, "\n"));
  EXPECT_EQ(Seen("http", "/headers/x-key").at(0), value_);
}

TEST_F(Secrets, AnEchoOfBasicCredentialsIsStarredOnALaterConnection) {
  const Outcome run = Run(
      R"(curl -so /dev/null -u "u:$TOKEN" https://api.test/echo/plain; curl -s https://api.test/echo/chunks)");
  EXPECT_THAT(run.out, ::testing::MatchesRegex("key: Basic dTp[*]{27}.=\n"));
}

TEST_F(Secrets, AReplyThatCannotBeReadIsWithheld) {
  const Outcome run = Run(R"(for way in zstd transfer part malformed; do
  curl -s -w '%{http_code}\n' -H "X-Key: $TOKEN" https://api.test/echo/$way | tail -1
done
client upgrade api.test /echo/extra | tail -1
client send api.test 80 'GET /echo/plain\r\n\r\n' | grep -c real)");
  EXPECT_EQ(run.out, "502\n502\n502\n502\n\r\n0\n");
  EXPECT_THAT(run.err, HasSubstr("withheld a reply from api.test, which could hide a secret's "
                                 "value: its Content-Encoding is neither gzip nor deflate"));
}

TEST_F(Secrets, StreamsWebSocketsAndLargeBodiesStillPass) {
  const Outcome run = Run(R"(client stream https://api.test; client websocket api.test
head -c 3000000 /dev/urandom >/tmp/f
for u in https://api.test http://ok.test; do curl -sT /tmp/f $u/mirror | cmp - /tmp/f && echo same; done
curl -sw '%{num_connects}\n' https://api.test/a https://api.test/b)");
  EXPECT_EQ(run.out, "first\nsecond\n101\nTrue\nTrue\nsame\nsame\nhello\n1\nhello\n0\n");
}

TEST_F(Secrets, AFileThatIsHardLinkedIntoTheSandboxRefusesTheRun) {
  const std::string token = files_.Write("token", value_);
  UsePolicy("egress: [api.test]\nsecrets: {A: {hosts: api.test, from: {file: token}}}");
  ASSERT_EQ(link(token.c_str(), files_.PathOf("backup").c_str()), 0);
  const Outcome unshared = Run("true");
  EXPECT_EQ(unshared.status, 0) << unshared.err;
  const auto expect_refusal = [&](const std::string& name, const Words& flags) {
    const Outcome run = Run("cat " + name, flags);
    EXPECT_EQ(run.status, 125);
    EXPECT_THAT(run.err, HasSubstr("by its hard link " + name));
  };
  expect_refusal(files_.PathOf("backup"), {"--mount", files_.PathOf("backup")});
  workspace_.Write("deep/other", "");
  ASSERT_EQ(link(token.c_str(), workspace_.PathOf("deep/copy").c_str()), 0);
  for (const char* mode : {"direct", "review"})
    expect_refusal(workspace_.PathOf("deep/copy"), {"--workspace-mode", mode});
}

TEST_F(Secrets, APlaceholderSentElsewhereIsAViolation) {
  const Outcome run = Run(
      R"(curl -s -H "X-Key: $TOKEN" http://api.test; curl -s -u ":$TOKEN" http://ok.test; curl -s $TOKEN.x.test
curl -s -d "$TOKEN" http://ok.test/body)");
  EXPECT_THAT(Seen("http", "/path"), ElementsAre("/body"));
  EXPECT_THAT(Seen("dns", "/name"), ::testing::Each(Not(HasSubstr("picket-"))));
  EXPECT_EQ(run.result["violations"], Json({{"picket:stand-in", 3}, {"picket:stand-in-data", 1}}));
}

TEST_F(Secrets, APlaceholderIsWorthlessInARunWithoutItsSecret) {
  const std::string placeholder = Run("printf %s $TOKEN").out;
  UsePolicy("egress: [api.test]");
  Run("curl -s -H 'X-Key: " + placeholder + "' http://api.test");
  EXPECT_THAT(Seen("http", "/headers/x-key"), ElementsAre(placeholder));
}

TEST_F(Secrets, AHostThatIsNotVerifiedGetsNothing) {
  const std::string request = R"(curl -sk -H "X-Key: $TOKEN" https://)";
  EXPECT_THAT(Run(request + "wrong.test").err,
              HasSubstr("its certificate is not trusted: hostname mismatch"));
  variables_.erase(variables_.begin());
  EXPECT_EQ(Run(request + "api.test").result["violations"], Json({{"picket:unverified-host", 1}}));
  EXPECT_THAT(Seen("http"), IsEmpty());
}

TEST_F(Secrets, AFileIsReadAsEditorsSaveIt) {
  files_.Write("token",
               "\xef\xbb\xbf"
               "from-the-file \r\n");
  UsePolicy(
      "egress: [api.test]\nsecrets:\n  A: {hosts: api.test, from: {file: token}}\n  B: {hosts: "
      "api.test, optional: true}");
  EXPECT_EQ(Run(R"(curl -s -H "X-Key: $A" https://api.test; echo ${B-unset})").out,
            "hello\nunset\n");
  EXPECT_THAT(Seen("http", "/headers/x-key"), ElementsAre("from-the-file"));
}

TEST_F(Secrets, OneThatIsMissingOrWouldBeExposedRefusesTheRun) {
  const auto refusal = [this](const std::string& script, const Words& flags = {}) {
    const Outcome run = Run(script, flags);
    EXPECT_EQ(run.status, 125);
    EXPECT_THAT(run.err + run.result.dump(), Not(HasSubstr(value_)));
    return run.err;
  };
  EXPECT_THAT(refusal("echo " + value_),
              HasSubstr("the command holds the value of the secret TOKEN"));
  EXPECT_THAT(refusal("env", {"--env", "COPY=" + value_}),
              HasSubstr("a variable for the workload holds"));
  UsePolicy("secrets: {ABSENT: {hosts: api.test}}");
  EXPECT_THAT(refusal("true"),
              HasSubstr("team.yaml:1:11: the secret ABSENT: the variable ABSENT is not set"));
  UsePolicy("secrets: {A: {hosts: api.test, from: {file: " + workspace_.Write("token", value_) +
            "}}}");
  EXPECT_THAT(refusal("true"), HasSubstr("the workload could read"));
  UsePolicy("secrets: {A: {hosts: api.test, from: {file: " + files_.Write("token", "one\ntwo") +
            "}}}");
  EXPECT_THAT(refusal("true"), HasSubstr("must be one line"));
}

}  // namespace
}  // namespace picket
