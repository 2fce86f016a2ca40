// Where a trail cannot tell what a rule would have done.
#ifndef PICKET_AUDIT_ANALYSIS_BLIND_SPOTS_H_
#define PICKET_AUDIT_ANALYSIS_BLIND_SPOTS_H_

#include <map>
#include <set>
#include <string>
#include <utility>

#include "audit/analysis/folded_reads.h"
#include "audit/trail/sandbox_records.h"
#include "policy/model.h"

namespace picket {

// What a replay found out about its trail.
struct Evidence {
  StartRecord start;
  const Policy& recorded;
  bool has_gap = false;
  bool ended = false;
  bool lacks_kernel_detail = false;                         // an exec has no traits
  bool lacks_digest = false;                                // an exec has none
  bool lacks_refs = false;                                  // a push has none
  bool folds = false;                                       // it may have left out events
  FoldedReads reads;                                        // of a lean trail
  std::set<std::pair<std::string, uint16_t>> destinations;  // of its connections to names
  std::set<std::string> counted;  // rules with a rate, whose other conditions held at least once
  std::set<std::string> of_cut_inputs;  // new rules that could match a call whose input was cut
  std::set<std::string> new_marks;      // set in the replay, by other rules than in the run
};

// Whether both would match the same events, and set the same marks.
bool IsSameRule(const Rule& one, const Rule& other);

// The reason, for each rule of `policy` that the trail cannot clear. "*" stands for all of them.
std::map<std::string, std::string> FindBlindSpots(const Policy& policy, const Evidence& evidence);

// The marks that the rule's conditions name, as a trail spells them.
std::set<std::string> MarksTestedBy(const Rule& rule);
inline std::string MarkNameOf(const Rule& rule, const std::string& mark) {
  return rule.of_node ? "node:" + mark : mark;
}

}  // namespace picket

#endif  // PICKET_AUDIT_ANALYSIS_BLIND_SPOTS_H_
