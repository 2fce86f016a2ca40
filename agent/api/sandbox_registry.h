// One small file for each running sandbox: enough to list it, and to sweep it after a crash.
#ifndef PICKET_AGENT_API_SANDBOX_REGISTRY_H_
#define PICKET_AGENT_API_SANDBOX_REGISTRY_H_

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "agent/api/messages.h"
#include "audit/trail/state_folder.h"
#include "base/fd.h"
#include "base/status.h"

namespace picket {

// Why a sandbox is listed as frozen.
inline constexpr const char* kFrozenByRule = "rule";
inline constexpr const char* kFrozenByDisk = "disk";
inline constexpr const char* kFrozenByBudget = "budget";
inline constexpr const char* kFrozenBySupervisor = "supervisor";

struct RegistryEntry {
  std::string sandbox;
  std::string trail;
  std::vector<std::string> cgroups;  // the cgroup v2 group first
  pid_t supervisor = 0;
  bool attached = false;  // a container that Picket did not launch, and so must never remove
  // Each cause from above, with the rule's ID or the error. Empty while it runs.
  std::map<std::string, std::string> frozen;
  uint64_t unwritten = 0;  // events that a full disk has kept out of its trail so far
};

// As ReplaceFile, but on a full disk it overwrites the file within the block that it has.
absl::Status ReplaceEvenIfFull(const std::string& path, std::string text, mode_t mode);
std::string RegistryFileOf(const StateFolder& state, const std::string& sandbox);

absl::Status WriteRegistryEntry(const StateFolder& state, const RegistryEntry& entry);
void RemoveRegistryEntry(const StateFolder& state, const std::string& sandbox);
std::vector<RegistryEntry> ReadRegistry(const StateFolder& state);
// Where its supervisor takes connections from its owner, for `exec`, `attach` and the like.
std::string SessionSocketOf(const StateFolder& state, const std::string& sandbox);
// Where its supervisor takes connections from other sandboxes.
std::string PeerSocketOf(const StateFolder& state, const std::string& sandbox);

// What a later agent needs, besides the trail, in order to go on recording the sandbox.
struct RecordingSpec {
  std::string run;
  std::string tier;
  std::vector<RuleSummary> rules;
  std::vector<std::string> marks;  // by bit
  uint64_t generation = 0;
  PICKET_FIELDS(run, tier, rules, marks, generation)
};

// Returns a lock on the file, for the supervisor to hold.
absl::StatusOr<Fd> WriteRecordingSpec(const StateFolder& state, const std::string& sandbox,
                                      const RecordingSpec& spec);
// For a container, whose file has no lock. A failure leaves the old one.
absl::Status ReplaceRecordingSpec(const StateFolder& state, const std::string& sandbox,
                                  const RecordingSpec& spec);
absl::StatusOr<RecordingSpec> ReadRecordingSpec(const StateFolder& state,
                                                const std::string& sandbox);
// Whether a supervisor still holds the lock from WriteRecordingSpec.
bool IsSupervised(const StateFolder& state, const std::string& sandbox);

}  // namespace picket

#endif  // PICKET_AGENT_API_SANDBOX_REGISTRY_H_
