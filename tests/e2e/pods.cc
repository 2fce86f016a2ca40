#include "tests/e2e/pods.h"

#include <csignal>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "audit/trail/node_key.h"
#include "base/child.h"
#include "base/files.h"
#include "policy/evaluate/text_fields.h"

namespace picket {

void Pods::SetUp() {
  Networked::SetUp();
  if (IsSkipped() || HasFailure()) return;
  UseTier("container");
  if (IsSkipped()) return;
  CallAsRoot();
  UseOwnState();
  ASSERT_TRUE(cgroup_.emplace(Must(FindCgroupLayout()), absl::StrCat("picket-test-", getpid()))
                  .Create({})
                  .ok());
  std::filesystem::create_directories(files_.PathOf("policies"));
  std::filesystem::create_directories(files_.PathOf("pods"));
  files_.Write("token", "test-token\n");
  files_.Write("ca.crt", Mocks().Read("ca.crt"));
  files_.Write("seen.jsonl", "");
  files_.Write("ctr", absl::StrCat("#!/bin/sh\nexec cat ", files_.path(), "/labels/\"$5\"\n"),
               0755);
  files_.Write("root/etc/passwd", "root:x:0:0::/root:/bin/sh\n");
  files_.Write(
      "root/etc/resolv.conf",
      "nameserver 127.0.0.1\nsearch work.svc.cluster.test svc.cluster.test\noptions ndots:5\n");
  for (const char* folder : {"bin", "lib", "lib64"})
    std::filesystem::create_symlink(absl::StrCat("usr/", folder),
                                    files_.PathOf(absl::StrCat("root/", folder)));
  std::filesystem::copy_file(PROBE_PROGRAM, files_.PathOf("bin/probe"));
  api_.emplace(Words{"python3", "-B", TESTS_FOLDER "/mocks/kubernetes.py", Mocks().path()},
               files_.path(), Environment());
  ASSERT_TRUE(api_->Prints("ready"));
}

void Pods::TearDown() {
  if (cgroup_) {
    EXPECT_TRUE(cgroup_->Kill().ok());
    EXPECT_EQ(Picket({"retire"}).status, 0);
    EXPECT_FALSE(files_.Has("state/pins"));
    if (agent_) kill(agent_->pid(), SIGTERM);
    if (const std::string log = agent_ ? agent_->Wait().err : ""; HasFailure())
      ADD_FAILURE() << log;
    EXPECT_TRUE(cgroup_->Remove().ok());
  }
  Networked::TearDown();
}

void Pods::SetPolicy(const std::string& body, const std::string& name, const std::string& select) {
  const auto loads = [this] {
    return Metric("picket_policy_loads_total{result=\"valid\"}") +
           Metric("picket_policy_loads_total{result=\"invalid\"}");
  };
  const double before = agent_ ? loads() : 0;
  std::filesystem::rename(files_.Write("draft", absl::StrCat("select: ", select, "\n", body)),
                          files_.PathOf("policies/" + name + ".yaml"));
  if (agent_) EXPECT_TRUE(Eventually([&] { return loads() > before; }));
}

void Pods::UseNri() {
  nri_.emplace(Words{"python3", "-B", TESTS_FOLDER "/mocks/nri.py", "serve"}, files_.path(),
               Environment());
  ASSERT_TRUE(nri_->Prints("ready"));
}

void Pods::StartAgent(const std::string& more_configuration) {
  const std::string file = files_.Write(
      "agent.yaml",
      absl::StrCat(
          files_.Read("state/agent.yaml"), more_configuration,
          "metrics: 9464\ncontainers:\n  policies: policies\n  wait: 300ms\n  exempt: "
          "[\"system/*\"]\n  cgroups: ",
          cgroup_->path(),
          "\n  kubernetes: {node: node-1, server: \"https://localhost:6443\", credentials: ",
          files_.path(), kubernetes_, "}\n", nri_ ? "  nri: nri.sock\n" : ""));
  agent_.emplace(Words{PICKET_PROGRAM, "agent", "--config", file}, "/", Environment());
  ASSERT_TRUE(
      Eventually([this] { return Execute({"curl", "-fs", "127.0.0.1:9464/readyz"}).status == 0; }));
}

void Pods::StopAgent(int signal) {
  kill(agent_->pid(), signal);
  agent_->Wait();
  agent_.reset();
}

std::string Pods::IdOf(const TestPod& pod) const {
  return Sha256(absl::StrCat(files_.path(), pod.name, starts_.at(pod.name)));
}

std::string Pods::CgroupOf(const TestPod& pod) const {
  return pod.systemd_layout ? absl::StrCat("/kubepods-pod0_", pod.name, ".slice/cri-containerd-",
                                           IdOf(pod), ".scope")
                            : absl::StrCat("/pod0-", pod.name, "/", IdOf(pod));
}

Json Pods::Bundle(const std::string& script, const TestPod& pod) const {
  Json mounts = {{{"destination", "/proc"}, {"type", "proc"}},
                 {{"destination", "/dev"}, {"type", "tmpfs"}, {"source", "tmpfs"}}};
  for (const auto& [from, to] : {std::pair<std::string, std::string>("/usr", "/usr"),
                                 {files_.PathOf("bin"), "/tools"},
                                 {workspace_.path(), "/work"}})
    mounts.push_back({{"destination", to},
                      {"type", "bind"},
                      {"source", from},
                      {"options", {"rbind", to == "/work" ? "rw" : "ro"}}});
  Json config = {{"ociVersion", "1.0.2"},
                 {"root", {{"path", files_.PathOf("root")}}},
                 {"process",
                  {{"args", {"sh", "-c", script}},
                   {"env", Json::array({"PATH=/tools:/usr/bin"})},
                   {"cwd", "/work"},
                   {"user", {{"uid", 0}, {"gid", 0}}}}},
                 {"mounts", mounts},
                 {"linux",
                  {{"cgroupsPath", cgroup_->OciPath() + CgroupOf(pod)},
                   {"namespaces", {{{"type", "pid"}}, {{"type", "mount"}}}}}},
                 {"annotations", pod.labels}};
  Json capabilities = Json::array();
  for (const absl::string_view name : kCapabilityNames) {
    if (pod.is_privileged || name == "net_raw")
      capabilities.push_back("CAP_" + absl::AsciiStrToUpper(name));
  }
  for (const char* set : {"bounding", "effective", "permitted"})
    config["process"]["capabilities"][set] = capabilities;
  if (!pod.space.empty())
    config["annotations"] = {{"io.kubernetes.cri.sandbox-namespace", pod.space},
                             {"io.kubernetes.cri.sandbox-name", pod.name},
                             {"io.kubernetes.cri.sandbox-id", pod.name},
                             {"io.kubernetes.cri.container-name", "main"},
                             {"io.kubernetes.cri.image-name", "tools:1"}};
  if (!pod.seccomp.is_null()) config["linux"]["seccomp"] = pod.seccomp;
  if (pod.has_hook && pod.nri.empty() && !pod.space.empty())
    config["hooks"]["createRuntime"] = Json::array(
        {{{"path", HOOK_PROGRAM},
          {"env", Words{"PICKET_STATE_DIR=" + state_, "PICKET_CTR=" + files_.PathOf("ctr")}}}});
  return config;
}

void Pods::Announce(const TestPod& pod, const std::string& phase) {
  Json object = {{"metadata",
                  {{"namespace", pod.space},
                   {"name", pod.name},
                   {"uid", "0-" + pod.name},
                   {"labels", pod.labels}}}};
  if (!phase.empty())
    object["status"]["containerStatuses"] =
        Json::array({{{"name", "main"},
                      {"image", "tools:1"},
                      {"containerID", "containerd://" + IdOf(pod)},
                      {"state", {{phase, {{"startedAt", "2999-01-01T00:00:00Z"}}}}}}});
  ASSERT_TRUE(ReplaceFile(files_.PathOf("pods/" + pod.name), ToLine(object), 0644).ok());
}

std::unique_ptr<Process> Pods::StartPod(const std::string& script, const TestPod& pod) {
  starts_[pod.name]++;
  if (pod.listed && !pod.space.empty()) Announce(pod, "");
  Labels labels = pod.labels;
  labels["io.kubernetes.pod.uid"] = "0-" + pod.name;  // as the kubelet adds it
  files_.Write("labels/" + pod.name, ToLine({{"Labels", labels}}));
  const std::string bundle =
      ParentOf(files_.Write(IdOf(pod) + "/config.json", ToLine(Bundle(script, pod))));
  Words command = {*FindSystemProgram(pod.runtime.ends_with("runc") ? "runc" : "runsc"), "--root",
                   files_.PathOf("runtime")};
  if (!pod.nri.empty()) {
    if (pod.runtime != "runc") command[0] = pod.runtime;
    const std::string mock = TESTS_FOLDER "/mocks/nri.py";
    command.insert(command.begin(), {"python3", "-B", mock, "run", pod.nri});
    command.push_back(IdOf(pod));
    return std::make_unique<Process>(command, files_.path(), Environment());
  }
  if (pod.runtime != "runc") {
    // It cannot make its own cgroups on every host, so it is born in one.
    std::filesystem::create_directories(cgroup_->path() + CgroupOf(pod));
    command.insert(command.begin(), {"sh", "-c", "echo 0 >\"$0/cgroup.procs\" && exec \"$@\"",
                                     cgroup_->path() + CgroupOf(pod)});
    command.insert(command.end(),
                   {"--platform=systrap", pod.is_offline ? "--network=none" : "--network=host",
                    "--ignore-cgroups", "--overlay2=none"});
  }
  if (pod.runtime == "traced")
    command.push_back("--pod-init-config=" +
                      files_.Write("trace.json", Picket({"agent", "--gvisor-config"}).out));
  if (pod.space.empty() && pod.runtime == "runc")
    command.insert(command.begin(), {HOOK_PROGRAM, "--runtime"});
  command.insert(command.end(), {"run", "--bundle", bundle, IdOf(pod)});
  return std::make_unique<Process>(command, "/", Environment());
}

Outcome Pods::ExecIn(const TestPod& pod, const std::string& script) const {
  return Execute(
      {"runc", "--root", files_.PathOf("runtime"), "exec", IdOf(pod), "sh", "-c", script});
}

Words Pods::TrailsOf(const TestPod& pod) const {
  Words trails = StateFolder(state_).ReadableTrails();
  std::erase_if(trails, [&](const std::string& trail) {
    return !absl::StrContains(trail, IdOf(pod).substr(0, 12));
  });
  return trails;
}

std::vector<Json> Pods::RecordsOf(const std::string& trail) {
  std::vector<Json> records;
  for (const absl::string_view line :
       absl::StrSplit(Must(ReadFile(trail, 1 << 30)), '\n', absl::SkipEmpty()))
    records.push_back(Json::parse(line, nullptr, false));
  return records;
}

Outcome Pods::FinishPod(Process& process, const TestPod& pod) const {
  Outcome outcome = process.Wait();
  if (TrailsOf(pod).empty()) return outcome;
  EXPECT_TRUE(Eventually([&] {
    const Json last = RecordsOf(TrailsOf(pod).back()).back();
    return TextOf(last, "type") == "end" && !last.contains("next");
  }));
  for (const std::string& trail : TrailsOf(pod)) {
    const Outcome page = {.result = {{"trail", trail}}, .trail = RecordsOf(trail)};
    const Outcome verified = Picket({"verify", "--json", trail});
    EXPECT_EQ(verified.Lines().at(0)["state"], "whole") << verified.out;
    ExpectReplayAgrees(page);
    outcome.trail.insert(outcome.trail.end(), page.trail.begin(), page.trail.end());
  }
  outcome.result = outcome.trail.back();
  return outcome;
}

Outcome Pods::RunPod(const std::string& script, const TestPod& pod) {
  return FinishPod(*StartPod(script, pod), pod);
}

double Pods::Metric(const std::string& sample) const {
  const std::string text = Execute({"curl", "-fs", "127.0.0.1:9464/metrics"}).out;
  const size_t at = text.find("\n" + sample + " ");
  return at == std::string::npos ? -1 : std::stod(text.substr(at + sample.size() + 2));
}

bool Pods::IsReported(const std::string& text) const {
  return Eventually([&] { return absl::StrContains(files_.Read("seen.jsonl"), text); });
}

}  // namespace picket
