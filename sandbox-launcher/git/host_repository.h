// Changes the refs of a repository of the user's, through git, so that its reflogs and indexes
// follow.
#ifndef PICKET_SANDBOX_LAUNCHER_GIT_HOST_REPOSITORY_H_
#define PICKET_SANDBOX_LAUNCHER_GIT_HOST_REPOSITORY_H_

#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "sandbox-launcher/git/refs.h"

namespace picket {

// A work tree of a repository.
struct Checkout {
  std::string head;  // as a RefUpdate names it
  std::string own;   // its git folder
  std::string top;   // empty where it has none, or that cannot be told
};

// The files that differ between two commits, either of which may be empty. Each has the ID of its
// new content, or none if it is deleted.
using ChangedBlobs = std::map<std::string, std::string>;
ChangedBlobs CompareCommits(const GitCommand& git, const std::string& from, const std::string& to);

// The ID that a repository whose IDs have so many digits gives this content.
std::string BlobIdOf(absl::string_view content, size_t digits);

class HostRepository {
 public:
  // `workspace` may be the only clue to the work tree of a git folder that is kept elsewhere.
  static absl::StatusOr<HostRepository> Open(const Caller& caller, const std::string& git_folder,
                                             const std::string& workspace);

  // Fails unless the ref still has the value `from`. With `moves_index`, the index of a work tree
  // whose commit changes follows, and what is staged stays so. No file of a work tree changes.
  absl::Status Update(const RefUpdate& update, const std::string& reason, bool moves_index = true);

  // Git computes each object's ID anew, and refuses any that is malformed or incomplete.
  absl::Status AddObjects(const Fd& pack) const;
  // Whether it has the object, and all that it leads to.
  bool HasWhole(const std::string& object) const;
  // A pack of the objects that no ref would lead to after these updates. Empty if there are none.
  absl::StatusOr<std::optional<Fd>> PackWhatIsDropped(std::span<const RefUpdate> updates) const;

  // Null if no work tree is on that ref.
  const Checkout* CheckoutOn(const std::string& ref) const;
  // Whether a merge, a rebase or the like is under way in any work tree.
  bool IsBusy() const;
  // Whether something else is staged for one of these files.
  bool HasOtherStaged(const Checkout& checkout, const ChangedBlobs& blobs) const;

  const GitCommand& git() const { return git_; }
  const RefState& refs() const { return refs_; }
  const std::vector<Checkout>& checkouts() const { return checkouts_; }

 private:
  explicit HostRepository(GitCommand git) : git_(std::move(git)) {}
  absl::Status UpdateRef(const RefUpdate& update, const std::string& reason) const;
  absl::Status DropStashEntry(const std::string& entry) const;
  absl::Status MoveIndex(const Checkout& checkout, const std::string& from,
                         const std::string& to) const;

  GitCommand git_;
  RefState refs_;
  std::vector<Checkout> checkouts_;
};

bool IsEmptyPack(const Fd& pack);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_GIT_HOST_REPOSITORY_H_
