// Runs the benchmarks in the current folder, which scripts/bench has prepared.
#include <absl/strings/match.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/child.h"
#include "base/files.h"
#include "base/text.h"
#include "bench/footprint.h"
#include "bench/long_trail.h"
#include "bench/stopwatch.h"

namespace picket {
namespace {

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

std::vector<Job> Jobs() {
  constexpr const char* kGrep = "! grep -r absent files";
  const auto network = [](const std::string& name, const std::string& job) {
    return Job{name, {"./network-peer", job, "127.0.0.1"}, ThroughGateway(job), 9};
  };
  const auto review = [](const std::string& tier) {
    return Job{absl::StrCat("review, start of the ", tier, " tier on 100,000 files, against none"),
               UnderReview("empty", {"--tier", tier, "--", "true"}),
               UnderReview("large", {"--tier", tier, "--", "true"}), 31};
  };
  const auto script = [](const std::string& name, const std::string& text, int rounds) {
    const Command command = {"sh", "-c", text};
    return Job{name, command, InSandbox("container", command), rounds};
  };
  return {
      {"start, process tier, against bubblewrap",
       {"bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev",
        "true"},
       InSandbox("process", {"true"}),
       41},
      {"start, container tier, against runc",
       {"runc", "--root", "../runc", "run", "--bundle", "../bundle",
        absl::StrCat("picket-bench-", getpid())},
       InSandbox("container", {"true"}),
       41},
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
      {"pipeline of 10 steps, against 10 runs",
       {"sh", "-c",
        "cd ../steps; for i in 0 1 2 3 4 5 6 7 8 9; do $0 run --tier process -- true; done",
        PICKET_PROGRAM},
       {PICKET_PROGRAM, "pipeline", "--quiet", "../steps/pipeline.yaml"},
       15},
      script("C++ build", "make -s -B -C project", 9),
      script("grep -r over 10,000 files", kGrep, 15),
      {"grep -r in the gvisor tier",
       {"sh", "-c", kGrep},
       InSandbox("gvisor", {"sh", "-c", kGrep}),
       5},
      script("2,000 short processes", "for i in $(seq 2000); do /bin/true; done", 7),
      network("network, a new connection", "connect"),
      network("network, downloading 1 GiB", "download"),
      network("network, uploading 1 GiB", "upload"),
  };
}

// Prints each result as it comes.
class Report {
 public:
  explicit Report(bool json) : json_(json) {}

  void Times(const Json& row) const {
    const auto value = [&row](const char* name) { return row[name].get<double>(); };
    Print(row,
          absl::StrFormat("bare %8.3f ms  picket %8.3f ms  ratio %.3f (%.3f to %.3f, %d rounds)",
                          value("bare_ms"), value("picket_ms"), value("ratio"), value("ratio_q1"),
                          value("ratio_q3"), NumberOf(row, "rounds")));
  }

  absl::Status Memory(const std::string& job, const absl::StatusOr<double>& megabytes) const {
    if (megabytes.ok())
      Print({{"job", job}, {"resident_mb", *megabytes}},
            absl::StrFormat("%.1f MB resident", *megabytes));
    return megabytes.status();
  }

  void Print(const Json& row, const std::string& text) const {
    std::puts(
        (json_ ? ToLine(row) : absl::StrFormat("%-42s %s", TextOf(row, "job"), text)).c_str());
    std::fflush(stdout);
  }

 private:
  bool json_;
};

absl::Status ReadLongTrail(const Report& report) {
  constexpr int64_t kRecords = 10'000'000;
  RETURN_IF_ERROR(RunToEnd({PICKET_PROGRAM, "run", "--audit", "../build.jsonl", "--", "make", "-s",
                            "-B", "-C", "project"}));
  std::filesystem::create_directory("../long");
  RETURN_IF_ERROR(WriteLongTrail("../build.jsonl", "../long", kRecords));
  for (const Command& command :
       {Command{PICKET_PROGRAM, "replay", "../long/long.jsonl"},
        {PICKET_PROGRAM, "verify", "--key", "../long/node.pub", "../long/long.jsonl"}}) {
    ASSIGN_OR_RETURN(Json row, TimeReader(command, kRecords));
    const std::string text = ToLine(row);
    row["job"] = "trail of ten million records, " + command[1];
    report.Print(row, text);
  }
  return absl::OkStatus();
}

// Runs the jobs whose names have `only` in them.
absl::Status RunAll(const Report& report, const std::string& only) {
  const auto wanted = [&only](const std::string& name) { return absl::StrContains(name, only); };
  const Background agent({PICKET_PROGRAM, "agent"});
  const Background server({"./network-peer", "serve", "127.0.0.1"});
  absl::SleepFor(absl::Seconds(1));
  for (const char* folder : {"empty", "large"})
    RETURN_IF_ERROR(
        RunToEnd(UnderReview(folder, {"--name", folder, "--", "sh", "-c", "seq 10 | split -l 1"})));
  for (const Job& job : Jobs()) {
    if (!wanted(job.name)) continue;
    ASSIGN_OR_RETURN(const Json row, Compare(job));
    report.Times(row);
  }
  if (const absl::StatusOr<std::string> last = ReadFile("../microvm.json"); last.ok()) {
    const double load =
        static_cast<double>(NumberOf(Json::parse(*last)["resources"], "sensor_load_ns")) / 1e6;
    report.Print({{"job", "of the last microvm start, the sensor's load"}, {"ms", load}},
                 absl::StrFormat("%.0f ms", load));
  }
  if (const std::string name = "network, gateway with 1,000 connections"; wanted(name))
    RETURN_IF_ERROR(report.Memory(name, GatewayMegabytes(ThroughGateway("hold"))));
  if (wanted("trail of ten million records, replay and verify"))
    RETURN_IF_ERROR(ReadLongTrail(report));
  const Command gated =
      InSandbox("process", {"sh", "-c", R"(echo >>"$0" && flock --shared "$0" true)", kGateFile});
  for (const auto& [name, times, at_once] :
       {std::tuple("sandboxes, 200 at once, three times", 600, 200),
        {"sandboxes, 2,000 in a row", 2000, 1}}) {
    if (!wanted(name)) continue;
    ASSIGN_OR_RETURN(Json row, Churn(agent.pid(), gated, times, at_once));
    const std::string text = ToLine(row);
    row["job"] = name;
    report.Print(row, text);
  }
  return report.Memory("idle agent, after those jobs", ResidentMegabytes(agent.pid()));
}

}  // namespace
}  // namespace picket

int main(int argc, char** argv) {
  const bool json = argc > 1 && absl::string_view(argv[1]) == "--json";
  const absl::Status status =
      picket::RunAll(picket::Report(json), argc > (json ? 2 : 1) ? argv[argc - 1] : "");
  if (!status.ok()) picket::Say(status.message());
  return status.ok() ? 0 : 1;
}
