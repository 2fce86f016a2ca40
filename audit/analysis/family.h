// A trail's processes, as its records so far tell of them.
#ifndef PICKET_AUDIT_ANALYSIS_FAMILY_H_
#define PICKET_AUDIT_ANALYSIS_FAMILY_H_

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "audit/analysis/recorded_event.h"

namespace picket {

class Family {
 public:
  struct Member {
    Program program;
    std::string command_line;
    std::string cwd;
    std::shared_ptr<const Member> parent;  // as it was at the fork
    int generation = 0;
    std::optional<pk_lineage> lineage;  // for whoever keeps one
  };

  // Returns the deed's process, as the deed leaves it; for a refused exec, as it would have. One
  // whose birth is not in the trail has what the record says.
  Member& Track(const RecordedEvent& deed);

  // The eldest first, the parent last.
  static std::vector<Program> AncestorsOf(const Member& member);

 private:
  absl::flat_hash_map<std::string, std::shared_ptr<Member>> members_;
  std::deque<std::string> exited_;
  Member attempt_;
};

}  // namespace picket

#endif  // PICKET_AUDIT_ANALYSIS_FAMILY_H_
