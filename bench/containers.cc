#include "bench/containers.h"

#include <filesystem>
#include <list>
#include <map>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "agent/api/sandbox_registry.h"
#include "audit/trail/pieces.h"
#include "audit/trail/trail_reader.h"
#include "base/child.h"
#include "base/files.h"
#include "bench/footprint.h"

namespace picket {
namespace {

constexpr size_t kContainers = 250;

Command Runc(const char* bundle, size_t number) {
  return {"runc",     "--root=../runc", "run",
          "--bundle", bundle,           absl::StrCat("picket-bench-", getpid(), "-", number)};
}

void RetireAgent() { RunToEnd({PICKET_PROGRAM, "retire"}).IgnoreError(); }

absl::StatusOr<std::list<Background>> StartContainers(const char* bundle) {
  std::list<Background> containers;
  for (size_t count = 1; count <= kContainers; ++count) {
    containers.emplace_back(Runc(bundle, count));
    RETURN_IF_ERROR(AwaitCondition(
        [count] { return ReadRegistry(StateFolder::FromEnvironment()).size() == count; },
        "a container"));
  }
  return containers;
}

absl::Status SetWatchingRule(const std::string& id) {
  return ReplaceFile(
      "../policies/all.yaml",
      absl::StrCat("select: {}\nrules: [{id: ", id, ", on: file, match: {path: /watched}}]"), 0644);
}

// Adds up the hits of each rule, and the gaps, in the pieces of that run.
absl::Status CountHits(const std::string& trail, std::map<std::string, int64_t>& counts) {
  for (const std::string& piece : PiecesOf(trail)) {
    ASSIGN_OR_RETURN(TrailReader reader, TrailReader::Open(piece));
    RETURN_IF_ERROR(reader.ForEach([&counts](const Record& record) {
      for (const absl::string_view rule : record.judgement().rules) counts[std::string(rule)]++;
      if (record.Is<GapRecord>()) counts["gaps"]++;
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Json> MeasurePolicyChange() {
  constexpr int64_t kAttempts = 100 * kContainers;
  const StateFolder state = StateFolder::FromEnvironment();
  ASSIGN_OR_RETURN(const std::string policy, ReadFile("../policies/all.yaml"));
  const absl::Cleanup restore = [&policy] {
    ReplaceFile("../policies/all.yaml", policy, 0644).IgnoreError();
  };
  RETURN_IF_ERROR(SetWatchingRule("before"));
  const BenchAgent agent({"--config=../containers.yaml"});
  const absl::Cleanup retire = RetireAgent;
  ASSIGN_OR_RETURN(const std::list<Background> containers, StartContainers("../busy"));
  const std::vector<RegistryEntry> runs = ReadRegistry(state);
  RETURN_IF_ERROR(ReplaceFile("../bundle/rootfs/go", "", 0644));
  absl::SleepFor(absl::Seconds(5));

  const absl::Time start = absl::Now();
  RETURN_IF_ERROR(SetWatchingRule("after"));
  for (const RegistryEntry& run : runs)
    RETURN_IF_ERROR(AwaitCondition(
        [&run] { return FindStored(PathOfPiece(run.trail, 1)).has_value(); }, "the change"));
  const absl::Duration taken = absl::Now() - start;
  std::map<std::string, int64_t> counts;
  for (const RegistryEntry& run : runs) {
    const std::string entry = RegistryFileOf(state, run.sandbox);
    RETURN_IF_ERROR(
        AwaitCondition([&entry] { return access(entry.c_str(), F_OK) != 0; }, "a container's end"));
  }
  for (const RegistryEntry& run : runs) RETURN_IF_ERROR(CountHits(run.trail, counts));
  Json figures = {{"change_s", absl::ToDoubleSeconds(taken)},
                  {"attempts", kAttempts},
                  {"recorded_before", counts["before"]},
                  {"recorded_after", counts["after"]},
                  {"gaps", counts["gaps"]}};
  if (counts["before"] + counts["after"] != kAttempts || counts["gaps"] != 0)
    return Error("records were lost: ", ToLine(figures));
  return figures;
}

absl::StatusOr<Json> MeasureContainers() {
  const BenchAgent agent({"--config=../containers.yaml"});
  const absl::Cleanup retire = RetireAgent;
  ASSIGN_OR_RETURN(const Json start,
                   Compare({"", Runc("../bundle", 0), Runc("../hooked", 0), 41, Beside::kNothing}));
  ASSIGN_OR_RETURN(const std::list<Background> containers, StartContainers("../lasting"));
  std::vector<double> scrapes(21);
  for (double& seconds : scrapes) {
    ASSIGN_OR_RETURN(
        const std::string taken,
        RunProgram({"curl", "-fso/dev/null", "-w%{time_total}", "127.0.0.1:9464/metrics"}));
    seconds = std::stod(taken);
  }
  ASSIGN_OR_RETURN(const double resident, ResidentMegabytes(agent.pid()));
  return Json{{"runc_ms", start["bare_ms"]},
              {"bound_ms", start["picket_ms"]},
              {"resident_mb", resident},
              {"maps_mb", MapMegabytes()},
              {"scrape_ms", 1000 * Quantile(scrapes, 0.5)},
              {"slowest_scrape_ms", 1000 * Quantile(scrapes, 1)}};
}

}  // namespace picket
