// What a launched sandbox's earlier pieces of trail hand on to the next.
#ifndef PICKET_AGENT_RECORDING_CARRYOVER_H_
#define PICKET_AGENT_RECORDING_CARRYOVER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "audit/trail/run_result.h"
#include "audit/trail/sandbox_records.h"

namespace picket {

class Carryover {
 public:
  // Takes the totals from a piece's first record.
  void Read(const PreviousPiece& previous);
  void NotePolicyChange(const PolicyRecord& change);

  // Adds the earlier pieces' counts to the `violations` and `lost` of this one's end.
  void AddTo(RunResult& end) const;
  // Writes the totals up to `end` into the next piece's `previous`.
  void HandOn(RunResult end, PreviousPiece& previous) const;

 private:
  Json violations_ = Json::object();
  int64_t lost_ = 0;
  std::vector<std::string> allowed_;  // by `picket allow`
  std::vector<uint16_t> ports_;
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_CARRYOVER_H_
