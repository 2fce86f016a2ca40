// HTTP/2 in opened TLS, and what `http` records say of a reply in either version.

#include <string>

#include "base/child.h"
#include "tests/e2e/networked.h"

namespace picket {
namespace {

class Http2 : public Networked {
 protected:
  void SetUp() override {
    Networked::SetUp();
    if (IsSkipped() || HasFailure()) return;
    TrustMocks();
    variables_.emplace_back("KEY=real-0123456789");
    UsePolicy(R"(
egress: [{host: ok.test, ports: [443, 8443]}, {host: api.test, ports: [8443], methods: [GET, POST]}]
secrets: {KEY: {hosts: [ok.test]}}
rules: [{id: no-admin, on: http, match: {path: /admin}, action: deny}])");
  }
};

TEST_F(Http2, ASecretGoesToItsHostAloneAndNeverComesBack) {
  const Outcome run = Run(
      R"(for host in ok api; do curl -s -w ' %{http_version} %{http_code}\n' -H "Authorization: Bearer $KEY" https://$host.test:8443/headers; done)");
  EXPECT_THAT(Seen("http2", "/headers/authorization"), ElementsAre("Bearer real-0123456789"));
  EXPECT_THAT(run.out, ::testing::ContainsRegex("Bearer [*]+\"} 2 200\n.* 2 403\n")) << run.err;
}

TEST_F(Http2, EachStreamOfAConnectionIsJudgedAndADenialEndsNoOther) {
  const Outcome run =
      Run("curl -sZ -o /dev/null -w '%{http_code}\\n' "
          "'https://ok.test:8443/{admin,a/../admin,absent}' --path-as-is -o /dev/null "
          "'https://ok.test:8443/[1-150]' | sort | uniq -c | tr -s ' \\n' ' '");
  EXPECT_EQ(run.out, " 150 200 2 403 1 404 ");
  EXPECT_EQ(Seen("http2").size(), 151);
  EXPECT_EQ(run.Records("http").size(), 153);
  EXPECT_LT(run.Records("close").size(), 5);
  ExpectReplayAgrees(run);
}

TEST_F(Http2, LargeBodiesPassWholeInBothDirections) {
  const Outcome run =
      Run("head -c 20000000 /dev/urandom >/tmp/body; for host in ok api; do curl -sS --data-binary "
          "@/tmp/body https://$host.test:8443/mirror | cmp - /tmp/body && echo same; done");
  EXPECT_EQ(run.out, "same\nsame\n") << run.err;
  EXPECT_EQ(run.Records("http", "/bytes_received", 20'000'000).size(), 2);
}

TEST_F(Http2, AGrpcStreamGoesBothWaysAtOnceAndEndsWithItsTrailers) {
  const std::string node = FindSystemProgram("node").value_or("");
  SKIP_UNLESS(!node.empty(), "needs node");
  const Outcome run = RunDirectly({node, "-e", R"(
    const session = require("http2").connect("https://ok.test:8443");
    const call = session.request({":method": "POST", ":path": "/grpc", te: "trailers", "content-type": "application/grpc"});
    let count = 0;
    call.on("data", (echo) => { console.log(String(echo)); count < 3 ? call.write(`ping ${++count}.`) : call.end(); });
    call.on("trailers", (trailers) => console.log(trailers["grpc-status"])).on("close", () => session.close());
    call.write("ping 0.");)"});
  EXPECT_EQ(run.out, "ping 0.\nping 1.\nping 2.\nping 3.\n0\n") << run.err;
}

TEST_F(Http2, ARecordHasTheStatusAndTheSizesInEitherVersion) {
  const Outcome run =
      Run("for port in 443 8443; do curl -s -d 12345 https://ok.test:$port/; done; curl -s "
          "https://ok.test/git/private; curl -s https://ok.test:8443/absent; curl -s "
          "https://ok.test/admin");
  Words seen;
  for (const Json& request : run.Records("http"))
    seen.push_back(absl::StrCat(request.value("status", 0), " ", request.value("bytes_sent", -1),
                                " ", request.value("bytes_received", -1)));
  EXPECT_THAT(
      seen, ElementsAre("200 5 6", "200 5 6", "401 0 0", "404 0 6", ::testing::StartsWith("403")));
  EXPECT_THAT(Picket({"log", "--type", "http", "last"}).out, HasSubstr("/git/private -> 401"));
}

}  // namespace
}  // namespace picket
