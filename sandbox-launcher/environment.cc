#include "sandbox-launcher/environment.h"

#include <absl/strings/str_replace.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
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

// These tell a program about the person and the terminal, and are never secret.
bool IsAlwaysPassed(const std::string& name) {
  return MatchesAny(name, {"LANG",
                           "LANGUAGE",
                           "LC_ALL",
                           "LC_ADDRESS",
                           "LC_COLLATE",
                           "LC_CTYPE",
                           "LC_IDENTIFICATION",
                           "LC_MEASUREMENT",
                           "LC_MESSAGES",
                           "LC_MONETARY",
                           "LC_NAME",
                           "LC_NUMERIC",
                           "LC_PAPER",
                           "LC_TELEPHONE",
                           "LC_TIME",
                           "LC_TERMINAL",
                           "LC_TERMINAL_VERSION",
                           "TZ",
                           "TIME_STYLE",
                           "TERM",
                           "TERM_PROGRAM",
                           "TERM_PROGRAM_VERSION",
                           "VTE_VERSION",
                           "COLORTERM",
                           "COLORFGBG",
                           "NO_COLOR",
                           "FORCE_COLOR",
                           "CLICOLOR",
                           "CLICOLOR_FORCE",
                           "LS_COLORS",
                           "GREP_COLORS",
                           "COLUMNS",
                           "LINES",
                           "LESS",
                           "LESSCHARSET",
                           "CI",
                           "SOURCE_DATE_EPOCH",
                           "DO_NOT_TRACK"});
}

// Whether the variable names programs or folders, and the sandbox has them all.
bool NamesWhatIsShown(const std::string& name, const std::string& value, const Caller& caller,
                      const MountPlan& mount_plan) {
  const auto is_shown = [&mount_plan](const std::string& path) {
    return path.starts_with('/') && mount_plan.Shows(path) && access(path.c_str(), F_OK) == 0;
  };
  if (MatchesAny(name, {"EDITOR", "VISUAL", "PAGER", "MANPAGER", "CC", "CXX"})) {
    const std::string program = value.substr(0, value.find(' '));
    return !program.empty() && std::ranges::any_of(CallerPath(caller), [&](const auto& folder) {
      return is_shown(AbsolutePath(program, folder));
    });
  }
  // None of these is a cache, which the tool would have to write to.
  return MatchesAny(name, {"JAVA_HOME",       "MAVEN_HOME",     "GRADLE_HOME",  "ANDROID_HOME",
                           "GOROOT",          "DOTNET_ROOT",    "RUSTUP_HOME",  "PYENV_ROOT",
                           "VIRTUAL_ENV",     "CONDA_PREFIX",   "PYTHONPATH",   "NODE_PATH",
                           "PKG_CONFIG_PATH", "CPATH",          "LIBRARY_PATH", "LD_LIBRARY_PATH",
                           "LOCPATH",         "LOCALE_ARCHIVE", "TZDIR",        "TMPDIR"}) &&
         std::ranges::all_of(
             std::vector<std::string>(absl::StrSplit(value, ':', absl::SkipEmpty())), is_shown) &&
         (name != "TMPDIR" || IsWithin(value, mount_plan.anchors.workspace));
}

// An image seldom has the caller's locale, and a program that misses it falls back to ASCII.
bool ImageLacksLocale(const std::string& name, const std::string& value,
                      const MountPlan& mount_plan) {
  return !mount_plan.image.empty() && MatchesAny(name, {"LANG", "LC_*"}) &&
         MatchesAny(value, {"??_*.[Uu][Tt][Ff]*8*", "???_*.[Uu][Tt][Ff]*8*"}) &&
         !FindInRoot(Open(mount_plan.image, O_PATH).value_or(Fd()),
                     "/usr/lib/locale/locale-archive")
              .valid();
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
  for (const auto& [name, value] : caller.environment) {
    if (IsAlwaysPassed(name)) {
      variables[name] = ImageLacksLocale(name, value, mount_plan) ? "C.UTF-8" : value;
    } else if (NamesWhatIsShown(name, value, caller, mount_plan)) {
      variables[name] = value;
    }
  }
  for (const EnvRequest& request : requests) {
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
