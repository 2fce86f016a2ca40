// Which containers are to be guarded. The agent leaves it in a file, from which the hook decides
// while there is no agent.
#ifndef PICKET_AGENT_CONTAINERS_SELECTION_H_
#define PICKET_AGENT_CONTAINERS_SELECTION_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "audit/trail/state_folder.h"
#include "base/status.h"
#include "policy/selector.h"

namespace picket {

// Outside Kubernetes, both are empty.
struct PodName {
  // From the annotations that containerd gives each container of a pod.
  static PodName FromAnnotations(const Json& annotations);

  std::string ToString() const { return space + "/" + name; }

  std::string space;
  std::string name;
};

struct Selection {
  // Empty where no agent has been set to guard containers.
  static absl::StatusOr<std::optional<Selection>> Read(const StateFolder& state);
  absl::Status Write(const StateFolder& state) const;
  static void Remove(const StateFolder& state);

  bool Exempts(const PodName& pod) const { return MatchesAny(exempt, pod.ToString()); }
  // Whether it could have labels that select it.
  bool MaySelect(const PodName& pod) const;
  bool Selects(const PodName& pod, const Labels& labels) const;

  std::vector<Selector> selectors;
  std::vector<std::string> exempt;
  // As the agent last knew them. A runtime has only the labels that a pod began with.
  std::set<std::string> selected_pods;
  absl::Duration wait;
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_SELECTION_H_
