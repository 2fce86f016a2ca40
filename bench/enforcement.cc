#include "bench/enforcement.h"

#include "audit/trail/trail_reader.h"
#include "base/event_loop.h"
#include "base/files.h"
#include "bench/jobs.h"
#include "policy/evaluate/evaluator.h"
#include "policy/parse/load.h"

namespace picket {

namespace {

absl::StatusOr<double> MedianMilliseconds(const Command& command) {
  std::vector<double> samples;
  for (int round = 0; round < 5; ++round) {
    const absl::Duration start = MonotonicNow();
    RETURN_IF_ERROR(RunToEnd(command));
    samples.push_back(absl::ToDoubleMilliseconds(MonotonicNow() - start));
  }
  return Quantile(samples, 0.5);
}

absl::StatusOr<std::unique_ptr<Evaluator>> EvaluatorFor(const std::string& file) {
  ASSIGN_OR_RETURN(const Policy policy, LoadPolicy({file}));
  ASSIGN_OR_RETURN(Tables tables, Compile(policy.rules));
  return Evaluator::Create(std::move(tables), {"/work", "/home/picket"});
}

}  // namespace

absl::StatusOr<Json> MeasureRules() {
  constexpr int kPaths = 20'000;
  const pk_lineage lineage{};
  std::vector<Event> events;
  events.reserve(kPaths);
  // No two in a row share a folder, so nothing that the matcher remembers helps it.
  for (int i = 0; i < kPaths; ++i)
    events.push_back({.kind = PK_FILE,
                      .lineage = &lineage,
                      .path = absl::StrCat("/work/data/part", i % 97, "/record", i, ".json"),
                      .access = PK_READ});
  const auto nanoseconds = [&events](Evaluator& evaluator) {
    const absl::Duration start = MonotonicNow();
    for (const Event& event : events) evaluator.Judge(event);
    return absl::ToDoubleNanoseconds(MonotonicNow() - start) / kPaths;
  };
  ASSIGN_OR_RETURN(const auto few, EvaluatorFor("../10.yaml"));
  ASSIGN_OR_RETURN(const auto many, EvaluatorFor("../10000.yaml"));
  std::vector<double> times(21);
  std::vector<double> ratios;
  for (double& time : times) {
    time = nanoseconds(*few);
    ratios.push_back(nanoseconds(*many) / time);
  }

  const BenchAgent agent;
  ASSIGN_OR_RETURN(const double check,
                   MedianMilliseconds({PICKET_PROGRAM, "check", "../10000.yaml"}));
  ASSIGN_OR_RETURN(const double run, MedianMilliseconds({PICKET_PROGRAM, "run", "--tier=process",
                                                         "--policy=../10000.yaml", "--", "true"}));
  return Json{{"decision_ns", Quantile(times, 0.5)},
              {"ratio", Quantile(ratios, 0.5)},
              {"ratio_q1", Quantile(ratios, 0.25)},
              {"ratio_q3", Quantile(ratios, 0.75)},
              {"check_ms", check},
              {"whole_run_ms", run}};
}

absl::StatusOr<Json> MeasureRecording() {
  const BenchAgent agent;
  const absl::Duration before = agent.CpuTime();
  RETURN_IF_ERROR(RunToEnd({PICKET_PROGRAM, "run", "--tier=process", "--policy=../full.yaml",
                            "--result=../flood.json", "--", "./flood"}));
  const double busy = absl::ToDoubleSeconds(agent.CpuTime() - before);
  const Json result = Json::parse(ReadFile("../flood.json").value());
  ASSIGN_OR_RETURN(const LastLine last, ReadLastLine(TextOf(result, "trail")));
  unlink(TextOf(result, "trail").c_str());
  const auto records = static_cast<double>(NumberOf(Json::parse(last.text), "seq"));
  return Json{{"records", records},
              {"lost", result["lost"]},
              {"a_second", records / std::stod(ReadFile(kMeasuredFile).value()) * 1000},
              {"a_second_of_agent_cpu", records / busy}};
}

absl::StatusOr<Json> MeasureKills() {
  const BenchAgent agent;
  std::vector<double> firsts;
  std::vector<double> lasts;
  for (int round = 0; round < 300; ++round) {
    RunToEnd({PICKET_PROGRAM, "run", "--quiet", "--tier=process", "--audit=../kill.jsonl", "--",
              "sh", "-c",
              "for i in 1 2 3 4 5 6 7 8; do sleep 9 & done; sleep 0.02; : </etc/shadow"})
        .IgnoreError();
    ASSIGN_OR_RETURN(TrailReader reader, TrailReader::Open("../kill.jsonl"));
    std::optional<int64_t> violation;
    std::vector<double> exits;
    RETURN_IF_ERROR(reader.ForEach([&](const Record& record) {
      const int64_t mono = record.header().mono;
      if (record.judgement().verdict == "kill") violation = mono;
      if (violation && record.Is<ExitRecord>() &&
          record.process().invoked_as.find("sleep") != absl::string_view::npos)
        exits.push_back(static_cast<double>(mono - *violation) / 1e6);
      return absl::OkStatus();
    }));
    if (exits.empty()) return Error("no bystander was killed");
    firsts.push_back(exits.front());
    lasts.push_back(exits.back());
  }
  return Json{{"first_exit_median_ms", Quantile(firsts, 0.5)},
              {"first_exit_p99_ms", Quantile(firsts, 0.99)},
              {"last_exit_median_ms", Quantile(lasts, 0.5)},
              {"last_exit_p99_ms", Quantile(lasts, 0.99)}};
}

}  // namespace picket
