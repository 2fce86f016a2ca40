// Keeps a sandbox's `state` records, and what `picket ps` says of it, in step with why it is
// frozen.
#ifndef PICKET_AGENT_RECORDING_FREEZE_LOG_H_
#define PICKET_AGENT_RECORDING_FREEZE_LOG_H_

#include <string>

#include "agent/recording/sandbox_trail.h"

namespace picket {

class FreezeLog {
 public:
  explicit FreezeLog(SandboxTrail& trail) : trail_(trail), causes_(trail.entry().frozen) {}

  // `cause` is one of the kFrozenBy constants, and `text` the rule's ID or the error. Returns
  // whether that is news.
  bool Add(const char* cause, const std::string& text);
  // For a cause that has ended by itself.
  void Remove(const char* cause);
  // For an operator's `resume`.
  void Clear(const std::string& by);

  bool Has(const char* cause) const { return causes_.contains(cause); }
  bool empty() const { return causes_.empty(); }

 private:
  void Record(StateRecord record);

  SandboxTrail& trail_;
  std::map<std::string, std::string>& causes_;
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_FREEZE_LOG_H_
