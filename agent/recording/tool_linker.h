// Infers which tool call an exec comes of, from the call's input and the exec's arguments.
#ifndef PICKET_AGENT_RECORDING_TOOL_LINKER_H_
#define PICKET_AGENT_RECORDING_TOOL_LINKER_H_

#include <absl/container/flat_hash_map.h>
#include <absl/time/time.h>

#include <deque>
#include <string>
#include <vector>

#include "audit/trail/fields.h"
#include "audit/trail/model_records.h"

namespace picket {

class ToolLinker {
 public:
  struct Link {
    std::string call;       // empty unless one call fits
    absl::string_view how;  // a constant of ToolLink; empty where none fits
  };

  // Takes a call that has reached the agent.
  void OnCall(const ToolRecord& call);
  void OnResult(const ToolResultRecord& result, absl::Duration mono);
  void OnFork(uint64_t parent, uint64_t child);
  void OnExit(uint64_t process) { linked_.erase(process); }
  Link OnExec(uint64_t process, const TextList& args, absl::Duration mono);

  bool is_idle() const { return open_.empty() && linked_.empty(); }

 private:
  struct OpenCall {
    std::string id;
    std::vector<std::string> commands;  // normalised; each explains one exec
    std::vector<std::string> parts;     // of those commands
    std::vector<std::string> texts;     // where it has no command
    absl::Duration closes_at = absl::InfiniteDuration();
  };

  Link FindByCommand(const TextList& args);
  Link FindByPiece(const TextList& args) const;

  std::deque<OpenCall> open_;
  absl::flat_hash_map<uint64_t, std::string>
      linked_;  // each process's call; "" for an ambiguous one
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_TOOL_LINKER_H_
