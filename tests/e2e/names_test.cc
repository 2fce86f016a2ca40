// Look-ups beyond an allowed name's address.
#include <sys/mount.h>

#include "base/child.h"
#include "tests/e2e/networked.h"

namespace picket {
namespace {

class Lookups : public NetworkedOnEachTier {
 protected:
  // Asks through Node, whose resolver reads no /etc/hosts. Each of `questions` is "TYPE NAME".
  Outcome Ask(const Words& questions, const Words& flags) {
    workspace_.Write("ask.js", R"(
      (async () => { for (const question of process.argv.slice(2)) {
        const [type, name] = question.split(" ");
        console.log(await require("dns").promises.resolve(name, type).then(
            all => all.map(one => one.name ?? String(one).slice(0, 9)).join(), error => error.code));
      } })())");
    Words command = {FindSystemProgram("node").value_or("node"), "ask.js"};
    command.insert(command.end(), questions.begin(), questions.end());
    return RunDirectly(command, flags);
  }
};
ON_EACH_LINUX_TIER(Lookups);

TEST_P(Lookups, ServicesAndTextsOfAnAllowedHostResolve) {
  const Outcome run = Ask(
      {"SRV _mongodb._tcp.ok.test", "TXT ok.test", "TXT ok.test", "TXT long.test", "MX ok.test"},
      {"--allow", "ok.test", "--allow", "long.test"});
  EXPECT_EQ(run.out, "n1.ok.test\nset=a\nset=a\naaaaaaaaa,bbbbbbbbb,ccccccccc\nENODATA\n")
      << run.err;
  EXPECT_EQ(run.result["violations"], Json::object());
}

TEST_P(Lookups, HarmlessOnesAreNoViolationAndNeverLeave) {
  const Outcome run =
      Ask({"A localhost", "A app.localhost", "A box", "A wpad", "SRV _data._tcp.ok.test",
           "A _http._tcp.ok.test", "TXT _http._data.ok.test"},
          {"--allow", "ok.test", "--name", "box"});
  EXPECT_EQ(run.out,
            "127.0.0.1\n127.0.0.1\n127.0.0.1\nENOTFOUND\nENOTFOUND\nENOTFOUND\nENOTFOUND\n");
  EXPECT_EQ(run.result["violations"], Json::object());
  EXPECT_THAT(Seen("dns", "/name"), IsEmpty());
}

TEST_P(Lookups, EgressAndRulesHoldForEveryType) {
  UseRules("- {id: no-ldap, on: dns, match: {host: '_ldap.*'}, action: deny}");
  const Outcome run = Ask(
      {"TXT no.test", "SRV _mongodb._tcp.no.test", "TXT data.ok.test", "SRV _ldap._tcp.ok.test"},
      {"--allow", "ok.test"});
  EXPECT_EQ(run.out, "ENOTFOUND\nENOTFOUND\nENOTFOUND\nENOTFOUND\n");
  EXPECT_EQ(run.result["violations"], Json({{"no-ldap", 1}, {"picket:egress", 4}}));
  EXPECT_THAT(Seen("dns", "/name"), IsEmpty());
}

TEST_P(Lookups, AShortNameIsSoughtInTheHostsSearchDomains) {
  ASSERT_EQ(mount(files_.Write("resolv.conf", "nameserver 127.0.0.1\nsearch test\n").c_str(),
                  "/etc/resolv.conf", nullptr, MS_BIND, nullptr),
            0);
  flags_.erase(flags_.begin(), flags_.begin() + 2);
  const Outcome run = Run("curl -s http://ok http://api http://no http://x.absent.test",
                          {"--allow", "ok.test", "--allow", "api", "--allow", "x.absent.test"});
  umount("/etc/resolv.conf");
  EXPECT_EQ(run.out, "hello\nhello\nhello\n") << run.err;
  EXPECT_THAT(Seen("dns", "/name"),
              ::testing::Each(::testing::AnyOf("ok.test", "api.test", "api", "x.absent.test")));
}

}  // namespace
}  // namespace picket
