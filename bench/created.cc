#include "bench/created.h"

#include <absl/strings/str_split.h>
#include <absl/time/clock.h>

#include <cmath>
#include <list>
#include <set>

#include "agent/api/sandbox_registry.h"
#include "base/files.h"
#include "bench/footprint.h"

namespace picket {

namespace {

void AddProcessTree(pid_t pid, std::set<pid_t>& found) {
  if (!found.insert(pid).second) return;
  const std::string children =
      ReadFile(absl::StrCat("/proc/", pid, "/task/", pid, "/children")).value_or("");
  for (const absl::string_view child : absl::StrSplit(children, ' ', absl::SkipEmpty()))
    AddProcessTree(std::stoi(std::string(child)), found);
}

// The number of kibibytes that follows `key` in the file, as megabytes.
double MegabytesIn(const std::string& file, const std::string& key) {
  const std::string text = ReadFile(file).value();
  return std::stod(text.substr(text.find(key) + key.size())) * 1024 / 1e6;
}

// Each shared page is divided among the processes that share it.
double ProportionalMegabytes(const std::vector<pid_t>& processes) {
  double total = 0;
  for (const pid_t pid : processes)
    total += MegabytesIn(absl::StrCat("/proc/", pid, "/smaps_rollup"), "Pss:");
  return total;
}

double Hundredths(double value) { return std::round(value * 100) / 100; }

Json HeldBy(const std::vector<pid_t>& processes) {
  size_t descriptors = 0;
  for (const pid_t pid : processes)
    descriptors += ListFolder(absl::StrCat("/proc/", pid, "/fd")).size();
  return {{"mb", Hundredths(ProportionalMegabytes(processes))}, {"descriptors", descriptors}};
}

}  // namespace

Created::Created(const std::string& tier, std::string name) : name_(std::move(name)) {
  Command command = {PICKET_PROGRAM, "create", "--quiet", "--tier", tier, "--name", name_};
  if (tier == "microvm") command.emplace_back("--allow-emulation");
  if (!RunToEnd(command).ok()) throw std::runtime_error("a sandbox did not start");
}

Created::~Created() { RunToEnd({PICKET_PROGRAM, "kill", name_}).IgnoreError(); }

std::vector<pid_t> Created::Processes() const {
  std::set<pid_t> found;
  for (const RegistryEntry& entry : ReadRegistry(StateFolder::FromEnvironment())) {
    if (entry.sandbox != name_) continue;
    AddProcessTree(entry.supervisor, found);
    const std::string members = ReadFile(entry.cgroups.at(0) + "/cgroup.procs").value();
    for (const absl::string_view member : absl::StrSplit(members, '\n', absl::SkipEmpty()))
      AddProcessTree(std::stoi(std::string(member)), found);
  }
  return {found.begin(), found.end()};
}

absl::StatusOr<Json> MeasureManyExecs() {
  const BenchAgent agent;
  const Created sandbox("container", "busy");
  Json figures;
  for (int done = 1; done <= 10'000; ++done) {
    RETURN_IF_ERROR(RunToEnd({PICKET_PROGRAM, "exec", "busy", "--", "true"}));
    if (done != 1000 && done != 5000 && done != 10'000) continue;
    absl::SleepFor(absl::Seconds(1));
    figures[absl::StrCat("after_", done)] = {{"sandbox", HeldBy(sandbox.Processes())},
                                             {"agent", HeldBy({agent.pid()})}};
  }
  return figures;
}

absl::StatusOr<Json> MeasureIdleSandboxes(const std::string& tier) {
  constexpr int kSandboxes = 200;
  const BenchAgent agent;
  const auto host_uses = [] {
    double total = 0;
    for (const char* kind : {"AnonPages:", "Shmem:", "Slab:", "KernelStack:", "PageTables:",
                             "Percpu:", "VmallocUsed:"})
      total += MegabytesIn("/proc/meminfo", kind);
    return total;
  };
  const double before = host_uses();
  std::list<Created> sandboxes;
  std::vector<pid_t> processes = {agent.pid()};
  for (int i = 0; i < kSandboxes; ++i) {
    const std::string name = absl::StrCat("idle-", i);
    const Created& sandbox = sandboxes.emplace_back(tier, name);
    RETURN_IF_ERROR(RunToEnd({PICKET_PROGRAM, "exec", name, "--", "true"}));
    std::ranges::copy(sandbox.Processes(), std::back_inserter(processes));
  }
  // By then each trail has its checkpoint.
  absl::SleepFor(absl::Seconds(7));
  const int64_t woken = CountWakes(processes);
  absl::SleepFor(absl::Seconds(10));
  return Json{{"wakes_in_10_s", CountWakes(processes) - woken},
              {"processes", processes.size()},
              {"mb_each", Hundredths(ProportionalMegabytes(processes) / kSandboxes)},
              {"host_mb_each", Hundredths((host_uses() - before) / kSandboxes)}};
}

}  // namespace picket
