#include "agent/ledger.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "agent/cgroup_tree.h"
#include "audit/trail_writer.h"
#include "base/files.h"
#include "base/json.h"

namespace picket {

namespace {

std::string PathOf(const StateFolder& state, const std::string& sandbox) {
  return absl::StrCat(state.running(), "/", sandbox);
}

absl::Status Sweep(const LedgerEntry& entry, const NodeKey& key) {
  KillCgroup(entry.cgroups[0]).IgnoreError();
  for (int tries = 0; tries < 500 && IsPopulated(entry.cgroups[0]); ++tries)
    absl::SleepFor(absl::Milliseconds(10));
  RETURN_IF_ERROR(RemoveCgroups(entry.cgroups));
  const auto trail = TrailWriter::Reopen(entry.trail, key);
  if (absl::IsAlreadyExists(trail.status()) || absl::IsNotFound(trail.status()))
    return absl::OkStatus();
  RETURN_IF_ERROR(trail.status());
  const absl::Duration mono = absl::Now() - (*trail)->start();
  (*trail)->Add(
      "gap", mono,
      Fields()
          .Number("lost", 0)
          .Flag("uncounted", true)
          .Text("reason", "the agent died, and with it the events that it had not yet written"));
  return (*trail)->End(
      mono,
      Fields().Number("status", 137).Text("reason", "supervisor").Text("error", "the agent died"));
}

}  // namespace

absl::Status WriteLedger(const StateFolder& state, const LedgerEntry& entry) {
  const Json fields = {{"trail", entry.trail},
                       {"cgroups", entry.cgroups},
                       {"supervisor", entry.supervisor},
                       {"frozen", entry.frozen}};
  return ReplaceFile(PathOf(state, entry.sandbox), ToLine(fields), 0644);
}

void RemoveFromLedger(const StateFolder& state, const std::string& sandbox) {
  unlink(PathOf(state, sandbox).c_str());
}

std::vector<LedgerEntry> ReadLedger(const StateFolder& state) {
  std::vector<LedgerEntry> entries;
  for (const std::string& sandbox : ListFolder(state.running())) {
    const Json fields = Json::parse(ReadFile(PathOf(state, sandbox)).value_or(""), nullptr, false);
    LedgerEntry entry{sandbox, TextOf(fields, "trail"), TextsOf(fields, "cgroups"),
                      static_cast<pid_t>(NumberOf(fields, "supervisor")),
                      FieldOf(fields, "frozen") == true};
    if (!absl::StartsWith(sandbox, ".") && !entry.cgroups.empty())
      entries.push_back(std::move(entry));
  }
  return entries;
}

void SweepLedger(const StateFolder& state, const NodeKey& key) {
  for (const LedgerEntry& entry : ReadLedger(state)) {
    if (const absl::Status swept = Sweep(entry, key); swept.ok()) {
      RemoveFromLedger(state, entry.sandbox);
    } else {
      spdlog::error("cannot sweep {}: {}", entry.sandbox, std::string(swept.message()));
    }
  }
}

}  // namespace picket
