#include "bench/long_trail.h"

#include <absl/time/clock.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "audit/trail/trail_reader.h"
#include "audit/trail/trail_writer.h"

namespace picket {

absl::Status WriteLongTrail(const std::string& real, const std::string& folder, int64_t records) {
  std::vector<std::pair<std::string, Fields>> samples;
  ASSIGN_OR_RETURN(TrailReader reader, TrailReader::OpenStored(real));
  RETURN_IF_ERROR(reader.ForEach([&samples](const Record& record) {
    Json own = record.ToJson();
    for (const char* common : {"v", "seq", "time", "mono", "sandbox", "type", "prev"})
      own.erase(common);
    if (!own.contains("signature"))
      samples.emplace_back(record.header().type, Fields().AppendJson(own));
    return absl::OkStatus();
  }));
  ASSIGN_OR_RETURN(const NodeKey key, NodeKey::Load(StateFolder(folder)));
  ASSIGN_OR_RETURN(const auto writer,
                   TrailWriter::Create(folder + "/long.jsonl", "long", absl::Now(), 0, key));
  for (int64_t i = 0; i < records; ++i) {
    const auto& [type, fields] = samples[i == 0 ? 0 : 1 + ((i - 1) % (samples.size() - 1))];
    writer->AddRendered(type, absl::Microseconds(i), fields);
    if (i % 1000 == 0) RETURN_IF_ERROR(writer->Flush());
  }
  return writer->End(absl::Microseconds(records), RunResult::ByOperator("the benchmark", 0));
}

absl::StatusOr<Json> TimeReader(const Command& command, int64_t records) {
  std::array<double, 3> seconds{};
  int64_t peak_kilobytes = 0;
  for (double& taken : seconds) {
    const absl::Time start = absl::Now();
    ASSIGN_OR_RETURN(const pid_t pid, StartCommand(command));
    int status = 0;
    rusage used{};
    if (wait4(pid, &status, 0, &used) != pid || status != 0) return Error(command[1], " failed");
    taken = absl::ToDoubleSeconds(absl::Now() - start);
    peak_kilobytes = std::max<int64_t>(peak_kilobytes, used.ru_maxrss);
  }
  std::ranges::sort(seconds);
  return Json{
      {"records_per_second", static_cast<int64_t>(static_cast<double>(records) / seconds[1])},
      {"peak_mb", peak_kilobytes / 1000}};
}

}  // namespace picket
