// How far one output has got in one piece of a trail. A file keeps it from agent to agent, until
// the piece's end has been sent.
#ifndef PICKET_AGENT_OUTPUTS_TRAIL_CURSOR_H_
#define PICKET_AGENT_OUTPUTS_TRAIL_CURSOR_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/outputs/sink.h"
#include "audit/analysis/ocsf.h"
#include "audit/trail/trail_reader.h"

namespace picket {

class TrailCursor {
 public:
  // Leaves a file that exists as it is.
  static absl::Status Create(const std::string& file, off_t offset);

  TrailCursor(const OutputConfig& config, std::string trail, std::string file);

  // Returns the next record that the output wants, or nothing for now. After an error the line or,
  // if the cursor has ended, the rest of the piece has been passed over.
  absl::StatusOr<std::optional<OutgoingRecord>> Next();
  // Call it once the receiver has all that Next has returned.
  void Commit();
  bool has_ended() const { return has_ended_; }

 private:
  absl::Status OpenReader();
  OutgoingRecord Format(Record& record);

  const OutputConfig& config_;
  const std::string trail_;
  const std::string file_;
  off_t offset_ = 0;
  off_t saved_ = 0;
  bool has_returned_ = false;
  bool has_ended_ = false;
  // Only while there is more to read, since a node has many trails.
  std::optional<TrailReader> reader_;
  std::unique_ptr<Record> record_;
  std::unique_ptr<OcsfConverter> converter_;
};

}  // namespace picket

#endif  // PICKET_AGENT_OUTPUTS_TRAIL_CURSOR_H_
