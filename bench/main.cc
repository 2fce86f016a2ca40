// Runs the benchmarks in the current folder, which scripts/bench has prepared.
#include <csignal>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/child.h"
#include "base/files.h"
#include "base/text.h"
#include "bench/stopwatch.h"

namespace picket {
namespace {

Command InSandbox(const std::string& tier, const Command& command) {
  Command words = {PICKET_PROGRAM, "run", "--tier", tier, "--"};
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

std::vector<Job> Jobs() {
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
      script("C++ build", "make -s -B -C project", 9),
      script("grep -r over 10,000 files", "! grep -r absent files", 15),
      script("2,000 short processes", "for i in $(seq 2000); do /bin/true; done", 7),
  };
}

absl::StatusOr<double> ResidentMegabytes(pid_t pid) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(absl::StrCat("/proc/", pid, "/statm")));
  const std::vector<std::string> pages = absl::StrSplit(text, ' ');
  double resident = 0;
  if (!absl::SimpleAtod(pages.at(1), &resident) || resident == 0)
    return Error("the agent is not running");
  return resident * getpagesize() / 1e6;
}

absl::Status RunAll(bool json) {
  ASSIGN_OR_RETURN(const pid_t agent, StartCommand({PICKET_PROGRAM, "agent"}));
  const absl::Cleanup stop_agent = [agent] {
    kill(agent, SIGTERM);
    WaitFor(agent);
  };
  absl::SleepFor(absl::Seconds(1));
  for (const Job& job : Jobs()) {
    ASSIGN_OR_RETURN(const Json row, Compare(job));
    const auto value = [&row](const char* name) { return row[name].get<double>(); };
    std::puts(
        (json ? ToLine(row)
              : absl::StrFormat(
                    "%-42s bare %8.1f ms  picket %8.1f ms  ratio %.3f (%.3f to %.3f, %d rounds)",
                    job.name, value("bare_ms"), value("picket_ms"), value("ratio"),
                    value("ratio_q1"), value("ratio_q3"), job.rounds))
            .c_str());
    std::fflush(stdout);
  }
  ASSIGN_OR_RETURN(const double resident, ResidentMegabytes(agent));
  std::puts(
      (json ? ToLine({{"job", "idle agent"}, {"resident_mb", resident}})
            : absl::StrFormat("%-42s %.1f MB resident", "idle agent, after those jobs", resident))
          .c_str());
  return absl::OkStatus();
}

}  // namespace
}  // namespace picket

int main(int argc, char** argv) {
  const absl::Status status = picket::RunAll(argc > 1 && absl::string_view(argv[1]) == "--json");
  if (!status.ok()) picket::Say(status.message());
  return status.ok() ? 0 : 1;
}
