// Keeps trails within the retention, by compressing them and then by deleting them.
#ifndef PICKET_AUDIT_TRAIL_PRUNER_H_
#define PICKET_AUDIT_TRAIL_PRUNER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "audit/trail/node_key.h"
#include "audit/trail/retention.h"

namespace picket {

struct RunningTrail {
  std::string piece;  // the one that is being written
  // If set, its oldest pieces without violations are deleted until the rest take no more.
  std::optional<int64_t> keep;
};

struct Pruned {
  std::map<std::string, int64_t> stored;  // the bytes of each running trail's ended pieces, by run
  std::vector<std::string> deletions;     // a sentence for each
  bool skipped_some = false;              // runs that were too fresh to tell from running ones
  absl::Status status;
};

class Pruner {
 public:
  Pruner(StateFolder state, Retention retention, NodeKey key)
      : state_(std::move(state)), retention_(retention), key_(std::move(key)) {}

  // `running` is as it was at `as_of`, so any other run that was written to since is left alone.
  // Nothing is deleted without a record of it, or to make room for a running sandbox.
  Pruned Prune(const std::vector<RunningTrail>& running, absl::Time as_of,
               std::stop_token stop = {});

 private:
  struct Piece {
    std::string path;
    int64_t bytes = 0;  // 0 once it is deleted
    absl::Time modified;
    bool deleted = false;
  };
  struct Run {
    int64_t Bytes() const;
    std::vector<Piece> pieces;
  };

  std::map<std::string, Run> List() const;
  absl::Status Expire(Run& run);
  absl::Status FitRunning(Run& run, std::optional<int64_t> keep);
  absl::Status FitByUser(std::vector<Run> runs);
  absl::Status FitFinished(std::vector<Run>& runs, int64_t size);
  absl::Status CompressFinished(std::vector<Run>& runs, int64_t size, int64_t share,
                                int64_t& total);
  absl::Status Trim(Run& run, int64_t size, bool is_newest);
  absl::Status Compress(Run& run, int64_t size);
  absl::Status Delete(Piece& piece, const std::string& why);
  uid_t ServedUserOf(const Run& run);
  bool HasViolations(const Piece& piece);
  bool HasViolations(const Run& run);

  const StateFolder state_;
  const Retention retention_;
  const NodeKey key_;
  std::map<std::string, bool> has_violations_;  // by path
  std::map<std::string, uid_t> served_users_;   // by run
  // These are of the pass that is under way.
  TrailSizes sizes_;
  std::stop_token stop_;
  Pruned pruned_;
};

}  // namespace picket

#endif  // PICKET_AUDIT_TRAIL_PRUNER_H_
