// One small file for each running sandbox: enough to list it, and to sweep it after a crash.
#ifndef PICKET_AGENT_LEDGER_H_
#define PICKET_AGENT_LEDGER_H_

#include <sys/types.h>

#include <string>
#include <vector>

#include "audit/state_folder.h"
#include "base/fd.h"
#include "base/json.h"
#include "base/status.h"

namespace picket {

struct LedgerEntry {
  std::string sandbox;
  std::string trail;
  std::vector<std::string> cgroups;  // the cgroup v2 group first
  pid_t supervisor = 0;
  bool frozen = false;
  bool attached = false;  // a container that Picket did not launch, and so must never remove
};

absl::Status WriteLedger(const StateFolder& state, const LedgerEntry& entry);
void RemoveFromLedger(const StateFolder& state, const std::string& sandbox);
std::vector<LedgerEntry> ReadLedger(const StateFolder& state);
// Where its supervisor takes connections from other sandboxes.
std::string PeerSocketOf(const StateFolder& state, const std::string& sandbox);

// What a later agent needs in order to carry the trail on. Returns a lock for the supervisor to
// hold.
absl::StatusOr<Fd> WriteBrief(const StateFolder& state, const std::string& sandbox,
                              const Json& brief);
Json ReadBrief(const StateFolder& state, const std::string& sandbox);
// Whether that lock is still held.
bool IsSupervised(const StateFolder& state, const std::string& sandbox);

}  // namespace picket

#endif  // PICKET_AGENT_LEDGER_H_
