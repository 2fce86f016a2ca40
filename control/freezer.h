// Keeps a sandbox's cgroup frozen for as long as there is a reason to.
#ifndef PICKET_CONTROL_FREEZER_H_
#define PICKET_CONTROL_FREEZER_H_

#include <cstdint>
#include <string>
#include <utility>

#include "base/status.h"

namespace picket {

// The values are stored in the sensor's memory, where they outlive an agent.
enum class FreezeReason : uint32_t {
  kRule = 1,                // until an operator resumes it
  kTrail = 2,               // its trail cannot be written
  kNoAgent = 4,             // nothing would record it
  kPolicyChange = 8,        // a container is being bound, or given other rules
  kFence = 16,              // the host has removed a mount that protects a file
  kSupervisorStopped = 32,  // nothing would judge it
  kEngine = 64,             // a container's engine had paused it already
  kSuspended = 128,         // by Ctrl-Z, until the shell continues the job
  kOwner = 256,             // from `picket watch`, until it is resumed
};

// The agent, the supervisor and the watchdog each freeze for reasons of their own, so the set of
// reasons is in memory that they share. No call waits for the processes to stop.
class Freezer {
 public:
  Freezer(std::string cgroup, uint32_t& reasons) : cgroup_(std::move(cgroup)), reasons_(&reasons) {}

  absl::Status Freeze(FreezeReason reason) const;
  // Drops the reason, and thaws the cgroup if no other is left.
  absl::Status Thaw(FreezeReason reason) const;

  bool Has(FreezeReason reason) const { return (Reasons() & static_cast<uint32_t>(reason)) != 0; }
  bool IsFrozen() const { return Reasons() != 0; }

 private:
  uint32_t Reasons() const;
  absl::Status Apply() const;

  std::string cgroup_;
  uint32_t* reasons_;
};

}  // namespace picket

#endif  // PICKET_CONTROL_FREEZER_H_
