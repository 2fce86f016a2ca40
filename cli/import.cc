#include "policy/sigma/import.h"

#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "cli/command.h"
#include "policy/parse/rule.h"
#include "policy/parse/yaml_writer.h"

namespace picket {

namespace {

// Links to folders are not followed below the top.
void FindSigmaFiles(const std::string& path, bool named, std::vector<std::string>& files) {
  std::error_code ignored;
  if (std::filesystem::is_directory(named ? std::filesystem::status(path, ignored)
                                          : std::filesystem::symlink_status(path, ignored))) {
    for (const std::string& name : ListFolder(path)) {
      if (name[0] != '.')
        FindSigmaFiles(absl::StrCat(absl::StripSuffix(path, "/"), "/", name), false, files);
    }
  } else if (named || absl::EndsWithIgnoreCase(path, ".yml") ||
             absl::EndsWithIgnoreCase(path, ".yaml")) {
    files.push_back(path);
  }
}

}  // namespace

int ImportCommand(const Invocation& invocation) {
  std::string format;
  std::string level(kSigmaLevelNames[0]);
  std::vector<std::string> paths;
  const absl::Status parsed =
      Options("import",
              "Print Sigma rules for Linux as a policy of alerts. Each "
              "that is left out is named, with the reason.")
          .Value("--level", level, "LEVEL",
                 "Only rules of this level or above: informational, low, medium, high or critical")
          .Argument("FORMAT", format, "sigma")
          .Arguments("PATH", paths, "A rule's file, or a folder of them")
          .Parse(invocation);
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);
  if (format != "sigma")
    return Fail(Error("unknown format ", Quoted(format), "; there is sigma"), kExitMisuse);
  const absl::StatusOr<size_t> least =
      AsYaml({level, {std::make_shared<std::string>("--level")}}).Choice("level", kSigmaLevelNames);
  if (!least.ok()) return Fail(least.status(), kExitMisuse);
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    if (access(path.c_str(), F_OK) != 0) return Fail(ErrnoError("cannot read ", path), kExitMisuse);
    FindSigmaFiles(path, true, files);
  }
  Json rules = Json::array();
  std::set<std::string> ids;
  size_t lower = 0;
  for (const std::string& file : files) {
    absl::StatusOr<Json> rule = ImportSigmaRule(file, ids);
    if (rule.ok() && SigmaLevelOf(*rule) < *least) {
      lower++;
    } else if (rule.ok()) {
      rules.push_back(*std::move(rule));
    } else {
      Say(absl::StrCat("not imported: ", file, ": ", rule.status().message()));
    }
  }
  if (!rules.empty())
    Print(absl::StrCat("# From Sigma rules, which stay under their own licence.\n",
                       ToYaml({{"version", 1}, {"name", "sigma"}, {"rules", rules}})));
  return Fail(Error("imported ", rules.size(), " of ", Counted(files.size(), "rule"),
                    lower > 0 ? absl::StrCat("; ", lower, " more are below that level") : ""),
              rules.empty() ? kExitFinding : 0);
}

}  // namespace picket
