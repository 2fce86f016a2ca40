// A new sensor takes over running containers.
#include <absl/strings/str_split.h>
#include <bpf/bpf.h>

#include <csignal>

#include "base/files.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/pods.h"

namespace picket {
namespace {

using SensorReplacement = Pods;

TEST_F(SensorReplacement, EveryAttemptIsRefusedAndRecordedOnceAndConnectionsStayOpen) {
  SetPolicy(R"(egress: [ok.test]
rules:
  - {id: no-touch, on: exec, match: {program: touch, parent: sh}, action: deny}
  - {id: taint, on: file, match: {path: private}, action: record, mark: tainted}
  - {id: no-mkdir, on: exec, match: {program: mkdir, marked: tainted}, action: deny}
  - {id: no-own, on: exec, match: {written: true}, action: deny})");
  StartAgent();
  workspace_.Write("talk.py", R"(import os, socket, time
link = socket.create_connection(("ok.test", 80), 60)
print("up", flush=True)
while not os.path.exists("stop"): time.sleep(0.05)
link.sendall(b"GET / HTTP/1.0\r\nHost: ok.test\r\n\r\n")
print(link.recv(12).decode()[-3:])
)");
  const auto pod = StartPod(R"(: >private; cp /usr/bin/true own; python3 talk.py & i=0
until [ -e stop ]; do touch made; sleep 0.02; i=$((i + 1)); done 2>/dev/null
wait; mkdir folder; ./own && echo ran; curl -sm9 203.0.113.10; echo $? $i)");
  ASSERT_TRUE(pod->Prints("up"));
  StopAgent(SIGTERM);
  Json note = Json::parse(files_.Read("state/sensor.json"));
  note["build"] = "older";
  files_.Write("state/sensor.json", note.dump());

  StartAgent();
  const Json ids = Json::parse(files_.Read("state/sensor.json"))["ids"];
  EXPECT_NE(ids["program on_connect4"], note["ids"]["program on_connect4"]);
  EXPECT_TRUE(Eventually(
      [&] { return !Fd(bpf_prog_get_fd_by_id(note["ids"]["program on_connect4"])).valid(); }));
  EXPECT_TRUE(Eventually(
      [&] { return !Fd(bpf_prog_get_fd_by_id(note["ids"]["program on_exec"])).valid(); }));
  // The next agent finds the new one, which held meanwhile.
  StopAgent(SIGTERM);
  StartAgent();
  EXPECT_EQ(Json::parse(files_.Read("state/sensor.json"))["ids"], ids);

  Touch("stop");
  const Outcome run = FinishPod(*pod);
  const Words said = absl::StrSplit(run.out, absl::ByAnyChar(" \n"), absl::SkipEmpty());
  ASSERT_THAT(said, ElementsAre("up", "200", "7", ::testing::_)) << run.err;
  EXPECT_FALSE(workspace_.Has("made") || workspace_.Has("folder"));
  EXPECT_THAT(run.Records("gap"), IsEmpty());
  EXPECT_EQ(run.result["violations"], Json({{"no-touch", std::stoi(said[3])},
                                            {"no-mkdir", 1},
                                            {"no-own", 1},
                                            {"picket:egress", 1}}));
}
RUN_TEST_IN(SensorReplacement, EveryAttemptIsRefusedAndRecordedOnceAndConnectionsStayOpen,
            kGuest61Lsm);

}  // namespace
}  // namespace picket
