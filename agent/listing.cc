#include "agent/listing.h"

#include <csignal>
#include <map>

#include "agent/ledger.h"
#include "audit/trail_reader.h"

namespace picket {

namespace {

Json DescribeStart(const std::string& trail) {
  absl::StatusOr<TrailReader> reader = TrailReader::Open(trail);
  Record record;
  if (!reader.ok() || !reader->Next(record).value_or(false)) return nullptr;
  const Json start = Json::parse(record.line(), nullptr, false);
  Json row = {{"sandbox", TextOf(start, "sandbox")},
              {"state", nullptr},
              {"started", TextOf(start, "time")}};
  for (const char* field : {"tier", "command", "workspace", "caller", "labels"})
    row[field] = FieldOf(start, field);
  if (start.contains("pod")) row["pod"] = start["pod"];
  row["trail"] = trail;
  return row;
}

void DescribeEnd(const std::string& trail, Json& row) {
  const Json last = Json::parse(ReadLastLine(trail).value_or(LastLine()).text, nullptr, false);
  row["state"] = TextOf(last, "type") == "end" ? "ended" : "unfinished";
  if (row["state"] != "ended") return;
  for (const char* field : {"status", "reason", "rule", "limit", "violations", "lost"}) {
    if (last.contains(field)) row[field] = last[field];
  }
}

}  // namespace

Json ListSandboxes(const StateFolder& state, bool ended_too, absl::Time since) {
  std::map<std::string, std::string> states;
  if (ended_too) {
    const std::string earliest = state.NewTrailPath("", since);
    for (const std::string& trail : state.ReadableTrails()) {
      if (trail.substr(0, earliest.rfind('-')) >= earliest.substr(0, earliest.rfind('-')))
        states[trail] = "";
    }
  }
  for (const LedgerEntry& entry : ReadLedger(state)) {
    const bool supervised = entry.attached || kill(entry.supervisor, 0) == 0 || errno == EPERM;
    if (supervised && (!ended_too || states.contains(entry.trail)))
      states[entry.trail] = entry.frozen ? "frozen" : "running";
  }
  Json rows = Json::array();
  for (const auto& [trail, live_state] : states) {
    Json row = DescribeStart(trail);
    if (row.is_null()) continue;
    row["state"] = live_state;
    if (live_state.empty()) DescribeEnd(trail, row);
    rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace picket
