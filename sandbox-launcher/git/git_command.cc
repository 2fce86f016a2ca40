#include "sandbox-launcher/git/git_command.h"

#include <absl/strings/str_split.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <array>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/child.h"
#include "base/files.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

GitCommand GitCommand::With(std::string variable) const {
  GitCommand other = *this;
  other.variables_.push_back(std::move(variable));
  return other;
}

GitCommand GitCommand::WithTimeLimit() const {
  GitCommand other = *this;
  other.seconds_ = 30;
  return other;
}

absl::Status GitCommand::PrepareChild() const {
  struct stat owner{};
  RETURN_IF_ERROR(caller_->uid == 0 && stat(git_folder_.c_str(), &owner) == 0
                      ? BecomeUser(owner.st_uid, owner.st_gid, {})
                      : BecomeUser(caller_->uid, caller_->gid, caller_->groups));
  // Killed along with Picket, it would leave its locks in the user's repository.
  prctl(PR_SET_PDEATHSIG, 0);
  alarm(seconds_);
  return Check(chdir(work_tree_.empty() ? "/" : work_tree_.c_str()), "cannot enter ", work_tree_);
}

absl::StatusOr<Fd> GitCommand::RunOn(std::vector<std::string> arguments,
                                     std::span<const int> input) const {
  std::vector<std::string> environment = variables_;
  environment.insert(environment.end(),
                     {"HOME=" + caller_->home, "GIT_NO_REPLACE_OBJECTS=1", "GIT_NO_LAZY_FETCH=1",
                      "GIT_OPTIONAL_LOCKS=0", "GIT_ALLOW_PROTOCOL=none"});
  if (!git_folder_.empty()) environment.push_back("GIT_DIR=" + git_folder_);
  if (!work_tree_.empty()) environment.push_back("GIT_WORK_TREE=" + work_tree_);
  for (const char* name : {"XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"}) {
    if (const std::string path = caller_->Variable(name).value_or(""); !path.empty())
      environment.push_back(absl::StrCat(name, "=", AbsolutePath(path, CurrentFolder())));
  }
  arguments.insert(arguments.begin(), {"git", "-c", "core.hooksPath=/dev/null", "-c",
                                       "core.fsmonitor=", "-c", "log.showSignature=false"});
  return RunProgramOn(arguments, input, [this] { return PrepareChild(); }, std::move(environment));
}

absl::StatusOr<std::string> GitCommand::Run(std::vector<std::string> arguments,
                                            absl::string_view input) const {
  ASSIGN_OR_RETURN(const Fd given, MemoryFile("picket-input", input));
  ASSIGN_OR_RETURN(const Fd output, RunOn(std::move(arguments), std::array{given.get()}));
  return ReadAll(output.get(), "git's output", 1 << 30);
}

std::vector<std::string> GitCommand::List(std::vector<std::string> arguments, char separator,
                                          absl::string_view input) const {
  return absl::StrSplit(Run(std::move(arguments), input).value_or(""), separator,
                        absl::SkipEmpty());
}

std::string GitCommand::Line(std::vector<std::string> arguments) const {
  const std::vector<std::string> lines = List(std::move(arguments));
  return lines.empty() ? "" : lines[0];
}

bool GitCommand::Contains(const std::string& commit, const std::string& ancestor) const {
  return !commit.empty() && !ancestor.empty() &&
         (commit == ancestor || Run({"merge-base", "--is-ancestor", ancestor, commit}).ok());
}

}  // namespace picket
