#include "bench/stopwatch.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "absl/time/clock.h"
#include "base/child.h"
#include "base/event_loop.h"
#include "base/files.h"
#include "base/text.h"

namespace picket {

namespace {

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

double Quantile(std::vector<double> samples, double share) {
  std::sort(samples.begin(), samples.end());
  return samples.at(std::lround(share * static_cast<double>(samples.size() - 1)));
}

}  // namespace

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
  for (int round = 0; round <= job.rounds; ++round) {
    const bool bare_first = round % 2 == 0;
    ASSIGN_OR_RETURN(const double first, Milliseconds(bare_first ? job.bare : job.sandboxed));
    ASSIGN_OR_RETURN(const double second, Milliseconds(bare_first ? job.sandboxed : job.bare));
    if (round == 0) continue;
    bare.push_back(bare_first ? first : second);
    sandboxed.push_back(bare_first ? second : first);
    ratios.push_back(sandboxed.back() / bare.back());
  }
  return Json{{"job", job.name},
              {"rounds", job.rounds},
              {"bare_ms", Quantile(bare, 0.5)},
              {"picket_ms", Quantile(sandboxed, 0.5)},
              {"ratio", Quantile(ratios, 0.5)},
              {"ratio_q1", Quantile(ratios, 0.25)},
              {"ratio_q3", Quantile(ratios, 0.75)}};
}

}  // namespace picket
