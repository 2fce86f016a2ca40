#include "sandbox-launcher/environment.h"

#include <absl/strings/str_replace.h>
#include <unistd.h>

#include <algorithm>
#include <map>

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

}  // namespace picket
