// Finds the rules that could have matched a read which a lean trail left out.
#ifndef PICKET_AUDIT_ANALYSIS_FOLDED_READS_H_
#define PICKET_AUDIT_ANALYSIS_FOLDED_READS_H_

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "audit/trail/records.h"
#include "policy/evaluate/evaluator.h"

namespace picket {

// It judges copies of the rules that have only their conditions on the file, and so match wherever
// the rules could.
class FoldedReads {
 public:
  // `rules` are those that the run did not have.
  static absl::StatusOr<FoldedReads> Create(std::vector<Rule> rules, const Anchors& anchors);

  // A recorded read, which other processes of its program may have repeated.
  void Add(const Event& read);
  void Add(const MissingRecord& missing);

  // The IDs of those that could match such a repeat, and could tell it from the first read.
  const std::set<std::string>& of_repeats() const { return of_repeats_; }
  // Of those that could match a failed look-up.
  const std::set<std::string>& of_missing() const { return of_missing_; }

 private:
  // Adds the ID of each rule whose copy matches.
  void Judge(Evaluator& copies, std::string path, uint8_t facts, std::set<std::string>& ids) const;

  std::vector<std::string> ids_;
  std::set<std::string> on_processes_;  // those that look past the reader's own program
  std::unique_ptr<Evaluator> by_path_;
  std::unique_ptr<Evaluator> by_folder_;  // its patterns match any name in their folders
  std::set<std::string> of_repeats_;
  std::set<std::string> of_missing_;
};

}  // namespace picket

#endif  // PICKET_AUDIT_ANALYSIS_FOLDED_READS_H_
