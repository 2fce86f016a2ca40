#include "bench/containers.h"

#include <filesystem>
#include <list>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "agent/api/sandbox_registry.h"
#include "base/child.h"
#include "base/files.h"
#include "bench/footprint.h"

namespace picket {

absl::StatusOr<Json> MeasureContainers() {
  constexpr size_t kContainers = 250;
  const BenchAgent agent({"--config=../containers.yaml"});
  const absl::Cleanup retire = [] { RunToEnd({PICKET_PROGRAM, "retire"}).IgnoreError(); };
  const auto runc = [](const char* bundle, size_t number) {
    return Command{"runc", "--root=../runc",
                   "run",  "--bundle",
                   bundle, absl::StrCat("picket-bench-", getpid(), "-", number)};
  };
  ASSIGN_OR_RETURN(const Json start,
                   Compare({"", runc("../bundle", 0), runc("../hooked", 0), 41, Beside::kNothing}));

  std::list<Background> containers;
  for (size_t count = 1; count <= kContainers; ++count) {
    containers.emplace_back(runc("../lasting", count));
    RETURN_IF_ERROR(AwaitCondition(
        [count] { return ReadRegistry(StateFolder::FromEnvironment()).size() == count; },
        "a container"));
  }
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
