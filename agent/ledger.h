// One small file for each running sandbox: enough to list it, and to sweep it after a crash.
#ifndef PICKET_AGENT_LEDGER_H_
#define PICKET_AGENT_LEDGER_H_

#include <sys/types.h>

#include <string>
#include <vector>

#include "audit/node_key.h"
#include "audit/state_folder.h"
#include "base/status.h"

namespace picket {

struct LedgerEntry {
  std::string sandbox;
  std::string trail;
  std::vector<std::string> cgroups;  // the cgroup v2 group first
  pid_t supervisor = 0;
  bool frozen = false;
};

absl::Status WriteLedger(const StateFolder& state, const LedgerEntry& entry);
void RemoveFromLedger(const StateFolder& state, const std::string& sandbox);
std::vector<LedgerEntry> ReadLedger(const StateFolder& state);

// Ends and removes the sandboxes of an agent that died, and finishes their trails.
void SweepLedger(const StateFolder& state, const NodeKey& key);

}  // namespace picket

#endif  // PICKET_AGENT_LEDGER_H_
