// Lets git read refs and objects that are not in a repository: a workload's, or a snapshot's. It
// gets a folder of links to them, with none of their settings or hooks.
#ifndef PICKET_SANDBOX_LAUNCHER_GIT_REF_VIEW_H_
#define PICKET_SANDBOX_LAUNCHER_GIT_REF_VIEW_H_

#include <map>
#include <string>
#include <utility>

#include "sandbox-launcher/git/git_command.h"

namespace picket {

class RefView {
 public:
  struct Source {
    // A repository whose format it has, and whose objects it sees too.
    std::string git_folder;
    // The regular file that holds each, by its path in a git folder.
    std::map<std::string, std::string> files;
  };

  static absl::StatusOr<RefView> Create(const Caller& caller, const Source& source);
  RefView(RefView&& other) noexcept
      : folder_(std::exchange(other.folder_, "")), git_(std::move(other.git_)) {}
  RefView& operator=(RefView&& other) noexcept;
  ~RefView();

  const GitCommand& git() const { return git_; }

 private:
  RefView(const Caller& caller, const std::string& folder)
      : folder_(folder), git_(caller, folder) {}
  absl::Status Add(const std::string& name, const std::string& file) const;

  std::string folder_;
  GitCommand git_;
};

// Whether this file of a git folder holds objects.
bool HoldsObjects(const std::string& file);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_GIT_REF_VIEW_H_
