#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/files.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {

namespace {

using ConnectRules = OnEachTier;
ON_EACH_SENSED_TIER(ConnectRules);
RUN_SUITE_IN(ConnectRules, kGuest61Tracepoints, kGuest612Lsm);

TEST_P(ConnectRules, ADeniedDestinationIsNeverReached) {
  UseRules(
      "- {id: no-db, on: connect, match: {cidr: [127.0.0.0/8, '::1'], port: 5432}, action: deny}");
  const Outcome run =
      Run("for p in tcp udp; do for ip in 127.0.0.1 ::1 ::ffff:127.0.0.1; do probe $p $ip 5432; "
          "done; done; probe udp ::1 5433");
  EXPECT_EQ(run.out, "EPERM\nEPERM\nEPERM\nEPERM\nEPERM\nEPERM\narrived\nok\n");
  EXPECT_EQ(run.result["violations"]["no-db"], 6);
  EXPECT_EQ(run.Records("connect", "/outcome", "refused").size(), 6U);
  EXPECT_EQ(run.Records("connect", "/ip", "::1").size(), 3U);
  EXPECT_EQ(run.Records("connect", "/port", 5433).at(0)["outcome"], "happened");
  EXPECT_THAT(run.err, HasSubstr("picket: denied connect localhost:5432 by probe (rule no-db)"));
}

TEST_P(ConnectRules, LoopbackIsLocalhostHoweverItIsSpelt) {
  UseRules("- {id: local, on: connect, match: {host: localhost}, action: deny}");
  const Outcome run = Run("for ip in 127.0.0.1 0.0.0.0 ::1 ::; do probe tcp $ip 8080; done");
  EXPECT_EQ(run.out, "EPERM\nEPERM\nEPERM\nEPERM\n");
  EXPECT_EQ(run.Records("connect", "/host", "localhost").size(), 4U);
}

TEST_P(ConnectRules, ARuntimesSocketHearsNothingEvenThroughALink) {
  sockaddr_un address{AF_UNIX, {}};
  workspace_.PathOf("docker.sock").copy(address.sun_path, sizeof(address.sun_path) - 1);
  const Fd mock(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  ASSERT_EQ(bind(mock.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)), 0);
  ASSERT_EQ(chown(address.sun_path, caller_, caller_), 0);
  ASSERT_EQ(listen(mock.get(), 2), 0);
  const auto heard = [&mock] {
    return ReadAll(Fd(accept(mock.get(), nullptr, nullptr)).get(), "the mock", 100)
        .value_or("no one");
  };

  const Outcome run = Run("ln -sf docker.sock alias; probe unix alias");
  EXPECT_EQ(heard(), UsesLsm() ? "no one" : "");
  // To a guest, the file of a socket of the host's leads nowhere.
  if (tier_ == "microvm") return;
  EXPECT_EQ(run.status, 137);
  EXPECT_EQ(run.Hit("escape-runtime-socket")["path"], workspace_.PathOf("docker.sock"));

  UsePolicy("disable: [escape-runtime-socket]");
  EXPECT_EQ(Run("probe unix alias").status, 0);
  EXPECT_EQ(heard(), "hello");
}

using SyscallRules = OnEachTier;
ON_EACH_SENSED_TIER(SyscallRules);
RUN_SUITE_IN(SyscallRules, kGuest61Tracepoints, kGuest612Lsm);

TEST_P(SyscallRules, ACallDeniedByNameOrFlagFails) {
  UseRules(
      "- {id: no-mkdir, on: syscall, match: {name: 'mkdir*'}, action: deny, require: prevented}\n"
      "- {id: no-udp6, on: syscall, match: {name: socket, flags: {all: [AF_INET6, SOCK_DGRAM]}}, "
      "action: deny}");
  const std::string make_socket = absl::StrCat("; probe syscall ", SYS_socket);
  const Outcome run = Run("mkdir made" + make_socket + " 10 2 0" + make_socket + " 10 1 0" +
                          make_socket + " 2 2 0");
  EXPECT_FALSE(workspace_.Has("made"));
  EXPECT_EQ(run.out, "EPERM\nok\nok\n");
  EXPECT_EQ(run.Hit("no-mkdir")["outcome"], "refused");
  EXPECT_EQ(run.Hit("no-udp6")["flags"], Json({"AF_INET6", "SOCK_DGRAM"}));
}

TEST_P(SyscallRules, ARuleThatSeccompCannotExpressKillsAfterTheCall) {
  UseRules("- {id: by-probe, on: syscall, match: {name: mkdirat, program: probe}, action: deny}");
  const Outcome run = Run(
      absl::StrCat("mkdir free; probe syscall ", SYS_mkdirat, " 0xffffff9c made 0755; echo $?"));
  EXPECT_TRUE(workspace_.Has("free"));
  EXPECT_EQ(run.out, "137\n");
  EXPECT_EQ(run.Hit("by-probe")["outcome"], "happened");
}

}  // namespace

}  // namespace picket
