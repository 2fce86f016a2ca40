// The events of a workload that runs under another kernel: gVisor's, or a guest's. A source reads
// hostile bytes.
#ifndef PICKET_CONTROL_EVENT_SOURCE_H_
#define PICKET_CONTROL_EVENT_SOURCE_H_

#include <optional>
#include <string>

#include "audit/trail/sandbox_records.h"
#include "base/event_loop.h"
#include "control/event_forwarder.h"
#include "control/userspace_evaluator.h"

namespace picket {

// What a source needs of the sandbox's owner, which is a supervisor or, for a pod, the agent.
class EventResponder {
 public:
  virtual ~EventResponder() = default;
  virtual EventLoop& loop() = 0;
  virtual UserspaceEvaluator& evaluator() = 0;
  virtual EventForwarder& forwarder() = 0;
  // Ends the sandbox for the policy's rule at this position.
  virtual void EndByRule(size_t rule) = 0;
  virtual void FreezeByRule(size_t rule) = 0;
  // Ends a sandbox whose events can no longer be read.
  virtual void EndUnseen(const std::string& cause) = 0;
  virtual bool IsFrozen() = 0;
  // A pod needs none of the rest: its limits are the kubelet's, and it has no init of Picket's.
  virtual void EndByLimit(const std::string& /*limit*/) {}
  virtual void NoteLimit(const std::string& /*limit*/) {}
  // Kills one process, by the ID that the sandbox knows it by.
  virtual void KillProcess(int32_t /*pid*/) {}
  // A workload waits to read its source's own $PICKET_DENIALS. ShowDenials gives the answer.
  virtual void AskForDenials(uint64_t /*question*/) {}
};

class EventSource {
 public:
  virtual ~EventSource() = default;

  // Call it before the workload starts.
  virtual absl::Status Begin(EventResponder& responder) = 0;
  // Handles all that has been reported so far.
  virtual void CatchUp() = 0;
  // Returns the ticket of this number, with its process, if the gateway may serve it. `from_host`
  // is what the host's sensor has under that number.
  virtual std::optional<pk_ticket> AuthorizeConnection(uint32_t number,
                                                       std::optional<pk_ticket> from_host) = 0;
  // Says which name the virtual address with this index has.
  virtual void SetName(uint32_t index, const std::string& host, const Address& address) = 0;
  virtual absl::Status ChangePolicy(uint64_t generation) = 0;
  // The processes of the sandbox, which is frozen.
  virtual SnapshotRecord Snapshot() = 0;
  // For a source with a $PICKET_DENIALS of its own: more lines for it. With those, it has all that
  // was denied before the question of this number.
  virtual void ShowDenials(const std::string& /*lines*/, uint64_t /*answered*/) {}
  // Call it when a freeze is over.
  virtual void Resume() {}
  // Call it before the runtime is killed. If the workload `exited`, what it sent may still leave.
  virtual void PrepareShutdown(bool exited) = 0;
  // Call it once the runtime is dead, to forward the last events.
  virtual void Finish() = 0;
};

}  // namespace picket

#endif  // PICKET_CONTROL_EVENT_SOURCE_H_
