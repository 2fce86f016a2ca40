// Whom the sandbox's clients trust.
#include "base/child.h"
#include "tests/e2e/networked.h"

namespace picket {
namespace {

using Trust = NetworkedOnEachTier;
ON_EACH_LINUX_TIER(Trust);

TEST_P(Trust, AnAuthorityInAnyOfTheCallersVariablesHoldsWithTlsClosedOrOpened) {
  files_.Write("certs/mock.0", Mocks().Read("ca.crt"));
  for (const std::string& variable : {"SSL_CERT_DIR=" + files_.PathOf("certs"),
                                      "NODE_EXTRA_CA_CERTS=" + Mocks().PathOf("ca.crt")}) {
    for (const char* egress : {"egress: [ok.test]", "egress: [{host: ok.test, methods: [GET]}]"}) {
      variables_ = {variable};
      UsePolicy(egress);
      const Outcome run = Run("curl -sS https://ok.test");
      EXPECT_EQ(run.out, "hello\n") << variable << " " << egress << " " << run.err;
    }
  }
}

TEST_P(Trust, WithoutOneAHostIsNotTrusted) {
  variables_ = {"CURL_CA_BUNDLE=/absent"};
  const Outcome run = Run("curl -sS https://ok.test", {"--allow", "ok.test"});
  EXPECT_EQ(run.status, 60);
  EXPECT_THAT(run.err, HasSubstr("warning: CURL_CA_BUNDLE: cannot open /absent"));
}

TEST_P(Trust, AClientThatPinsIsExplained) {
  TrustMocks();
  UsePolicy("egress: [{host: ok.test, methods: [GET]}]");
  const Outcome run = Run("curl -s --cacert ca.crt --capath /nowhere https://ok.test");
  EXPECT_THAT(run.err, HasSubstr("does not trust the sandbox's authority"));
  EXPECT_THAT(Picket({"why", "last"}).out, HasSubstr("/etc/picket-ca-bundle.crt"));
}

class HeavyTrust : public Networked {
 protected:
  void SetUp() override {
    Networked::SetUp();
    TrustMocks();
    UsePolicy("egress: [{host: ok.test, methods: [GET]}]");
  }
};

TEST_F(HeavyTrust, JavaTrustsOpenedTlsAndSaysNothingOfIt) {
  SKIP_UNLESS(FindSystemProgram("javac"), "needs a JDK");
  workspace_.Write("Get.java", R"(class Get { public static void main(String[] a) throws Exception {
    java.net.URI.create("https://ok.test/").toURL().openStream().transferTo(System.out); } })");
  const Outcome run = Run("java Get.java");
  EXPECT_EQ(run.out, "hello\n");
  EXPECT_EQ(run.err, "");
}

TEST_F(HeavyTrust, AJdksOwnStoreCountsAsTheCallersTrust) {
  SKIP_UNLESS(FindSystemProgram("keytool"), "needs a JDK");
  const std::string jdk = files_.PathOf("home/jdk");
  variables_ = {"JAVA_HOME=" + jdk};
  for (const char* type : {"jks", "pkcs12"}) {
    Host(absl::StrCat(
        "rm -rf ~/jdk; mkdir -p ~/jdk/lib/security; keytool -importcert -noprompt -file ca.crt "
        "-J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE -storepass changeit -keystore "
        "~/jdk/lib/security/cacerts -storetype ",
        type));
    const Outcome run =
        Run("curl -sS https://ok.test; cmp $JAVA_HOME/lib/security/cacerts /etc/picket-ca.jks",
            {"--mount", jdk});
    EXPECT_EQ(run.out, "hello\n") << type << run.err;
    EXPECT_EQ(run.status, 0);
  }
}

TEST_F(HeavyTrust, ChromiumTrustsOpenedTls) {
  SKIP_UNLESS(FindSystemProgram("chromium"), "needs chromium");
  const Outcome run =
      Run("chromium --headless --disable-gpu --disable-background-networking --dump-dom "
          "https://ok.test",
          {"--policy", "picket:browser"});
  EXPECT_THAT(run.out, HasSubstr("hello")) << run.err;
}

}  // namespace
}  // namespace picket
