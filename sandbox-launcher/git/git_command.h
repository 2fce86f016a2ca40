// Runs git's plumbing on the host, as the caller, with no hook and no network.
#ifndef PICKET_SANDBOX_LAUNCHER_GIT_GIT_COMMAND_H_
#define PICKET_SANDBOX_LAUNCHER_GIT_GIT_COMMAND_H_

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/fd.h"
#include "sandbox-launcher/caller.h"

namespace picket {

class GitCommand {
 public:
  // Without a `git_folder`, it runs outside any repository. Root acts as that folder's owner.
  GitCommand(const Caller& caller, std::string git_folder, std::string work_tree = "")
      : caller_(&caller), git_folder_(std::move(git_folder)), work_tree_(std::move(work_tree)) {}

  // With one more NAME=VALUE.
  GitCommand With(std::string variable) const;
  // For a command that reads files which a workload could have made pipes.
  GitCommand WithTimeLimit() const;

  // `input` becomes its descriptors 0, 3, 4 and so on. Returns a file with what it printed.
  absl::StatusOr<Fd> RunOn(std::vector<std::string> arguments, std::span<const int> input) const;
  absl::StatusOr<std::string> Run(std::vector<std::string> arguments,
                                  absl::string_view input = "") const;
  // Both are empty where it fails.
  std::vector<std::string> List(std::vector<std::string> arguments, char separator = '\n',
                                absl::string_view input = "") const;
  std::string Line(std::vector<std::string> arguments) const;

  // Whether `commit` is `ancestor`, or descends from it.
  bool Contains(const std::string& commit, const std::string& ancestor) const;

  const Caller& caller() const { return *caller_; }
  const std::string& git_folder() const { return git_folder_; }

 private:
  absl::Status PrepareChild() const;

  const Caller* caller_;
  std::string git_folder_;
  std::string work_tree_;
  std::vector<std::string> variables_;
  unsigned seconds_ = 0;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_GIT_GIT_COMMAND_H_
