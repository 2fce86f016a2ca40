#include "sandbox-launcher/supervisor/reporter.h"

#include <poll.h>
#include <unistd.h>

#include "absl/strings/str_join.h"
#include "base/text.h"
#include "policy/compile/egress_rules.h"
#include "policy/parse/quantity.h"
#include "sandbox-launcher/supervisor/violation_text.h"

namespace picket {

std::string LimitValue(const Limits& limits, const std::string& limit) {
  if (limit == "memory") return FormatSize(limits.memory.value_or(0));
  if (limit == "disk") return FormatSize(limits.disk.value_or(0));
  if (limit == "upload") return FormatSize(limits.upload.value_or(0));
  if (limit == "tokens") return absl::StrCat(limits.tokens.value_or(0));
  if (limit == "pids") return absl::StrCat(limits.pids.value_or(0));
  if (limit == "cpus") return absl::StrCat(limits.cpus.value_or(0));
  if (limit == "idle") return absl::FormatDuration(limits.idle.value_or(absl::ZeroDuration()));
  return absl::FormatDuration(
      (limit == "timeout" ? limits.timeout : limits.cpu_time).value_or(absl::ZeroDuration()));
}

void Reporter::Tell(std::string line) {
  if (quiet_) return;
  if (sink_) return sink_(std::move(line));
  waiting_.push_back(std::move(line));
  for (pollfd errors{STDERR_FILENO, POLLOUT, 0}; !waiting_.empty() && poll(&errors, 1, 0) == 1;
       waiting_.pop_front())
    Say(waiting_.front());
}

void Reporter::Violation(const ViolationNotice& notice) {
  Tell(DescribeViolation(policy_, notice, sandbox_).line);
}

void Reporter::LimitHit(const std::string& limit, bool ended) {
  std::string effect = ended ? "ended the sandbox" : "killed a process";
  if (limit == "pids") effect = "refused a new process or thread";
  if (limit == "cpus") effect = "slowed the workload";
  const std::string line =
      absl::StrCat("the ", limit, " limit of ", LimitValue(policy_.limits, limit), " ", effect,
                   "; to raise it: --", limit == "cpu_time" ? "cpu-time" : limit);
  // A client hears of the end with its result.
  ended ? Tell(line) : TellEveryone(line);
}

void Reporter::Frozen(const std::string& cause) {
  TellEveryone(absl::StrCat("frozen ", cause, "; next: picket log ", sandbox_,
                            ", then picket resume ", sandbox_, " or picket kill ", sandbox_));
}

void Reporter::SummarizeViolations(const Json& violations) {
  constexpr size_t kMostListed = 8;
  size_t total = 0;
  std::vector<std::string> counts;
  for (const auto& [rule, count] : violations.items()) {
    total += count.get<size_t>();
    if (counts.size() < kMostListed) counts.push_back(absl::StrCat(rule, " ", count.get<size_t>()));
  }
  if (total == 0) return;
  Tell(absl::StrCat(Counted(total, "violation"), " (", absl::StrJoin(counts, ", "),
                    violations.size() > kMostListed ? ", ..." : "", "); for the trail: picket log ",
                    sandbox_));
}

void Reporter::Summarize(const RunResult& result) {
  for (const Rule& rule : policy_.rules) {
    if (result.reason != EndReason::kRule || rule.id != result.rule) continue;
    Tell(absl::StrCat(rule.action == PK_KILL
                          ? "killed the sandbox "
                          : "the run ended because its first process was the one denied ",
                      Cite(rule)));
    break;
  }
  if (result.reason == EndReason::kOperator)
    Tell(absl::StrCat("the sandbox was ended by ", result.by.value_or("")));
  SummarizeViolations(result.violations.value_or(Json::object()));
  if (const int64_t lost = result.lost.value_or(0); lost > 0)
    Tell(absl::StrCat("the trail lacks ", Counted(lost, "event"),
                      "; its gap records say where and why"));
  for (; !waiting_.empty(); waiting_.pop_front()) Say(ForAfterTheRun(waiting_.front()));
}

}  // namespace picket
