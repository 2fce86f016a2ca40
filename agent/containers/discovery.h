// Finds the selected containers that no hook has brought, and keeps account of those that cannot be
// guarded.
#ifndef PICKET_AGENT_CONTAINERS_DISCOVERY_H_
#define PICKET_AGENT_CONTAINERS_DISCOVERY_H_

#include <functional>
#include <map>
#include <set>
#include <string>

#include "agent/containers/kubernetes/cluster.h"

namespace picket {

// By the containers' IDs. The cgroupfs layout names a group ID, and systemd's RUNTIME-ID.scope.
std::map<std::string, std::string> FindContainerCgroups(const std::string& top,
                                                        const std::set<std::string>& ids);

class Discovery {
 public:
  struct Handlers {
    std::function<absl::Status(const Container&)> bind;
    std::function<void(const Container&, const std::string& message)>
        report;  // of one that cannot be seen into
    std::function<bool(const Pod&)> is_traced;
    std::function<void()> run_again;
  };

  // It looks below the cgroup `top`; with none, everywhere.
  Discovery(const Node& node, std::string top, Handlers handlers)
      : node_(node), top_(std::move(top)), handlers_(std::move(handlers)) {}

  // Returns the pods that are selected.
  std::set<std::string> Run(const Cluster& cluster, const Selection& selection);
  void NoteBound(const std::string& container) { accounted_[container] = MonotonicNow(); }
  void NoteReleased(const std::string& container) { accounted_.erase(container); }

 private:
  void BindFound(const Pod& pod, const Pod::Member& member, const std::string& cgroup);
  void Forget(const Cluster& cluster, const std::set<std::string>& listed);

  Node node_;
  std::string top_;
  Handlers handlers_;
  // These two are by container: those that have been bound or reported, and those that cannot be
  // bound.
  std::map<std::string, absl::Duration> accounted_;
  std::map<std::string, absl::Duration> unseen_;
  std::map<std::string, absl::Time> selected_since_;  // by pod
  int counted_unseen_ = 0;
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_DISCOVERY_H_
