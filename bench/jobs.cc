#include "bench/jobs.h"

#include "absl/strings/str_cat.h"
#include "base/files.h"

namespace picket {

Command InSandbox(const std::string& tier, const Command& command) {
  Command words = {PICKET_PROGRAM, "run", "--tier", tier, "--"};
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

Command UnderReview(const std::string& folder, const Command& rest) {
  Command words = {PICKET_PROGRAM, "run",         "--quiet",     "--workspace-mode",
                   "review",       "--workspace", "../" + folder};
  words.insert(words.end(), rest.begin(), rest.end());
  return words;
}

Command ThroughGateway(const std::string& job) {
  return {PICKET_PROGRAM,        "run", "--quiet",        "--allow", "peer.test:7000", "--add-host",
          "peer.test:127.0.0.1", "--",  "./network-peer", job,       "peer.test"};
}

namespace {

Command InRepository(const Command& flags) {
  Command words = {PICKET_PROGRAM, "run", "--quiet", "--tier", "process", "--workspace", "files10"};
  words.insert(words.end(), flags.begin(), flags.end());
  words.insert(words.end(), {"--", "true"});
  return words;
}

// Each is a function of `bench/work`, which times itself, so the sandbox's start is not in it.
void AddWork(const std::string& name, const Command& work, int rounds, std::vector<Job>& jobs) {
  Command command = {"./work"};
  command.insert(command.end(), work.begin(), work.end());
  Command traced = command;
  traced.insert(traced.begin(), "./trace");
  jobs.push_back(
      {"work, " + name, command, InSandbox("container", command), rounds, Beside::kAgent});
  if (work.back() == "10") return;
  jobs.push_back({"outside, " + name, command, command, rounds, Beside::kIdleSandbox});
  jobs.push_back({"bpftrace, " + name, command, traced, (rounds + 1) / 2, Beside::kNothing});
}

}  // namespace

std::vector<Job> Jobs() {
  const Command grep = {"./work", "search", "1"};
  const auto network = [](const std::string& name, const std::string& job) {
    return Job{name, {"./network-peer", job, "127.0.0.1"}, ThroughGateway(job), 9};
  };
  const auto model = [](const std::string& name, const std::string& size) {
    return Job{
        name,
        {"env", "SSL_CERT_FILE=../peer.crt", "./model_peer.py", size, "127.0.0.1"},
        {"env", "SSL_CERT_FILE=" + ParentOf(CurrentFolder()) + "/peer.crt", PICKET_PROGRAM, "run",
         "--quiet", "--policy", "../model.yaml", "--", "./model_peer.py", size, "peer.test"},
        9};
  };
  const auto review = [](const std::string& tier) {
    return Job{absl::StrCat("review, start of the ", tier, " tier on 100,000 files, against none"),
               UnderReview("empty", {"--tier", tier, "--", "true"}),
               UnderReview("large", {"--tier", tier, "--", "true"}), 31};
  };
  const auto with_rules = [&grep](const char* file) {
    Command command = InSandbox("process", grep);
    command.insert(command.begin() + 2, {"--policy", file});
    return command;
  };
  const Command bubblewrap = {"bwrap",  "--unshare-all", "--ro-bind", "/",    "/",
                              "--proc", "/proc",         "--dev",     "/dev", "true"};
  std::vector<Job> jobs = {
      {"start, process tier, against bubblewrap", bubblewrap, InSandbox("process", {"true"}), 41},
      {"start, container tier, against runc",
       {"runc", "--root", "../runc", "run", "--bundle", "../bundle",
        absl::StrCat("picket-bench-", getpid())},
       InSandbox("container", {"true"}),
       41},
      {"start, with no agent, against srt",
       {"../srt/node_modules/.bin/srt", "true"},
       {"./cold", PICKET_PROGRAM},
       11,
       Beside::kNothing},
      {"start, gvisor tier, against runsc",
       {"runsc", "--root=../runsc", "--platform=systrap", "--network=host", "--ignore-cgroups",
        "--overlay2=none", "--directfs=false", "run", "--bundle=../gvisor", "picket-bench"},
       InSandbox("gvisor", {"true"}),
       21},
      {"start, microvm tier, against a bare boot",
       {"./boot"},
       {PICKET_PROGRAM, "run", "--quiet", "--tier", "microvm", "--allow-emulation", "--result",
        "../microvm.json", "--", "true"},
       5},
      review("process"),
      review("container"),
      {"review, diff of 10 files among 100,000, against among none",
       {PICKET_PROGRAM, "diff", "empty"},
       {PICKET_PROGRAM, "diff", "large"},
       21},
      {"undo, a run in a repository of 100,000 files, against one without", InRepository({}),
       InRepository({"--undo"}), 21},
      {"undo, a run in a repository of 100,000 files, against git status",
       {"git", "-C", "files10", "status", "--short"},
       InRepository({"--undo"}),
       21},
      {"pipeline of 10 steps, against 10 runs",
       {"sh", "-c",
        "cd ../steps; for i in 0 1 2 3 4 5 6 7 8 9; do $0 run --tier process -- true; done",
        PICKET_PROGRAM},
       {PICKET_PROGRAM, "pipeline", "--quiet", "../steps/pipeline.yaml"},
       15},
      {"gvisor tier, grep -r", grep, InSandbox("gvisor", grep), 5},
      {"rules, grep -r under 10,000 against 10", with_rules("../10.yaml"),
       with_rules("../10000.yaml"), 15},
      network("network, a new connection", "connect"),
      network("network, downloading 1 GiB", "download"),
      network("network, uploading 1 GiB", "upload"),
      model("model, to the first streamed byte", "small"),
      model("model, a request of 5 MB", "large"),
  };
  AddWork("C++ build", {"build", "1"}, 9, jobs);
  AddWork("Python tests", {"python_tests", "1"}, 15, jobs);
  for (const auto& [times, files, processes, rounds] :
       {std::tuple("1", "10,000", "2,000", 21), {"10", "100,000", "20,000", 5}}) {
    for (const auto& [name, work] : {std::pair("grep -r", "search"),
                                     {"a second grep -r", "search_again"},
                                     {"git status", "status"},
                                     {"tar x", "unpack"}})
      AddWork(absl::StrCat(name, " on ", files, " files"), {work, times}, rounds, jobs);
    AddWork(absl::StrCat(processes, " short processes"), {"processes", times}, rounds / 2 + 1,
            jobs);
  }
  for (const std::string tier : {"process", "container", "gvisor", "microvm"})
    jobs.push_back({"exec, " + tier + " tier, against bubblewrap",
                    bubblewrap,
                    {PICKET_PROGRAM, "exec", "created", "--", "true"},
                    41,
                    Beside::kAgentForBoth,
                    tier});
  return jobs;
}

}  // namespace picket
