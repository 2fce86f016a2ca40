// What the agent knows of one sandbox's processes, from their forks and execs.
#ifndef PICKET_AGENT_RECORDING_PROCESS_TABLE_H_
#define PICKET_AGENT_RECORDING_PROCESS_TABLE_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "audit/trail/fields.h"
#include "audit/trail/trail_reader.h"
#include "policy/evaluate/evaluator.h"
#include "sensor/sensor.h"

namespace picket {

class ProcessTable {
 public:
  struct Command {
    std::string args;  // with a zero byte between them
    std::string cwd;
  };

  // What rules in user space can ask of a process beyond its records' `process`.
  struct Background {
    std::shared_ptr<const Command> command;
    std::shared_ptr<const Command> parent_command;          // as it was at the fork
    std::shared_ptr<const std::vector<Program>> forebears;  // the eldest first, the parent last
  };

  struct Process {
    uint64_t id = 0;
    uint64_t parent_id = 0;
    uint32_t pid = 0;
    uint32_t host_pid = 0;
    bool exited = false;
    std::string program;
    std::string invoked_as;
    std::string interpreter;
    std::string parent;
    std::vector<std::string> ancestors;  // each program once, the eldest first
    bool ancestors_cut = false;
    Fields fields;  // the above, as records give them
    Background background;
    uint64_t folded = 0;
    std::string actions;                         // those since its last exec, end to end
    absl::flat_hash_map<size_t, uint32_t> seen;  // where each begins, by its hash
  };

  // `run` makes process IDs differ from those of every other trail.
  explicit ProcessTable(std::string run) : run_(std::move(run)) {}

  // The event's process, as the event leaves it. One whose birth was lost has no program.
  Process& Track(const EventView& event);
  // Learns from a record that an earlier agent wrote. Returns the process as the record gives it.
  Fields Recall(const Record& record);
  // For one that was running before the sensor saw it. `born` has its IDs, its program and its
  // command.
  const Process& Introduce(const Process& born);
  const Process* Find(uint64_t id) const;
  // The eldest first.
  std::vector<const Process*> Living() const;
  // The programs that its lineage comes of, the eldest first and its own last.
  std::vector<Program> ProgramsOf(const Process& process) const;
  // The fields of its `process` record.
  static Fields DescribeRunning(const Process& process);
  // From here on, each action is recorded once more.
  void ForgetAllActions();
  // The process has exited. It is kept a little longer, since the gateway's records lag.
  void Bury(uint64_t id);
  // For a record of the gateway's, which changes no process.
  Fields FieldsOf(const EventView& event) const;

  // Whether the process has done just this before, since its last exec.
  bool IsRepeat(Process& process, const std::string& action);

 private:
  void Render(const EventView& event, Process& process) const;
  void Render(Process& process) const;
  void ForgetActions(Process& process);
  void Forget(uint64_t id);

  std::string run_;
  absl::node_hash_map<uint64_t, Process> processes_;
  std::deque<uint64_t> buried_;
  Process attempt_;  // what the last refused exec would have made of its process
  size_t seen_bytes_ = 0;
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_PROCESS_TABLE_H_
