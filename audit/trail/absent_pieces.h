// Accounts for the pieces of a run that are not beside the one at hand.
#ifndef PICKET_AUDIT_TRAIL_ABSENT_PIECES_H_
#define PICKET_AUDIT_TRAIL_ABSENT_PIECES_H_

#include <string>
#include <vector>

#include "audit/trail/deletions.h"
#include "audit/trail/verify.h"

namespace picket {

struct AbsentPieces {
  std::vector<Deletion> deleted;     // by retention, as its log says
  std::vector<std::string> missing;  // with no record of that

  bool empty() const { return deleted.empty() && missing.empty(); }
  // Safe to print.
  std::string Describe() const;
};

// Those between `trail` and the stored piece before it, and the one after it if the run should go
// on and does not. A piece that was copied off the node alone lacks nothing. With `keys`, only
// deletions that one of them signed count.
AbsentPieces FindAbsentPieces(const StateFolder& state, const std::string& trail,
                              const Verification& verification, const TrustedKeys* keys = nullptr);

}  // namespace picket

#endif  // PICKET_AUDIT_TRAIL_ABSENT_PIECES_H_
