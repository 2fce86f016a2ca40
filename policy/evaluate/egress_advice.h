// Why egress denied a destination, and what would allow it.
#ifndef PICKET_POLICY_EVALUATE_EGRESS_ADVICE_H_
#define PICKET_POLICY_EVALUATE_EGRESS_ADVICE_H_

#include <string>

#include "policy/model.h"

namespace picket {

struct DeniedDestination {
  pk_kind kind = PK_CONNECT;
  std::string host;  // or the address
  int port = 0;
  bool is_tcp = true;
};

struct EgressAdvice {
  std::string reason;       // such as "not in egress"
  std::string allow;        // what `--allow` would take; empty where that would not help
  bool can_change = false;  // whether any entry of egress would

  // As in "(not in egress); to allow it: --allow pypi.org".
  std::string ToString() const;
};

EgressAdvice AdviseOnEgress(const Policy& policy, const DeniedDestination& denied);

// Says why the entry would let nothing through if it were added to the egress of a sandbox with
// these marks. Returns "" if it might.
std::string FindObstacle(const Policy& policy, const EgressEntry& entry,
                         const std::vector<std::string>& marks);

}  // namespace picket

#endif  // PICKET_POLICY_EVALUATE_EGRESS_ADVICE_H_
