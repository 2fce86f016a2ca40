// Mounts a copy over each of git's places. The workload changes the copy as it likes, and the
// host's git never sees that.
#ifndef PICKET_SANDBOX_LAUNCHER_GIT_PLACE_COPIES_H_
#define PICKET_SANDBOX_LAUNCHER_GIT_PLACE_COPIES_H_

#include <memory>
#include <string>
#include <vector>

#include "policy/evaluate/evaluator.h"
#include "sandbox-launcher/git/git_places.h"
#include "sandbox-launcher/git/place_files.h"
#include "sandbox-launcher/git/placeholders.h"
#include "sandbox-launcher/git/writable_roots.h"

namespace picket {

class PlaceCopies {
 public:
  PlaceCopies(const Caller& caller, const WritableRoots& roots) : caller_(caller), roots_(roots) {}

  struct Request {
    GitPlace place;
    std::string git_folder;  // it is no longer needed once this is gone
  };
  // Where a copy would get round a rule, or be too large, the place becomes read-only. Returns
  // those that could not be mounted on.
  absl::StatusOr<std::vector<GitPlace>> Mount(std::vector<Request> requests, const Policy& policy,
                                              MountPlan& mount_plan);

  // Brings the user's changes into the copies, where the workload has made none of its own.
  void Refresh();

  // Once the workload is gone. Its harmless settings go to the host.
  void Collect(std::vector<HeldChange>& held, std::vector<std::string>& warnings);
  void RemovePlaceholders();

  // The host's files, as the workload was given them.
  PlaceFiles Originals() const;
  // Each copied place. The host's file is there as it was before Collect, if that wrote to it.
  PlaceFiles BeforeCollecting() const;
  bool empty() const { return copies_.empty(); }

 private:
  struct Copy {
    Request request;
    PlaceFiles originals;
    std::string stamps;  // of the host's files when they were last read
    bool was_absent = false;
    PlaceFile before_collecting;
  };

  bool NeedsReadOnly(const GitPlace& place, const PlaceFiles& files, const MountPlan& mount_plan);
  absl::Status MakeTree(MountPlan& mount_plan);
  absl::Status CollectSettings(Copy& copy, const PlaceFile& after,
                               std::vector<HeldChange>& held) const;

  const Caller& caller_;
  const WritableRoots& roots_;
  const MountPlan* mount_plan_ = nullptr;
  std::unique_ptr<Evaluator> path_rules_;
  Placeholders placeholders_;
  std::vector<Copy> copies_;
  Fd host_;
  Fd tree_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_GIT_PLACE_COPIES_H_
