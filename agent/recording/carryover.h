// What a launched sandbox's earlier pieces of trail hand on to the next.
#ifndef PICKET_AGENT_RECORDING_CARRYOVER_H_
#define PICKET_AGENT_RECORDING_CARRYOVER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "base/json.h"

namespace picket {

class Carryover {
 public:
  // From a piece's first record.
  void Read(const Json& start);
  // `change` has the fields of a `policy` record.
  void NotePolicyChange(const Json& change);

  // Adds the earlier pieces' counts to the `violations` and `lost` of this one's end.
  void AddTo(Json& end) const;
  // The fields for the next piece's `previous`.
  Json HandOn(Json end) const;

 private:
  Json violations_ = Json::object();
  int64_t lost_ = 0;
  std::vector<std::string> allowed_;  // by `picket allow`
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_CARRYOVER_H_
