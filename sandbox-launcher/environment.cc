#include "sandbox-launcher/environment.h"

#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/text.h"

namespace picket {

namespace {

std::vector<std::string> CallerPath(const Caller& caller) {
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
  for (const std::string& folder : CallerPath(caller)) {
    if (std::string path = AbsolutePath(words.back(), folder); access(path.c_str(), X_OK) == 0)
      return path;
  }
  return std::nullopt;
}

std::string MountsFor(const std::string& command, const Caller& caller,
                      const MountPlan& mount_plan) {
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

// The caller's folders that the sandbox has, then the image's, then the usual ones.
std::string WorkloadPath(const Caller& caller, const MountPlan& mount_plan,
                         absl::string_view of_image) {
  std::vector<std::string> folders = CallerPath(caller);
  std::erase_if(folders,
                [&mount_plan](const std::string& folder) { return !mount_plan.Shows(folder); });
  for (const absl::string_view folder : absl::StrSplit(of_image, ':', absl::SkipEmpty()))
    folders.emplace_back(folder);
  for (const char* usual :
       {"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}) {
    if (std::find(folders.begin(), folders.end(), usual) == folders.end())
      folders.emplace_back(usual);
  }
  return absl::StrJoin(folders, ":");
}

}  // namespace

std::vector<std::string> WorkloadEnvironment(const Caller& caller, const MountPlan& mount_plan,
                                             const std::vector<std::string>& of_image,
                                             const std::vector<EnvRequest>& requests) {
  std::map<std::string, std::string> variables;
  for (const std::string& entry : of_image)
    variables.insert(
        std::pair<std::string, std::string>(absl::StrSplit(entry, absl::MaxSplits('=', 1))));
  variables["PATH"] = WorkloadPath(caller, mount_plan, variables["PATH"]);
  variables["HOME"] = mount_plan.anchors.home;
  variables["PWD"] = mount_plan.anchors.workspace;
  variables["USER"] = variables["LOGNAME"] = mount_plan.inner_root ? "root" : mount_plan.user;
  variables["SHELL"] =
      access((mount_plan.image + "/bin/bash").c_str(), X_OK) == 0 ? "/bin/bash" : "/bin/sh";
  std::vector<EnvRequest> all = {{"TERM", {}}, {"COLORTERM", {}}, {"NO_COLOR", {}}};
  all.insert(all.end(), requests.begin(), requests.end());
  for (const EnvRequest& request : all) {
    if (const auto value = request.value ? request.value : caller.Variable(request.name))
      variables[request.name] =
          request.value ? absl::StrReplaceAll(*value, {{"${home}", mount_plan.anchors.home}})
                        : *value;
  }
  std::vector<std::string> entries;
  entries.reserve(variables.size());
  for (const auto& [name, value] : variables) entries.push_back(absl::StrCat(name, "=", value));
  return entries;
}

std::string ExplainExecFailure(const Caller& caller, const MountPlan& mount_plan,
                               const std::string& command, int error) {
  if (error != ENOENT)
    return absl::StrCat("cannot run ", Quoted(command), ": ", std::strerror(error));
  for (const std::string& folder : absl::StrContains(command, '/')
                                       ? std::vector{mount_plan.anchors.workspace}
                                       : CallerPath(caller)) {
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
