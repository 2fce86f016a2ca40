// One sandbox's trail, in all its pieces, and the registry's entry that names the current piece.
#ifndef PICKET_AGENT_RECORDING_SANDBOX_TRAIL_H_
#define PICKET_AGENT_RECORDING_SANDBOX_TRAIL_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "agent/api/sandbox_registry.h"
#include "agent/node.h"
#include "agent/recording/recorder.h"
#include "agent/recording/trail_budget.h"
#include "agent/recording/trail_flusher.h"
#include "audit/trail/trail_writer.h"

namespace picket {

class SandboxTrail {
 public:
  using Notify = std::function<void(const AgentNotice&)>;

  // Writes the first record, and registers the sandbox. `entry` lacks only the trail's path.
  static absl::StatusOr<std::unique_ptr<SandboxTrail>> Create(const Node& node, RegistryEntry entry,
                                                              StartRecord start,
                                                              const RecordingSpec& spec,
                                                              const Notify& notify);
  // Goes on with the trail of an earlier agent. Fails with AlreadyExists if it has ended.
  static absl::StatusOr<std::unique_ptr<SandboxTrail>> Reopen(const Node& node,
                                                              const RegistryEntry& entry,
                                                              const Notify& notify);

  // For the supervisor to hold, so that a later agent can tell that it is alive.
  Fd TakeLease() { return std::move(lease_); }

  template <typename Record>
  void Add(const Record& record, std::optional<absl::Duration> mono = std::nullopt) {
    writer_->Add(mono.value_or(Mono()), record);
  }
  void Checkpoint() { writer_->Checkpoint(); }
  // As TrailFlusher::Flush. Afterwards the entry counts the events that a full disk holds up.
  absl::Status Flush(bool insists);

  bool IsPieceFull() const;
  // The first record of the current piece.
  absl::StatusOr<StartRecord> ReadStart() const;
  // Ends the current piece, and goes on in one that begins with `start`. With `switch_policy`, the
  // next piece has another policy, which that call puts in force once the piece is on the disk. If
  // it fails, nothing has changed.
  absl::Status StartNextPiece(StartRecord start, const RecordingSpec& spec,
                              const pk_binding& binding,
                              const std::function<absl::Status()>& switch_policy = nullptr);

  // Writes the last record, and removes the entry. Returns the result with the trail's counts.
  RunResult End(RunResult result);

  RegistryEntry& entry() { return entry_; }
  absl::Status SaveEntry() const { return WriteRegistryEntry(node_.state, entry_); }
  Recorder& recorder() { return *recorder_; }
  TrailBudget& budget() { return budget_; }
  bool has_retired_key() const { return writer_->key().public_key() != node_.key.public_key(); }
  bool has_ended() const { return !flusher_; }
  const std::string& tier() const { return tier_; }
  uint64_t run() const { return run_; }
  // The number of policy changes before the current piece.
  uint16_t generation() const { return generation_; }
  // The start of the run on CLOCK_MONOTONIC, and the time since then.
  absl::Duration started() const { return started_; }
  void set_started(absl::Duration time) { started_ = time; }
  absl::Duration Mono() const { return MonotonicNow() - started_; }

 private:
  SandboxTrail(const Node& node, RegistryEntry entry)
      : node_(node),
        entry_(std::move(entry)),
        budget_(SizesFor(node.state, node.config.retention)) {}
  // Completes `start`, and writes it into a new file.
  absl::StatusOr<std::unique_ptr<TrailWriter>> CreatePiece(const std::string& path,
                                                           absl::Time epoch, absl::Duration mono,
                                                           StartRecord& start) const;
  void ConnectWriter(TrailWriter& writer) const;
  void BeginRecording(const RecordingSpec& spec, const Notify& notify);

  Node node_;
  RegistryEntry entry_;
  TrailBudget budget_;
  std::string tier_;
  uint64_t run_ = 0;
  uint16_t generation_ = 0;
  absl::Duration started_ = MonotonicNow();
  Fd lease_;
  off_t preamble_bytes_ = 0;  // what the current piece repeats of the one before
  std::unique_ptr<TrailWriter> writer_;
  std::unique_ptr<Recorder> recorder_;
  std::optional<TrailFlusher> flusher_;
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_SANDBOX_TRAIL_H_
