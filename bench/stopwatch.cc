#include "bench/stopwatch.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "absl/time/clock.h"
#include "agent/api/client.h"
#include "base/child.h"
#include "base/event_loop.h"
#include "base/files.h"
#include "base/text.h"
#include "bench/created.h"

namespace picket {

namespace {

Command AgentCommandWith(Command flags) {
  flags.insert(flags.begin(), {PICKET_PROGRAM, "agent"});
  return flags;
}

absl::StatusOr<double> Milliseconds(const Command& command) {
  // Starts in quick succession share the kernel's waits, and would flatter whichever came second.
  absl::SleepFor(absl::Milliseconds(50));
  unlink(kMeasuredFile);
  const absl::Duration start = MonotonicNow();
  RETURN_IF_ERROR(RunToEnd(command));
  const double taken = absl::ToDoubleMilliseconds(MonotonicNow() - start);
  double own = 0;
  return absl::SimpleAtod(ReadFile(kMeasuredFile).value_or(""), &own) ? own : taken;
}

// Also adds to `agent_ms`.
absl::StatusOr<double> MillisecondsBeside(const Job& job, std::vector<double>& agent_ms) {
  if (job.beside < Beside::kAgent) return Milliseconds(job.sandboxed);
  const BenchAgent agent;
  std::optional<Background> idle;
  if (job.beside == Beside::kIdleSandbox) {
    unlink("idle");
    idle.emplace(Command{PICKET_PROGRAM, "run", "--quiet", "--tier=process", "--", "sh", "-c",
                         ": >idle; exec sleep inf"});
    RETURN_IF_ERROR(AwaitCondition([] { return access("idle", F_OK) == 0; }, "the idle sandbox"));
  }
  const absl::Duration before = agent.CpuTime();
  absl::StatusOr<double> taken = Milliseconds(job.sandboxed);
  agent_ms.push_back(absl::ToDoubleMilliseconds(agent.CpuTime() - before));
  return taken;
}

}  // namespace

double Quantile(std::vector<double> samples, double share) {
  std::sort(samples.begin(), samples.end());
  return samples.at(std::lround(share * static_cast<double>(samples.size() - 1)));
}

absl::Status AwaitCondition(const std::function<bool()>& condition, const std::string& what) {
  for (const absl::Time end = absl::Now() + absl::Minutes(1); !condition();
       absl::SleepFor(absl::Milliseconds(2))) {
    if (absl::Now() > end) return Error("gave up waiting for ", what);
  }
  return absl::OkStatus();
}

BenchAgent::BenchAgent(const Command& flags) : Background(AgentCommandWith(flags)) {
  // Its answer comes once it has loaded the sensor.
  const auto answers = [] { return AgentClient::Connect(StateFolder::FromEnvironment()).ok(); };
  if (!AwaitCondition(answers, "the agent").ok())
    throw std::runtime_error("the agent did not start");
}

absl::Duration BenchAgent::CpuTime() const {
  clockid_t clock{};
  timespec used{};
  clock_getcpuclockid(pid(), &clock);
  clock_gettime(clock, &used);
  return absl::DurationFromTimespec(used);
}

absl::StatusOr<pid_t> StartCommand(const Command& command) {
  ASSIGN_OR_RETURN(const Fd nothing, Open("/dev/null", O_RDWR));
  const pid_t child = fork();
  if (child == 0) {
    if (PrepareForExec(std::array{nothing.get(), nothing.get(), STDERR_FILENO}).ok()) {
      Say(Exec(FindSystemProgram(command[0]).value_or(command[0]), command, OwnEnvironment())
              .message());
    }
    _exit(127);
  }
  RETURN_IF_ERROR(Check(child, "cannot fork"));
  return child;
}

Background::~Background() {
  kill(pid_, SIGTERM);
  WaitFor(pid_);
}

absl::Status RunToEnd(const Command& command) {
  ASSIGN_OR_RETURN(const pid_t child, StartCommand(command));
  const int status = WaitFor(child);
  return status == 0 ? absl::OkStatus()
                     : Error(CommandLine(command), " ended with status ", status);
}

absl::StatusOr<Json> Compare(const Job& job) {
  std::vector<double> bare;
  std::vector<double> sandboxed;
  std::vector<double> ratios;
  std::vector<double> agent_ms;
  std::optional<BenchAgent> agent;
  if (job.beside == Beside::kAgentForBoth) agent.emplace();
  std::optional<Created> created;
  if (!job.created_tier.empty()) created.emplace(job.created_tier, "created");
  for (int round = 0; round <= job.rounds; ++round) {
    const bool bare_first = round % 2 == 0;
    ASSIGN_OR_RETURN(const double first,
                     bare_first ? Milliseconds(job.bare) : MillisecondsBeside(job, agent_ms));
    ASSIGN_OR_RETURN(const double second,
                     bare_first ? MillisecondsBeside(job, agent_ms) : Milliseconds(job.bare));
    if (round == 0) continue;
    bare.push_back(bare_first ? first : second);
    sandboxed.push_back(bare_first ? second : first);
    ratios.push_back(sandboxed.back() / bare.back());
  }
  Json row = {{"job", job.name},
              {"rounds", job.rounds},
              {"bare_ms", Quantile(bare, 0.5)},
              {"picket_ms", Quantile(sandboxed, 0.5)},
              {"ratio", Quantile(ratios, 0.5)},
              {"ratio_q1", Quantile(ratios, 0.25)},
              {"ratio_q3", Quantile(ratios, 0.75)}};
  if (!agent_ms.empty()) row["agent_cpu_ms"] = Quantile(agent_ms, 0.5);
  return row;
}

}  // namespace picket
