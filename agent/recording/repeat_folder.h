// Recognises an action that a process has done before, so that it is recorded only once.
#ifndef PICKET_AGENT_RECORDING_REPEAT_FOLDER_H_
#define PICKET_AGENT_RECORDING_REPEAT_FOLDER_H_

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"

namespace picket {

class RepeatFolder {
 public:
  // Whether the process has done exactly this since it was last reset. Counts it if so.
  bool IsRepeat(uint64_t process, const std::string& action);

  // From here on, each action of the process is recorded once more.
  void Reset(uint64_t process);
  void ResetAll();

  // Forgets a process that has exited. Returns how many of its repeats were folded.
  uint64_t Remove(uint64_t process);

 private:
  struct History {
    std::string actions;                            // each followed by a newline
    absl::flat_hash_map<size_t, uint32_t> offsets;  // into `actions`, by the action's hash
    uint64_t folded = 0;
  };

  absl::flat_hash_map<uint64_t, History> histories_;
  size_t bytes_ = 0;
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_REPEAT_FOLDER_H_
