// No mount guards a repository that appears during a run, or one that the workload must be able to
// remove. When the run ends, this compares their places with what they held, and takes the
// workload's changes out. Use it with the user's rights.
#ifndef PICKET_SANDBOX_LAUNCHER_GIT_PLACE_CHECK_H_
#define PICKET_SANDBOX_LAUNCHER_GIT_PLACE_CHECK_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "sandbox-launcher/git/git_places.h"
#include "sandbox-launcher/git/place_files.h"
#include "sandbox-launcher/git/writable_roots.h"
#include "sandbox-launcher/workspace/trail_writes.h"

namespace picket {

class PlaceCheck {
 public:
  PlaceCheck(const Caller& caller, const WritableRoots& roots);

  // These three come before the run.
  void NoteRepository(const Repository& repository);
  void NoteMounted(const std::string& path) { mounted_.insert(path); }
  void NoteUnmounted(const GitPlace& place);

  // A file like one of these is the user's, as in a new work tree or from a template.
  void AddFamiliar(const PlaceFiles& files);

  absl::Status Run(std::vector<Repository> repositories, GitPlaceFinder& finder,
                   const std::string& trail, std::vector<HeldChange>& held);

 private:
  using Identity = std::tuple<uint32_t, uint32_t, uint64_t, int64_t, uint32_t>;

  static std::optional<Identity> IdentityOf(const std::string& folder);
  void NoteFolder(const std::string& folder);
  bool IsKnown(const std::string& folder) const;
  std::optional<std::string> EarlierPathOf(const Repository& repository,
                                           const std::string& path) const;
  bool MayBeWorkloads(const std::string& path);
  absl::Status CheckPlace(const Repository& repository, const GitPlace& place);
  absl::Status Hold(const GitPlace& place, HeldChange change, bool has_baseline);

  const Caller& caller_;
  const WritableRoots& roots_;
  Fd host_;
  std::map<Identity, std::string> folders_;  // each with its path at the start
  std::set<std::string> mounted_;
  std::set<std::string> unmounted_;
  PlaceFiles baseline_;
  std::set<std::pair<std::string, std::string>> familiar_;  // names and contents
  std::string trail_;
  std::optional<TrailWrites> writes_;
  std::vector<HeldChange>* held_ = nullptr;
};

absl::Status PutOnHost(const std::string& path, const PlaceFile& file);

// Renames it to NAME.held, where git does not look. Returns that name.
absl::StatusOr<std::string> SetAside(const std::string& path);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_GIT_PLACE_CHECK_H_
