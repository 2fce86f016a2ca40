// Makes a trail lean: a program's read of a file is recorded once in the sandbox, and its failed
// look-ups are counted. The sensor's cache of reads spares it most repeats, but it does not rely on
// that.
#ifndef PICKET_AGENT_RECORDING_READ_FOLDER_H_
#define PICKET_AGENT_RECORDING_READ_FOLDER_H_

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <functional>
#include <string>
#include <vector>

#include "audit/trail/records.h"
#include "policy/evaluate/evaluator.h"
#include "sensor/sensor.h"

namespace picket {

class ReadFolder {
 public:
  using Write = std::function<void(uint64_t process, const MissingRecord&)>;
  struct Counts {
    uint64_t repeats = 0;
    uint64_t missing = 0;
  };

  explicit ReadFolder(Write write) : write_(std::move(write)) {}

  // Whether this folder decides on the event: a read that matches no rule.
  static bool Handles(const EventView& event);
  // Returns whether such an event has been counted, and needs no record of its own.
  bool Fold(const EventView& event, const Program& program);
  // Adds what the sensor has counted.
  void Count(uint64_t process, Counts counts);

  void OnFork(uint64_t parent, uint64_t child);
  // Call these two before the process table changes, since they may write a record.
  void OnExec(uint64_t process, const Program& before);
  Counts OnExit(uint64_t process);

  // Writes the failed look-ups that are waiting.
  void Flush();
  // From here on, each read is recorded once more.
  void Reset();

 private:
  struct Reader {
    uint32_t program = 0;  // a number for its names; 0 until it is needed
    std::string script;    // a script that rules still know it by, as after `#!/usr/bin/env`
    bool has_executed = false;
    Counts counts;
    std::vector<std::string> paths;  // this and the next wait for a MissingRecord
    std::vector<std::string> folders;
  };

  Reader& ReaderOf(uint64_t process);
  // Sets `key_` to the event's circumstances and that text.
  void SetKey(const EventView& event, const Reader& reader, absl::string_view text);
  void ListMissing(const EventView& event, Reader& reader);
  void Flush(uint64_t process, Reader& reader);

  Write write_;
  absl::flat_hash_map<uint64_t, Reader> readers_;
  absl::flat_hash_map<std::string, uint32_t> programs_;
  uint32_t last_program_ = 0;
  absl::flat_hash_set<std::string> seen_;
  absl::flat_hash_map<std::string, int> listed_;  // how many failed look-ups, in each folder
  size_t bytes_ = 0;                              // of those three
  bool has_waiting_ = false;
  std::string key_;
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_READ_FOLDER_H_
