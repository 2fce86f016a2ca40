#include "bench/footprint.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/time/clock.h>
#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <string>
#include <vector>

#include "base/child.h"
#include "base/files.h"
#include "control/cgroup_tree.h"

namespace picket {

namespace {

std::vector<Fd> SensorMaps() {
  const Json note =
      Json::parse(ReadFile(absl::StrCat(std::getenv("PICKET_STATE_DIR"), "/sensor.json")).value());
  std::vector<Fd> maps;
  for (const auto& [name, id] : note["ids"].items()) {
    if (name.starts_with("map ")) maps.emplace_back(bpf_map_get_fd_by_id(id.get<uint32_t>()));
  }
  return maps;
}

// Only hash maps grow.
size_t MapEntries() {
  size_t entries = 0;
  for (const Fd& map : SensorMaps()) {
    bpf_map_info info{};
    uint32_t size = sizeof(info);
    if (bpf_obj_get_info_by_fd(map.get(), &info, &size) != 0 || info.type != BPF_MAP_TYPE_HASH)
      continue;
    for (std::string key(info.key_size, '\xff');
         bpf_map_get_next_key(map.get(), key.data(), key.data()) == 0;)
      entries++;
  }
  return entries;
}

Json FootprintOf(pid_t agent) {
  return {{"resident_mb", std::round(ResidentMegabytes(agent).value_or(0) * 10) / 10},
          {"descriptors", ListFolder(absl::StrCat("/proc/", agent, "/fd")).size()},
          {"map_entries", MapEntries()}};
}

}  // namespace

absl::StatusOr<Json> Churn(pid_t agent, const Command& run, int times, int at_once) {
  Json footprints = {{"before", FootprintOf(agent)}};
  const absl::Time start = absl::Now();
  ASSIGN_OR_RETURN(const Fd gate, Open(kGateFile, O_RDWR | O_CREAT, 0644));
  for (int done = 0; done < times; done += at_once) {
    RETURN_IF_ERROR(
        Check(ftruncate(gate.get(), 0) | flock(gate.get(), LOCK_EX), "cannot close the gate"));
    std::vector<pid_t> runs(at_once);
    for (pid_t& pid : runs) {
      ASSIGN_OR_RETURN(pid, StartCommand(run));
    }
    for (const absl::Time end = absl::Now() + absl::Minutes(2);
         lseek(gate.get(), 0, SEEK_END) < at_once && absl::Now() < end;)
      absl::SleepFor(absl::Milliseconds(1));
    if (done == 0) footprints["running"] = FootprintOf(agent);
    flock(gate.get(), LOCK_UN);
    const auto failed =
        std::count_if(runs.begin(), runs.end(), [](pid_t pid) { return WaitFor(pid) != 0; });
    if (failed > 0) return Error(failed, " of ", at_once, " runs failed");
  }
  footprints["ms_each"] = absl::ToDoubleMilliseconds(absl::Now() - start) / times;
  absl::SleepFor(absl::Seconds(2));
  footprints["after"] = FootprintOf(agent);
  return footprints;
}

absl::StatusOr<double> ResidentMegabytes(pid_t pid) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(absl::StrCat("/proc/", pid, "/statm")));
  const std::vector<std::string> pages = absl::StrSplit(text, ' ');
  double resident = 0;
  if (!absl::SimpleAtod(pages.at(1), &resident) || resident == 0)
    return Error("process ", pid, " has ended");
  return resident * getpagesize() / 1e6;
}

absl::StatusOr<double> GatewayMegabytes(const Command& run) {
  unlink(kMeasuredFile);
  const Background picket(run);
  while (access(kMeasuredFile, F_OK) != 0) {
    RETURN_IF_ERROR(ResidentMegabytes(picket.pid()).status());
    absl::SleepFor(absl::Milliseconds(50));
  }
  ASSIGN_OR_RETURN(
      const std::string children,
      ReadFile(absl::StrCat("/proc/", picket.pid(), "/task/", picket.pid(), "/children")));
  for (const absl::string_view child : absl::StrSplit(children, ' ')) {
    if (ReadFile(absl::StrCat("/proc/", child, "/comm")).value_or("") == "picket-gateway\n")
      return ResidentMegabytes(std::stoi(std::string(child)));
  }
  return Error("the run has no gateway");
}

int64_t CountWakes(const std::vector<pid_t>& processes) {
  int64_t count = 0;
  for (const pid_t pid : processes) {
    const std::string tasks = absl::StrCat("/proc/", pid, "/task/");
    for (const std::string& task : ListFolder(tasks))
      count += StatusNumber(tasks + task, "voluntary_ctxt_switches:");
  }
  return count;
}

absl::StatusOr<Json> MeasureIdleAgent() {
  const BenchAgent agent;
  RETURN_IF_ERROR(RunToEnd({PICKET_PROGRAM, "run", "--", "true"}));
  // By then it has done what a run leaves for later.
  absl::SleepFor(absl::Seconds(7));
  const int64_t before = CountWakes({agent.pid()});
  absl::SleepFor(absl::Seconds(10));
  ASSIGN_OR_RETURN(const double resident, ResidentMegabytes(agent.pid()));
  return Json{{"resident_mb", resident},
              {"wakes_in_10_s", CountWakes({agent.pid()}) - before},
              {"maps_mb", MapMegabytes()}};
}

double MapMegabytes() {
  double bytes = 0;
  for (const Fd& map : SensorMaps()) {
    const std::string info = ReadFile(absl::StrCat("/proc/self/fdinfo/", map.get())).value();
    bytes += std::stod(info.substr(info.find("memlock:") + sizeof("memlock:")));
  }
  return bytes / 1e6;
}

}  // namespace picket
