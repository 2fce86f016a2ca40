#include "sandbox-launcher/exec_failure.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/text.h"

namespace picket {

namespace {

std::vector<std::string> SearchPath(const Caller& caller) {
  return absl::StrSplit(caller.Variable("PATH").value_or(""), ':', absl::SkipEmpty());
}

// The folder that holds a program with all that it loads.
std::string InstallationOf(const std::string& program, const Caller& caller) {
  if (const size_t at = program.find("/node_modules/"); at != std::string::npos)
    return program.substr(0, at) + "/node_modules";
  const std::string prefix = ParentOf(ParentOf(program));
  const bool is_whole = NameOf(ParentOf(program)) == "bin" && !IsWithin(caller.home, prefix) &&
                        prefix != caller.home + "/.local" &&
                        access((prefix + "/lib").c_str(), F_OK) == 0;
  return is_whole ? prefix : ParentOf(program);
}

// The program that a script's first line names, as the caller would find it.
std::optional<std::string> InterpreterOf(const std::string& script, const Caller& caller) {
  std::string line(256, '\0');
  const absl::StatusOr<Fd> file = Open(script, O_RDONLY | O_NONBLOCK);
  if (!file.ok() || pread(file->get(), line.data(), line.size(), 0) < 2 ||
      !absl::StartsWith(line, "#!"))
    return std::nullopt;
  const std::vector<std::string> words =
      absl::StrSplit(line.substr(2, line.find('\n') - 2), ' ', absl::SkipEmpty());
  if (words.empty()) return std::nullopt;
  if (NameOf(words[0]) != "env") return words[0];
  for (const std::string& folder : SearchPath(caller)) {
    if (std::string path = AbsolutePath(words.back(), folder); access(path.c_str(), X_OK) == 0)
      return path;
  }
  return std::nullopt;
}

// Such a program only starts the real one, from folders that picket:toolchains has too.
bool IsOfVersionManager(const std::string& command, const Caller& caller) {
  const std::string folder = ParentOf(command);
  return folder == caller.home + "/.pyenv/shims" ||
         (folder == caller.home + "/.cargo/bin" && RealPath(caller.home + "/.rustup"));
}

std::string MountsFor(const std::string& command, const Caller& caller,
                      const MountPlan& mount_plan) {
  if (IsOfVersionManager(command, caller) && !mount_plan.Shows(command))
    return " --policy picket:toolchains";
  std::set<std::string> folders;
  for (const std::string& program : {command, InterpreterOf(command, caller).value_or(command)}) {
    const std::optional<std::string> real = RealPath(program);
    if (real && !mount_plan.Shows(program)) folders.insert(ParentOf(program));
    if (real && !mount_plan.Shows(*real)) folders.insert(InstallationOf(*real, caller));
  }
  std::string flags;
  for (const std::string& folder : folders) {
    const auto holds = [&folder](const std::string& other) {
      return other != folder && IsWithin(folder, other);
    };
    if (std::ranges::none_of(folders, holds))
      absl::StrAppend(&flags, " --mount ", CommandLine({folder}));
  }
  return flags;
}

}  // namespace

std::string ExplainExecFailure(const Caller& caller, const MountPlan& mount_plan,
                               const std::string& command, int error) {
  if (error != ENOENT)
    return absl::StrCat("cannot run ", Quoted(command), ": ", std::strerror(error));
  for (const std::string& folder : absl::StrContains(command, '/')
                                       ? std::vector{mount_plan.anchors.workspace}
                                       : SearchPath(caller)) {
    const std::optional<std::string> found = RealPath(AbsolutePath(command, folder));
    if (!found || command.empty()) continue;
    if (!mount_plan.image.empty() && !mount_plan.Shows(*found))
      return absl::StrCat(Quoted(command), " was not found in the image");
    if (const std::string flags = MountsFor(AbsolutePath(command, folder), caller, mount_plan);
        !flags.empty())
      return absl::StrCat(Quoted(command),
                          " was not found in the sandbox; to make it visible:", flags);
    return absl::StrCat(
        Quoted(command), " was not found, though ", *found,
        " exists: look at the workload's PATH, the file's #! line, and for Windows line ends");
  }
  return absl::StrCat(Quoted(command), " was not found");
}

}  // namespace picket
