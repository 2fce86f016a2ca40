#include <absl/strings/str_split.h>

#include <csignal>
#include <filesystem>
#include <string>
#include <utility>

#include "base/files.h"
#include "tests/e2e/networked.h"

namespace picket {
namespace {

class Pipelines : public Networked {
 protected:
  Outcome RunSteps(const std::string& steps, Words flags = {}) {
    if (!steps.empty()) workspace_.Write("pipeline.yaml", "version: 1\nsteps:\n" + steps);
    flags.insert(flags.begin(), {"pipeline", "--json", "--resolver", "127.0.0.1", "pipeline.yaml"});
    Outcome run = Picket(flags);
    run.result = Json::object();
    for (const absl::string_view line : absl::StrSplit(run.out, '\n', absl::SkipEmpty())) {
      const Json row = Json::parse(line);
      run.result[TextOf(row, "step")] = row;
    }
    return run;
  }

  static std::string OutputOf(const Json& row, const std::string& name) {
    return ReadFile(TextOf(row, "folder") + "/" + name).value_or("");
  }

  static Json RecordOf(const Json& row, bool first) {
    const Words lines =
        absl::StrSplit(Must(ReadFile(TextOf(row, "trail"))), '\n', absl::SkipEmpty());
    return Json::parse(first ? lines.front() : lines.back());
  }
};

TEST_F(Pipelines, TheExampleRunsWithANetworkOnlyAtItsEnds) {
  std::filesystem::copy(TESTS_FOLDER "/../examples/pipeline", workspace_.path());
  TrustMocks();
  variables_.emplace_back("UPLOAD_TOKEN=real-0123456789");
  const Outcome run = RunSteps("");
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(Seen("http", "/path"), ElementsAre("/", "/links.json"));
  EXPECT_EQ(OutputOf(run.result["parse"], "links.json"), "[]");
  EXPECT_THAT(RecordOf(run.result["parse"], true)["policy"].value("egress", Json::array()),
              IsEmpty());
}

TEST_F(Pipelines, AnOutputIsSealedAndItsMarksTravel) {
  workspace_.Write("source", "");
  workspace_.Write("marks.yaml",
                   "rules: [{id: read, on: file, match: {path: source}, mark: private}]");
  workspace_.Write("heeds.yaml",
                   "egress: [ok.test]\nrules: [{id: closed, on: connect, match: {marked: private}, "
                   "action: deny}]");
  const Outcome run = RunSteps(R"(
- {name: last, needs: middle, policy: heeds.yaml, run: 'curl -s ok.test; ls $PICKET_IN >$PICKET_OUT/seen'}
- {name: first, policy: marks.yaml, tier: process, run: 'cat source; id -u >$PICKET_OUT/user; cp /bin/true $PICKET_OUT; ! touch here'}
- name: middle
  needs: first
  tier: gvisor
  run: 'cd $PICKET_IN/first; ! ./true && ! touch user && ! chmod +x true && [ $(cat user) != $(id -u) ]'
)");
  ASSERT_EQ(run.status, 0) << run.err;
  const Json sealed = RecordOf(run.result["first"], false)["output"];
  EXPECT_THAT(TextOf(sealed, "digest"), ::testing::StartsWith("sha256:"));
  EXPECT_EQ(RecordOf(run.result["middle"], true)["inputs"]["first"], sealed);
  EXPECT_EQ(OutputOf(run.result["last"], "seen"), "middle\n");
  EXPECT_TRUE(run.result["last"]["violations"].contains("closed"));
  EXPECT_THAT(Seen("http"), IsEmpty());
}

TEST_F(Pipelines, AnOutputPastItsLimitsFailsItsStep) {
  const Outcome run = RunSteps(R"(
- {name: link, run: 'ln -s /etc/passwd $PICKET_OUT'}
- {name: pipe, run: 'mkfifo $PICKET_OUT/pipe'}
- {name: size, run: 'truncate -s 2k $PICKET_OUT/big', output: {size: 1KiB}}
- {name: names, run: 'touch $PICKET_OUT/a.sh', output: {names: ["*.json"]}}
- {name: files, run: 'cd $PICKET_OUT; touch a b', output: {files: 1}}
)");
  for (const auto& [step, why] : {std::pair("link", "a link"),
                                  {"pipe", "not a plain file"},
                                  {"size", "output.size"},
                                  {"names", "output.names"},
                                  {"files", "output.files"}})
    EXPECT_THAT(TextOf(run.result[step], "why"), HasSubstr(why));
}

TEST_F(Pipelines, AKilledStepStopsItsDependantsAndResumeRedoesOnlyThose) {
  workspace_.Write("strict.yaml",
                   "rules: [{id: no-date, on: exec, match: {program: date}, action: kill}]");
  const Outcome first = RunSteps(R"(
- {name: one, run: 'echo data >$PICKET_OUT/file'}
- {name: two, needs: one, policy: strict.yaml, run: '[ -e mended ] || date'}
- {name: three, needs: [one, two], run: 'cp $PICKET_IN/one/file $PICKET_OUT'}
)");
  EXPECT_EQ(first.status, 1);
  EXPECT_THAT(first.err, ::testing::AllOf(HasSubstr("step two failed: killed by rule no-date"),
                                          HasSubstr("step three skipped: it needs two")));
  workspace_.Write("mended", "");
  const Outcome second = RunSteps("", {"--resume"});
  EXPECT_EQ(second.result["one"]["trail"], first.result["one"]["trail"]);
  EXPECT_EQ(OutputOf(second.result["three"], "file"), "data\n");
  ASSERT_TRUE(WriteExisting(TextOf(second.result["one"], "folder") + "/file", "evil").ok());
  EXPECT_EQ(RunSteps("", {"--resume"}).result["one"]["state"], "done");
}

TEST_F(Pipelines, ABadPlanIsRefusedBeforeAnythingRuns) {
  for (const auto& [steps, error] :
       {std::pair("- {name: a, run: x, needs: b}\n- {name: b, run: x, needs: a}",
                  "a needs b needs a"),
        {"- {name: a, run: x, needs: fime}", "did you mean \"fine\""},
        {"- {name: a, run: x, policy: absent.yaml}", "absent.yaml"},
        {"- {name: fine, run: x}", "duplicate"}}) {
    const Outcome run =
        RunSteps(absl::StrCat("- {name: fine, workspace: direct, run: touch ran}\n", steps));
    EXPECT_EQ(run.status, 1);
    EXPECT_THAT(run.err, HasSubstr(error));
  }
  EXPECT_FALSE(workspace_.Has("ran"));
}

TEST_F(Pipelines, IndependentStepsRunSideBySideAndCanBePeers) {
  workspace_.Write("peer.yaml",
                   "limits: {timeout: 1m}\negress: [{sandbox: server, ports: [3000]}]");
  const Outcome run = RunSteps(R"(
- {name: client, policy: peer.yaml, run: 'until curl -s server:3000 >$PICKET_OUT/got; do sleep 0.1; done'}
- name: server
  policy: peer.yaml
  run: [python3, -Sc, 'import socket; c = socket.create_server(("", 3000)).accept()[0]; c.recv(999); c.send(b"HTTP/1.0 200 OK\r\n\r\nhi")']
)");
  EXPECT_EQ(OutputOf(run.result["client"], "got"), "hi") << run.err;
}

using Peers = NetworkedOnEachTier;
ON_EACH_LINUX_TIER(Peers);

TEST_P(Peers, OnlyTheNamedPeersNamedPortIsReached) {
  const std::string serve = "client serve 127.0.0.1 3000 & client serve 127.0.0.1 3001";
  const auto db = Start(serve, {"--name", "db", "--result", "/dev/null"});
  UseTier("process");
  UseRules("- {id: alone, on: connect, match: {host: app.peer.invalid}, action: deny}");
  const auto shy = Start(serve, {"--name", "shy", "--result", "/dev/null"});
  for (const auto* server : {&db, &shy}) ASSERT_TRUE((*server)->Prints("listening\nlistening"));
  EXPECT_EQ(Run("curl -s db:3000").out, "");
  UsePolicy("egress: [{sandbox: [db, shy, absent], ports: [3000]}]");
  const Outcome run =
      Run("for peer in db:3000 db:3001 shy:3000 absent:3000; do curl -s $peer || echo no; done",
          {"--name", "app"});
  EXPECT_EQ(run.out, "from inside\nno\nno\nno\n") << run.err;
  EXPECT_THAT(Seen("dns"), IsEmpty());
  for (const char* name : {"db", "shy"}) Picket({"kill", name});
}

TEST_F(Pipelines, WhatAPodCannotHonourIsRefusedBeforeTheClusterIsAsked) {
  files_.Write("bin/kubectl", "#!/bin/sh\necho the cluster was asked >&2; exit 1\n", 0755);
  const auto refusal = [this](const std::string& step, const std::string& policy = "version: 1") {
    workspace_.Write("own.yaml", policy);
    workspace_.Write(
        "pipeline.yaml",
        "steps: [{name: fine, run: id}, {name: odd, run: id, policy: own.yaml, " + step + "}]");
    return Execute({"env", "PATH=" + files_.PathOf("bin"), PICKET_PROGRAM, "pipeline",
                    "--kubernetes", "--image=tools", "pipeline.yaml"})
        .err;
  };
  EXPECT_THAT(refusal("tier: gvisor"), HasSubstr("the cluster was asked"));
  EXPECT_THAT(refusal("tier: microvm"), HasSubstr("step \"odd\" cannot run on Kubernetes: Picket "
                                                  "cannot see into a pod on the microvm tier"));
  EXPECT_THAT(refusal("workspace: direct"), HasSubstr("a pod cannot have workspace: direct"));
  EXPECT_THAT(refusal("mounts: [/opt]"), HasSubstr("a pod cannot have mounts"));
  EXPECT_THAT(refusal("image: ./image.tar"), HasSubstr("can only pull one from a registry"));
  EXPECT_THAT(refusal("", "limits: {pids: 10}"), HasSubstr("a pod cannot have limits.pids"));
  EXPECT_THAT(refusal("", "secrets: {TOKEN: {hosts: [ok.test]}}"),
              HasSubstr("a pod cannot have secrets"));
  EXPECT_THAT(refusal("", "egress: [{host: ok.test, methods: [GET]}]"),
              HasSubstr("egress by method or path"));
  EXPECT_THAT(refusal("tier: gvisor", "egress: [ok.test]"),
              HasSubstr("egress cannot be enforced in a gVisor pod"));
  EXPECT_EQ(Picket({"pipeline", "--image=tools", "pipeline.yaml"}).status, 2);
}

TEST_F(Pipelines, AStepsCommandWaitsAtItsGate) {
  const std::string gate = files_.Write("gate", "");
  Process step({ParentOf(PICKET_PROGRAM) + "/picket-gate", gate, "cat", gate}, "/", Environment());
  ASSERT_TRUE(Eventually([&] {
    return absl::StrContains(ReadFile(absl::StrCat("/proc/", step.pid(), "/wchan")).value_or(""),
                             "sleep");
  }));
  ASSERT_TRUE(ReplaceFile(gate, "open", 0644).ok());
  EXPECT_EQ(step.Wait().out, "open");
}

}  // namespace
}  // namespace picket
