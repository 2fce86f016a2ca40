// Real clients, with no settings for the gateway, against a host whose TLS is left closed and one
// whose TLS is opened.
#include <string>

#include "absl/strings/str_cat.h"
#include "base/child.h"
#include "base/json.h"
#include "tests/e2e/harness.h"
#include "tests/e2e/networked.h"
#include "tests/support/scratch.h"

namespace picket {
namespace {

class HeavyClients : public Networked, public ::testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    Networked::SetUp();
    if (IsSkipped() || HasFailure()) return;
    for (const char* program : {"dropbear", "git", "jq", "node", "npm", "pip3", "ssh"})
      SKIP_UNLESS(FindSystemProgram(program), absl::StrCat("needs ", program));
    if (!Mocks().Has("git/project.git"))
      ASSERT_EQ(
          Process({TESTS_FOLDER "/mocks/publish"}, Mocks().path(), Environment()).Wait().status, 0);
    tier_ = "container";
    UsePolicy(GetParam() ? "egress: [{host: ok.test, paths: ['/**']}]" : "egress: [ok.test]");
    if (GetParam()) return TrustMocks();
    // With TLS closed, the client itself has to trust the mocks, as it would without Picket.
    for (const char* name : {"CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "PIP_CERT"})
      flags_.insert(flags_.end(), {"--env", absl::StrCat(name, "=", workspace_.PathOf("ca.crt"))});
  }

  std::string Output(const std::string& script) {
    const Outcome run = Run(script);
    EXPECT_EQ(run.status, 0) << run.err;
    EXPECT_EQ(run.result["violations"], Json::object()) << run.err;
    EXPECT_EQ(run.Records("http").empty(), !GetParam());
    return run.out;
  }
};
INSTANTIATE_TEST_SUITE_P(, HeavyClients, ::testing::Bool(),
                         [](const auto& opened) { return opened.param ? "Opened" : "Closed"; });

TEST_P(HeavyClients, CurlAndNodesFetchGetAPage) {
  EXPECT_EQ(
      Output(
          R"sh(curl -sS https://ok.test && node -e 'fetch("https://ok.test").then(r => r.text()).then(console.log)')sh"),
      "hello\nhello\n\n");
}

TEST_P(HeavyClients, GitClonesAndPushesOverHttps) {
  const std::string branch = GetParam() ? "opened" : "closed";
  EXPECT_EQ(Output("git clone -q https://ok.test/git/project.git && cd project && cat README && "
                   "git push -q origin main:" +
                   branch),
            "cloned\n");
  EXPECT_TRUE(Mocks().Has("git/project.git/refs/heads/" + branch));
}

TEST_P(HeavyClients, PipInstalls) {
  EXPECT_EQ(Output("pip3 install -q --disable-pip-version-check --target . --index-url "
                   "https://ok.test/simple greeting && python3 greeting.py"),
            "installed\n");
}

TEST_P(HeavyClients, NpmInstalls) {
  EXPECT_EQ(Output("npm install --silent --no-audit --no-update-notifier --prefix . --registry "
                   "https://ok.test greeting && node node_modules/greeting"),
            "installed\n");
}

TEST_P(HeavyClients, GitClonesOverSsh) {
  const Scratch home;
  const Process server({"unshare", "--mount", TESTS_FOLDER "/mocks/serve-ssh"}, home.path(),
                       {"PATH=/usr/sbin:/usr/bin:/bin"});
  ASSERT_TRUE(server.Says("Not backgrounding"));
  workspace_.Write("key", home.Read("client-key"), 0600);
  const Outcome run =
      Run("git -c core.sshCommand='ssh -i key -o StrictHostKeyChecking=no' clone -q root@ok.test:" +
              Mocks().PathOf("git/project.git") + " && cat project/README",
          {"--allow", "ok.test:22"});
  EXPECT_EQ(run.out, "cloned\n") << run.err;
  EXPECT_EQ(run.result["violations"], Json::object());
}

}  // namespace
}  // namespace picket
