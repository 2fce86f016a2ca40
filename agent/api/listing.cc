#include "agent/api/listing.h"

#include <csignal>
#include <map>
#include <optional>

#include "agent/api/sandbox_registry.h"
#include "audit/trail/compression.h"
#include "audit/trail/pieces.h"
#include "audit/trail/trail_reader.h"
#include "base/files.h"

namespace picket {

namespace {

Json DescribeStart(const std::string& trail) {
  absl::StatusOr<TrailReader> reader = TrailReader::Open(trail);
  Record record;
  if (!reader.ok() || !reader->Next(record).value_or(false)) return nullptr;
  const auto* start = record.As<StartRecord>();
  if (start == nullptr) return nullptr;
  // A later piece is dated from the start of its run.
  std::string started(record.header().time);
  if (absl::Time time; absl::ParseTime(absl::RFC3339_full, started, &time, nullptr))
    started = absl::FormatTime("%Y-%m-%dT%H:%M:%E9SZ",
                               time - absl::Nanoseconds(record.header().mono), absl::UTCTimeZone());
  Json row = {{"sandbox", std::string(record.header().sandbox)},
              {"state", nullptr},
              {"started", started},
              {"tier", start->tier},
              {"command", start->command},
              {"workspace", start->workspace},
              {"caller", start->caller ? ToJson(*start->caller) : Json()},
              {"labels", start->labels}};
  if (start->pod) row["pod"] = ToJson(*start->pod);
  row["trail"] = trail;
  return row;
}

void DescribeEnd(const std::string& trail, Json& row) {
  Record last;
  const EndRecord* end = last.Parse(LastRecordOf(trail)).ok() ? last.As<EndRecord>() : nullptr;
  row["state"] = end != nullptr ? "ended" : "unfinished";
  if (end == nullptr) return;
  row.update(ToJson(RunResult{.status = end->status,
                              .rule = end->rule,
                              .limit = end->limit,
                              .violations = end->violations,
                              .lost = end->lost}));
  row["reason"] = std::string(end->reason_name);
}

void DescribeLive(const RegistryEntry& entry, Json& row) {
  row["state"] = entry.frozen.empty() ? "running" : "frozen";
  for (const auto& [cause, text] : entry.frozen) {
    if (text.empty()) continue;
    const char* field = cause == kFrozenByRule ? "rule" : "error";
    row[field] = row.contains(field) ? absl::StrCat(TextOf(row, field), "; ", text) : text;
  }
}

}  // namespace

Json ListSandboxes(const StateFolder& state, bool ended_too, absl::Time since) {
  struct Listed {
    std::string last;
    std::optional<RegistryEntry> live;
  };
  std::map<std::string, Listed> runs;
  if (ended_too) {
    const std::string earliest = NameOf(state.NewTrailPath("", since));
    for (const std::string& trail : state.ReadableTrails()) {
      if (RunOf(trail) >= earliest.substr(0, earliest.find('-'))) runs[RunOf(trail)].last = trail;
    }
  }
  for (const RegistryEntry& entry : ReadRegistry(state)) {
    const bool supervised = entry.attached || kill(entry.supervisor, 0) == 0 || errno == EPERM;
    if (supervised && (!ended_too || runs.contains(RunOf(entry.trail))))
      runs[RunOf(entry.trail)] = {entry.trail, entry};
  }
  Json rows = Json::array();
  for (const auto& [name, run] : runs) {
    Json row = DescribeStart(run.last);
    if (row.is_null()) continue;
    if (run.live) {
      DescribeLive(*run.live, row);
    } else {
      DescribeEnd(run.last, row);
    }
    rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace picket
