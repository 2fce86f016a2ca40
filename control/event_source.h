// A tier's account of a workload that runs under another kernel. It reads hostile bytes.
#ifndef PICKET_CONTROL_EVENT_SOURCE_H_
#define PICKET_CONTROL_EVENT_SOURCE_H_

#include <cstdint>
#include <optional>
#include <string>

#include "base/event_loop.h"
#include "control/userspace_evaluator.h"

namespace picket {

// The supervisor, as a witness knows it.
class EventResponder {
 public:
  virtual ~EventResponder() = default;
  virtual EventLoop& loop() = 0;
  virtual UserspaceEvaluator& docket() = 0;
  // Ends the sandbox for the policy's rule at this position.
  virtual void EndByRule(size_t rule) = 0;
  virtual void FreezeByRule(size_t rule) = 0;
  virtual void EndByLimit(const std::string& limit) = 0;
  virtual void NoteLimit(const std::string& limit) = 0;
  // Ends a sandbox that can no longer be watched.
  virtual void EndUnseen(const std::string& cause) = 0;
  // Kills one process, by the ID that the sandbox knows it by.
  virtual void KillProcess(int32_t pid) = 0;
  virtual bool IsFrozen() const = 0;
};

class EventSource {
 public:
  virtual ~EventSource() = default;

  // Before the workload starts.
  virtual absl::Status Begin(EventResponder& responder) = 0;
  // Takes in what has been reported so far.
  virtual void CatchUp() = 0;
  // Returns the ticket, with its process, if the gateway may serve it. `from_host` is what the
  // host's sensor has under that number.
  virtual std::optional<pk_ticket> AuthorizeConnection(uint32_t number,
                                                       std::optional<pk_ticket> from_host) = 0;
  // Says what a stand-in address stands for.
  virtual void SetName(uint32_t index, const std::string& host, const Address& address) = 0;
  virtual absl::Status ChangePolicy(uint64_t generation) = 0;
  // Of the sandbox as it is frozen, in the form of TakeSnapshot.
  virtual Json Snapshot() = 0;
  // After a freeze.
  virtual void Resume() {}
  // Before the runtime is killed, and after. If the workload `exited`, what it sent may still
  // leave.
  virtual void PrepareShutdown(bool exited) = 0;
  virtual void Finish() = 0;
};

}  // namespace picket

#endif  // PICKET_CONTROL_EVENT_SOURCE_H_
