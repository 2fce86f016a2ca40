// What only the microvm tier does. The rest is in the suites that run on every tier.
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>

#include "base/child.h"
#include "base/files.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/networked.h"

namespace picket {
namespace {

class Microvm : public Networked {
 protected:
  void SetUp() override {
    Networked::SetUp();
    UseTier("microvm");
  }

  std::string BusyboxImage() const {
    files_.Write("root/bin/sh", Must(ReadFile("/bin/busybox", 1 << 24)), 0755);
    files_.Write("root/etc/private", "root's\n", 0600);
    return files_.PathOf("root");
  }

  pid_t MonitorOf(const std::string& sandbox) const {
    const std::string members = Must(ReadFile(CgroupsOf(sandbox).at(0) + "/cgroup.procs"));
    for (const absl::string_view pid : absl::StrSplit(members, '\n', absl::SkipEmpty())) {
      if (absl::StartsWith(Must(ReadFile(absl::StrCat("/proc/", pid, "/comm"))), "qemu"))
        return std::stoi(std::string(pid));
    }
    throw std::runtime_error("no monitor is running");
  }
};
RUN_SUITE_IN(Microvm, kMicrovmTier);

TEST_F(Microvm, TheCriticalThreatGetsAKernelOfItsOwnAndNoEgress) {
  const auto picket =
      Start("uname -r; " + Await("go"), {"--threat", "critical", "--name", "closed"});
  ASSERT_TRUE(picket->Prints("cloud"));
  EXPECT_THAT(Picket({"allow", "closed", "ok.test"}).err, HasSubstr("allows no egress"));
  EXPECT_THAT(Must(ReadFile(absl::StrCat("/proc/", MonitorOf("closed"), "/status"))),
              ::testing::AllOf(HasSubstr("Uid:\t60997"), HasSubstr("CapEff:\t0000000000000000"),
                               HasSubstr("Seccomp:\t2")));
  workspace_.Write("go", "");
  const Outcome run = Finish(*picket);
  const Json runtime = run.trail.at(0)["runtime"];
  EXPECT_EQ(run.out, TextOf(runtime, "kernel") + "\n");
  EXPECT_THAT(run.Records("gap"), IsEmpty());
  EXPECT_THAT(ListFolder(state_ + "/machines"),
              Not(::testing::Contains(::testing::StartsWith("run-"))));

  const Outcome strict = Picket({"run", "--tier", "microvm", "--", "true"});
  EXPECT_EQ(strict.status, runtime["emulated"] == true ? 125 : 0) << strict.err;
}

TEST_F(Microvm, ASilentGuestIsEnded) {
  const auto picket = Start("echo up; sleep 100", {"--name", "silent"});
  ASSERT_TRUE(picket->Prints("up"));
  kill(MonitorOf("silent"), SIGSTOP);
  const Outcome run = Finish(*picket);
  EXPECT_EQ(run.status, 137);
  EXPECT_THAT(run.err, HasSubstr("silent for"));
  EXPECT_EQ(run.Records("gap").size(), 1U);
}

TEST_F(Microvm, AMonitorThatStraysIsKilled) {
  const auto picket = Start("echo up; sleep 100", {"--name", "strays"});
  ASSERT_TRUE(picket->Prints("up"));
  const char* script =
      "import os, _socket as s, sys; end = s.socket(s.AF_UNIX); end.bind(sys.argv[2]); "
      "end.listen(1); members = os.open(sys.argv[1], os.O_WRONLY); os.write(members, b'0'); "
      "s.socket(s.AF_UNIX).connect(sys.argv[2]); print('connected')";
  const Outcome stray =
      Execute({"python3", "-Sc", script, CgroupsOf("strays").at(0) + "/cgroup.procs",
               files_.PathOf("socket")});
  EXPECT_EQ(stray.status, 137) << stray.err;
  EXPECT_EQ(Finish(*picket).Hit("picket:runtime-escape")["type"], "connect");
}

TEST_F(Microvm, MarksCrossInBothDirections) {
  workspace_.Write("private", "text");
  UsePolicy(R"(egress: [ok.test]
rules:
- {id: fetched, on: http, match: {path: /taint}, mark: tainted}
- {id: no-date, on: exec, match: {program: date, marked: tainted}, action: deny}
- {id: read, on: file, match: {path: "${workspace}/private"}, mark: private}
- {id: closed, on: http, match: {marked: private}, action: deny})");
  const Outcome run =
      Run("date +one; curl -4so /dev/null ok.test/taint; date +two; cat private >/dev/null; curl "
          "-4so /dev/null ok.test/late");
  EXPECT_EQ(run.out, "one\n") << run.err;
  EXPECT_THAT(Seen("http", "/path"), ElementsAre("/taint"));
}

TEST_F(Microvm, RootInstallsAPackageAndRunsAContainerInSightOfTheSensor) {
  CallAsRoot();
  workspace_.Write(
      "tool/DEBIAN/control",
      "Package: tool\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: none\n");
  workspace_.Write("tool/usr/bin/picket-test-tool", "#!/bin/sh\necho installed\n", 0755);
  ASSERT_EQ(Execute({"dpkg-deb", "-Znone", "-b", "tool"}).status, 0);
  workspace_.Write("box/rootfs/bin/sh", Must(ReadFile("/bin/busybox", 1 << 24)), 0755);
  workspace_.Write("box/rootfs/bin/date", Must(ReadFile("/bin/busybox", 1 << 24)), 0755);
  workspace_.Write("secret/key", "hunter2");
  UseRules(R"(- {id: no-date, on: exec, match: {program: date}, action: deny}
- {id: key, on: file, match: {path: "${workspace}/secret/**"}, action: deny})");
  const Outcome run = Run(
      R"(id -u
mkdir -p /tmp/db/updates; : >/tmp/db/status; dpkg --admindir=/tmp/db -i tool.deb >/dev/null && picket-test-tool
mkdir /tmp/alias; umount secret; mount --rbind . /tmp/alias; cat /tmp/alias/secret/key
probe syscall 321; echo 0 >/proc/sys/kernel/panic; kill -9 1; touch set-id; chmod u+s set-id
cp -r box /tmp; cd /tmp/box; runc spec --rootless; sed -i 's/"terminal": true/"terminal": false/' config.json
echo 'echo inside $$; /bin/date' | runc --root /tmp/runc --rootless=true run box)",
      {"--root", "--env", "PATH=" + Execute({"sh", "-c", "printf %s $PATH"}).out + ":/usr/sbin"});
  EXPECT_EQ(run.out, "0\ninstalled\nEPERM\ninside 1\n") << run.err;
  EXPECT_THAT(run.err, HasSubstr("panic: Permission denied"));
  EXPECT_EQ(run.StrengthOf("key"), "prevented");
  EXPECT_EQ(run.Hit("no-date")["outcome"], "refused");
  EXPECT_FALSE(std::filesystem::exists("/usr/bin/picket-test-tool"));
  EXPECT_EQ(std::filesystem::status(workspace_.PathOf("set-id")).permissions() &
                std::filesystem::perms::set_uid,
            std::filesystem::perms::none);
}

// With an image, Firecracker is the monitor wherever it is installed and can run.
TEST_F(Microvm, DisksCarryTheImageInAndOnlyTheChangesOut) {
  for (const char* name : {"kept", "edited", "gone/deep/file", "moved/file", "swapped"})
    workspace_.Write(name, "old\n");
  const auto picket = Start(
      "cat /etc/private; touch /etc/new; echo new >>edited; rm -r gone swapped; mkdir swapped; mv "
      "moved there; ln -s /etc/passwd link; echo x >tool; chmod 4755 tool; "
      "trap 'exit 0' USR1; echo up; sleep 600 & wait",
      {"--disks", "--root", "--image", BusyboxImage()});
  ASSERT_TRUE(picket->Prints("up"));
  workspace_.Write("kept", "the host's\n");
  // The guest sees no file of the host's, so a signal tells it to end.
  kill(picket->pid(), SIGUSR1);
  const Outcome run = Finish(*picket);
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_EQ(run.out, "root's\nup\n");
  EXPECT_EQ(run.trail.at(0)["runtime"]["files"], "disks");
  EXPECT_THAT(ListFolder(workspace_.path()),
              ElementsAre("ca.crt", "edited", "kept", "link", "swapped", "there", "tool"));
  EXPECT_EQ(workspace_.Read("kept") + workspace_.Read("edited") + workspace_.Read("there/file"),
            "the host's\nold\nnew\nold\n");
  EXPECT_EQ(std::filesystem::read_symlink(workspace_.PathOf("link")), "/etc/passwd");
  EXPECT_EQ(std::filesystem::status(workspace_.PathOf("tool")).permissions(),
            std::filesystem::perms{0755});
  EXPECT_FALSE(files_.Has("root/etc/new"));
}

TEST_F(Microvm, WhatReachedADiskSurvivesAKill) {
  const auto picket = Start("echo saved >file; sync; echo up; sleep 100",
                            {"--disks", "--name", "killed", "--image", BusyboxImage()});
  ASSERT_TRUE(picket->Prints("up"));
  EXPECT_FALSE(workspace_.Has("file"));
  Picket({"kill", "killed"});
  EXPECT_EQ(Finish(*picket).status, 137);
  EXPECT_EQ(workspace_.Read("file"), "saved\n");
}

}  // namespace
}  // namespace picket
