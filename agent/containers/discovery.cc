#include "agent/containers/discovery.h"

#include <filesystem>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"

namespace picket {

std::map<std::string, std::string> FindContainerCgroups(const std::string& top,
                                                        const std::set<std::string>& ids) {
  constexpr int kDeepest = 8;
  constexpr size_t kContainerIdSize = 64;
  std::map<std::string, std::string> found;
  // Each level has an iterator of its own, so a group that goes meanwhile hides no other.
  for (std::vector<std::pair<std::string, int>> folders = {{top, 0}};
       !folders.empty() && found.size() < ids.size();) {
    const auto [folder, depth] = folders.back();
    folders.pop_back();
    std::error_code gone;
    for (std::filesystem::directory_iterator entry(folder, gone), end; entry != end;
         entry.increment(gone)) {
      if (!entry->is_directory(gone)) continue;
      const std::string name(absl::StripSuffix(entry->path().filename().native(), ".scope"));
      const std::string id = name.substr(name.find_last_of("-:") + 1);
      // CRI-O's monitor has a group of the same ID.
      if (ids.contains(id) && absl::StrContains(entry->path().native(), "pod") &&
          !absl::StrContains(name, "conmon")) {
        found[id] = entry->path();
      } else if (depth < kDeepest && id.size() != kContainerIdSize) {
        // Not below another container, which may name its own groups as it likes.
        folders.emplace_back(entry->path(), depth + 1);
      }
    }
  }
  return found;
}

std::set<std::string> Discovery::Run(const Cluster& cluster, const Selection& selection) {
  std::set<std::string> selected;
  std::set<std::string> listed;
  std::set<std::string> wanted;
  std::vector<std::pair<const Pod*, const Pod::Member*>> found;
  for (const auto& [key, pod] : cluster.pods()) {
    if (!selection.Selects(pod.name, pod.labels)) continue;
    selected.insert(key);
    for (const Pod::Member& member : pod.containers) {
      listed.insert(member.id);
      if (handlers_.is_traced(pod)) accounted_[member.id] = MonotonicNow();
      if (!member.running) {
        unseen_.erase(member.id);
        if (accounted_.emplace(member.id, MonotonicNow()).second &&
            member.started > selected_since_.emplace(pod.uid, absl::Now()).first->second)
          node_.metrics.CountMissedContainer();
      } else if (!accounted_.contains(member.id)) {
        wanted.insert(member.id);
        found.emplace_back(&pod, &member);
      }
    }
    // Kubernetes gives times in whole seconds.
    selected_since_.emplace(pod.uid, absl::Now() - absl::Seconds(1));
  }
  std::map<std::string, std::string> cgroups =
      FindContainerCgroups(top_.empty() ? CgroupMount().value_or("") : top_, wanted);
  for (const auto& [pod, member] : found) BindFound(*pod, *member, cgroups[member->id]);
  Forget(cluster, listed);
  return selected;
}

void Discovery::BindFound(const Pod& pod, const Pod::Member& member, const std::string& cgroup) {
  absl::StatusOr<Container> running =
      cgroup.empty()
          ? Error("it has no cgroup on the node, as under gVisor or in a virtual machine")
          : Container::Running(member.id, cgroup);
  if (running.ok() && running->command.at(0).starts_with("runsc-"))
    running = Error("its gVisor is not set up to be traced");
  Container container = running.value_or(Container{.id = member.id, .cgroup = cgroup});
  std::tie(container.pod, container.uid, container.labels) =
      std::tie(pod.name, pod.uid, pod.labels);
  std::tie(container.name, container.image) = std::tie(member.name, member.image);
  const absl::Status bound = running.ok() ? handlers_.bind(container) : running.status();
  if (bound.ok()) {
    unseen_.erase(member.id);
    return;
  }
  // It may only have ended, which Kubernetes takes a while to say.
  constexpr absl::Duration kStatusLag = absl::Seconds(3);
  const auto [since, fresh] = unseen_.emplace(member.id, MonotonicNow());
  if (fresh) node_.loop.After(kStatusLag, handlers_.run_again);
  if (MonotonicNow() - since->second < kStatusLag) return;
  accounted_[member.id] = MonotonicNow();
  handlers_.report(container, absl::StrCat("A policy selects it, but Picket cannot see into it: ",
                                           bound.message()));
}

// A hook brings a container some time before Kubernetes lists it.
void Discovery::Forget(const Cluster& cluster, const std::set<std::string>& listed) {
  std::erase_if(unseen_, [&listed](const auto& each) { return !listed.contains(each.first); });
  std::erase_if(accounted_, [&](const auto& each) {
    return !listed.contains(each.first) && each.second + absl::Minutes(10) < MonotonicNow();
  });
  std::set<std::string> uids;
  for (const auto& [key, pod] : cluster.pods()) uids.insert(pod.uid);
  std::erase_if(selected_since_, [&uids](const auto& each) { return !uids.contains(each.first); });
  const auto unseen = static_cast<int>(unseen_.size());
  node_.metrics.AddContainers(Coverage::kUnseen, unseen - std::exchange(counted_unseen_, unseen));
}

}  // namespace picket
