// Runs the benchmarks in the current folder, which scripts/bench has prepared.
#include <re2/re2.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/child.h"
#include "base/files.h"
#include "base/text.h"
#include "bench/containers.h"
#include "bench/created.h"
#include "bench/enforcement.h"
#include "bench/footprint.h"
#include "bench/jobs.h"
#include "bench/long_trail.h"
#include "bench/stopwatch.h"

namespace picket {
namespace {

// Prints each result as it comes.
class Report {
 public:
  explicit Report(bool json) : json_(json) {}

  void Times(const Json& row) const {
    const auto value = [&row](const char* name) { return row[name].get<double>(); };
    Print(row,
          absl::StrFormat("without %8.3f ms  with %8.3f ms  ratio %.3f (%.3f to %.3f, %d rounds)",
                          value("bare_ms"), value("picket_ms"), value("ratio"), value("ratio_q1"),
                          value("ratio_q3"), NumberOf(row, "rounds")) +
              (row.contains("agent_cpu_ms")
                   ? absl::StrFormat("  agent %.1f ms", value("agent_cpu_ms"))
                   : ""));
  }

  absl::Status Figures(const std::string& job, absl::StatusOr<Json> row) const {
    RETURN_IF_ERROR(row.status());
    const std::string text = ToLine(*row);
    (*row)["job"] = job;
    Print(*row, text);
    return absl::OkStatus();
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
    RETURN_IF_ERROR(report.Figures("trail of ten million records, " + command[1],
                                   TimeReader(command, kRecords)));
  }
  return absl::OkStatus();
}

// Runs the jobs whose names `only` matches.
absl::Status RunAll(const Report& report, const RE2& only) {
  const auto wanted = [&only](const std::string& name) { return RE2::PartialMatch(name, only); };

  const Background server({"./network-peer", "serve", "127.0.0.1"});
  const Background model({"./model_peer.py", "serve", "127.0.0.1"});
  std::vector<Job> jobs = Jobs();
  std::erase_if(jobs, [&wanted](const Job& job) { return !wanted(job.name); });
  const auto any_job = [&jobs](absl::string_view words) {
    return std::ranges::any_of(
        jobs, [words](const Job& job) { return absl::StrContains(job.name, words); });
  };
  if (any_job("100,000")) RETURN_IF_ERROR(RunToEnd({"./make-files", "10"}));
  if (any_job("review, diff")) {
    const BenchAgent agent;
    for (const char* folder : {"empty", "large"})
      RETURN_IF_ERROR(RunToEnd(
          UnderReview(folder, {"--name", folder, "--", "sh", "-c", "seq 10 | split -l 1"})));
  }
  for (const Job& job : jobs) {
    ASSIGN_OR_RETURN(const Json row, Compare(job));
    report.Times(row);
  }
  if (const absl::StatusOr<std::string> last = ReadFile("../microvm.json"); last.ok()) {
    const double load =
        static_cast<double>(NumberOf(Json::parse(*last)["resources"], "sensor_load_ns")) / 1e6;
    report.Print({{"job", "of the last microvm start, the sensor's load"}, {"ms", load}},
                 absl::StrFormat("%.0f ms", load));
  }
  for (const auto& [name, measure] : {std::pair("rules, a decision and a check", &MeasureRules),
                                      {"records, 400,000 a second", &MeasureRecording},
                                      {"kill, from the violation", &MeasureKills},
                                      {"idle agent", &MeasureIdleAgent},
                                      {"exec, 10,000 times", &MeasureManyExecs},
                                      {"containers, 250 guarded", &MeasureContainers},
                                      {"containers, a policy change", &MeasurePolicyChange}}) {
    if (wanted(name)) RETURN_IF_ERROR(report.Figures(name, measure()));
  }
  for (const std::string tier : {"process", "container"}) {
    if (const std::string name = "sandboxes, 200 idle, " + tier; wanted(name))
      RETURN_IF_ERROR(report.Figures(name, MeasureIdleSandboxes(tier)));
  }
  const BenchAgent agent;
  if (const std::string name = "network, gateway with 1,000 connections"; wanted(name))
    RETURN_IF_ERROR(report.Memory(name, GatewayMegabytes(ThroughGateway("hold"))));
  if (wanted("trail of ten million records, replay and verify"))
    RETURN_IF_ERROR(ReadLongTrail(report));
  const Command gated =
      InSandbox("process", {"sh", "-c", R"(echo >>"$0" && flock --shared "$0" true)", kGateFile});
  for (const auto& [name, times, at_once] :
       {std::tuple("sandboxes, 20 at once, three times", 60, 20),
        {"sandboxes, 200 at once, three times", 600, 200},
        {"sandboxes, 2,000 in a row", 2000, 1}}) {
    if (!wanted(name)) continue;
    RETURN_IF_ERROR(report.Figures(name, Churn(agent.pid(), gated, times, at_once)));
  }
  return absl::OkStatus();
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
