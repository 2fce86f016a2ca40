// A sandbox's processes. The agent fills the table from events, and a trail's readers from records.
#ifndef PICKET_AUDIT_ANALYSIS_PROCESS_TABLE_H_
#define PICKET_AUDIT_ANALYSIS_PROCESS_TABLE_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "audit/trail/record.h"
#include "policy/evaluate/evaluator.h"
#include "policy/evaluate/text_fields.h"

namespace picket {

class ProcessTable {
 public:
  class Command {
   public:
    Command() = default;
    // `args` has a zero byte between the arguments.
    Command(std::string args, std::string cwd, ProcessTraits traits = {})
        : args_(std::move(args)), cwd_(std::move(cwd)), traits_(std::move(traits)) {}

    TextList Args() const;
    // The arguments with spaces between them.
    const std::string& line() const;
    const std::string& cwd() const { return cwd_; }
    const ProcessTraits& traits() const { return traits_; }

   private:
    std::string args_;
    std::string cwd_;
    ProcessTraits traits_;
    mutable std::string line_;  // made on first use
  };

  // What a process ran at one time. It never changes, so a child keeps its parent's as of the fork.
  struct Image {
    // The programs of the chain of parents, the oldest first and the parent last.
    std::vector<Program> Ancestors() const;
    absl::string_view command_line() const {
      return command ? command->line() : absl::string_view();
    }

    Program program;
    std::shared_ptr<const Command> command;  // null where it is unknown
    std::shared_ptr<const Image> parent;
    int depth = 0;  // of the chain of parents
  };

  struct Ids {
    uint64_t id = 0;
    uint64_t parent_id = 0;
    uint32_t pid = 0;
    uint32_t host_pid = 0;
  };

  struct Process : Ids {
    const Program& program() const { return image->program; }

    int position = 0;  // among all processes, in the order in which they were first seen
    bool exited = false;
    uint32_t root_pid = 0;  // of its oldest ancestor, or its own: the first process of its command
    std::shared_ptr<const Image> image;  // its program is empty where the fork was lost
    std::string parent_program;
    std::vector<std::string> ancestors;  // each program's path once, the oldest first
    bool ancestors_cut = false;
    // Each ancestor's program once, with all its names, and the parent's last.
    std::shared_ptr<const std::vector<Program>> ancestor_programs;
    std::optional<pk_lineage> lineage;  // a replay sets it, and children inherit it
    mutable Fields rendered;            // the cache of FieldsOf
  };

  ProcessTable() = default;
  // `run` is the prefix that makes process IDs differ from those of every other trail.
  explicit ProcessTable(const std::string& run) : id_prefix_(run + ":") {}
  // A table that forgets no process, and so has no bound on its size.
  static ProcessTable Unbounded();

  // Each of these returns the process as the event leaves it, valid until the table next changes.
  // A process that is not known yet is added.
  Process& Get(const Ids& ids);
  Process& Fork(const Ids& child);
  // For a refused exec, returns what the process would have become, and leaves it as it is.
  Process& Exec(const Ids& ids, Program program, std::shared_ptr<const Command> command,
                bool refused);
  // The process stays in the table for a while, since a gateway's records lag.
  Process& Exit(const Ids& ids);
  // Adds a process that was running before the sensor saw it.
  Process& AddRunning(const Ids& ids, Program program, std::shared_ptr<const Command> command);
  // Applies a record of any type.
  Process& Track(const Record& record);

  const Process* Find(uint64_t id) const;
  // The processes that have not exited, the oldest first.
  std::vector<const Process*> Living() const;
  // The programs that make up the process's lineage, the oldest first and its own last.
  std::vector<Program> ProgramsOf(const Process& process) const;

  // The `process` object of the process's records.
  const Fields& FieldsOf(const Process& process) const;
  // The same for a process that may be unknown, without adding it.
  Fields FieldsOfId(const Ids& ids) const;
  // The `process` record that introduces the process to a new piece of the trail.
  static ProcessRecord RecordOf(const Process& process);

 private:
  uint64_t ParseId(absl::string_view text) const;

  std::string id_prefix_;
  bool bounded_ = true;
  absl::node_hash_map<uint64_t, Process> processes_;
  std::deque<uint64_t> exited_;
  int seen_ = 0;
  Process refused_exec_;
};

}  // namespace picket

#endif  // PICKET_AUDIT_ANALYSIS_PROCESS_TABLE_H_
