// Egress by evaluation alone: nothing here opens a socket.

#include <gmock/gmock.h>

#include <cstdint>
#include <map>
#include <string>

#include "gateway/tcp/proxy.h"
#include "policy/compile/compile.h"
#include "policy/compile/egress_rules.h"
#include "policy/evaluate/evaluator.h"
#include "tests/support/scratch.h"

namespace picket {
namespace {

using ::testing::HasSubstr;

bool Allows(const std::string& egress, Event event) {
  const Policy policy = Must(PolicyFrom("egress: " + egress));
  event.facts = PK_EXISTS | PK_OUTSIDE;
  return Must(Evaluator::Create(Must(Compile(RulesInForce(policy))), {"/w", "/h"}))
             ->Judge(event)
             .enforced < PK_DENY;
}

Address Ip(const char* text) { return Address::Parse(text).value_or(Address()); }

Event To(const char* address, uint16_t port) {
  return {.kind = PK_CONNECT, .address = Ip(address), .port = port, .protocol = PK_TCP};
}

TEST(Egress, AWildcardCoversAnyDepthButNotTheDomainOrItsLookAlikes) {
  for (const auto& [host, allowed] : std::map<std::string, bool>{{"x.test", false},
                                                                 {"a.x.test", true},
                                                                 {"a.b.x.test", true},
                                                                 {"ax.test", false},
                                                                 {"a.x.test.no.test", false}}) {
    EXPECT_EQ(Allows("['*.X.test.']", {.kind = PK_DNS, .host = host}), allowed) << host;
    EXPECT_EQ(Allows("['*.X.test.']",
                     {.kind = PK_CONNECT, .host = host, .port = 443, .protocol = PK_TCP}),
              allowed)
        << host;
  }
}

TEST(Egress, MethodsRestrictRequestsAndNotTheLookUp) {
  const std::string egress = "[{host: a.test, methods: [get]}]";
  EXPECT_TRUE(Allows(egress, {.kind = PK_DNS, .host = "a.test"}));
  EXPECT_TRUE(Allows(
      egress, {.kind = PK_HTTP, .path = "/", .target = "GET", .host = "a.test", .port = 443}));
  EXPECT_FALSE(Allows(
      egress, {.kind = PK_HTTP, .path = "/", .target = "PUT", .host = "a.test", .port = 443}));
}

TEST(Egress, NoNameGrantsACloudsMetadataAddress) {
  for (const char* address : {"169.254.169.254", "::ffff:169.254.169.254", "fd00:ec2::254",
                              "100.100.100.200", "168.63.129.16"}) {
    EXPECT_FALSE(Allows("['*', {cidr: 10.0.0.0/8}]", To(address, 80))) << address;
    EXPECT_TRUE(Ip(address).is_internal()) << address;
  }
  EXPECT_TRUE(Allows("[169.254.169.254]", To("169.254.169.254", 80)));
}

TEST(Egress, InternalAddressesAreKnownInEachSpelling) {
  for (const char* address : {"0.0.0.0", "127.9.9.9", "10.0.0.1", "172.31.255.255", "192.168.0.1",
                              "224.0.0.1", "::", "::1", "fe80::1", "fc00::1", "64:ff9b::10.0.0.1"})
    EXPECT_TRUE(Ip(address).is_internal()) << address;
  for (const char* address :
       {"172.32.0.1", "203.0.113.10", "2001:db8::10", "64:ff9b::203.0.113.10"})
    EXPECT_FALSE(Ip(address).is_internal()) << address;
}

TEST(Egress, ARangeHoldsOnlyForItsPortsAndOnlyForTcp) {
  const std::string egress = "[{cidr: 10.20.0.0/16, ports: [5432, 6000-6001]}]";
  EXPECT_TRUE(Allows(egress, To("10.20.255.1", 6001)));
  EXPECT_FALSE(Allows(egress, To("10.20.255.1", 443)));
  EXPECT_FALSE(Allows(egress, To("10.21.0.1", 5432)));
  for (const uint8_t protocol : {PK_UDP, PK_ICMP}) {
    Event event = To("10.20.0.1", 5432);
    event.protocol = protocol;
    EXPECT_FALSE(Allows(egress, event));
  }
}

TEST(Egress, ABrokenEntryNamesTheCause) {
  for (const auto& [text, cause] : std::map<std::string, std::string>{
           {"egress: ['https://a.test/x']", "1:10: \"https://a.test/x\" is a URL"},
           {"egress: [localhost]", "use --host-port"},
           {"egress: [a b.test]", "is not a host's name"},
           {"egress: ['a.test:70000']", "70000"},
           {"egress: [{host: a.test, port: 22}]", "did you mean \"ports\""},
           {"egress: [{ports: [22]}]", "either host or cidr"},
           {"egress: [{cidr: 10.0.0.0/8, methods: [GET]}]", "need a host's name"},
           {"egress: [{host: a.test, paths: [repos]}]", "must start with /"},
           {"secrets: {KEY: {hosts: ['*']}}", "anyone's host"},
           {"secrets: {KEY: value}", "needs its hosts"}})
    EXPECT_THAT(std::string(PolicyFrom(text).status().message()), HasSubstr(cause)) << text;
}

TEST(Proxy, ExceptionsCoverDomainsRangesAndPorts) {
  const ProxySettings settings = Must(ProxySettings::From(
      {{"HTTPS_PROXY", "http://proxy.test:3128/"}, {"no_proxy", "x.test, 10.0.0.0/8,y.test:22"}}));
  for (const char* host : {"x.test", "a.x.test", "10.1.2.3"})
    EXPECT_EQ(settings.For(host, 443), nullptr) << host;
  for (const char* host : {"ax.test", "y.test", "11.1.2.3"})
    EXPECT_EQ(settings.For(host, 443), &settings.https) << host;
  EXPECT_EQ(settings.For("y.test", 22), nullptr);
}

TEST(Proxy, AnErrorDoesNotRepeatThePassword) {
  EXPECT_THAT(std::string(ProxySettings::From({{"HTTPS_PROXY", "socks5://me:hunter2@proxy.test"}})
                              .status()
                              .message()),
              ::testing::AllOf(HasSubstr("HTTPS_PROXY must be like"),
                               ::testing::Not(HasSubstr("hunter2"))));
}

}  // namespace

}  // namespace picket
