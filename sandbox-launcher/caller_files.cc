#include "sandbox-launcher/caller_files.h"

#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <string>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {
namespace {

constexpr size_t kLargestCallerFile = 64 << 10;

// Terminals such as kitty and Ghostty bring an entry that the system does not have.
void AddTerminfo(const Caller& caller, MountPlan& mount_plan) {
  const std::string term = caller.Variable("TERM").value_or("");
  const std::string own = mount_plan.anchors.home + "/.terminfo";
  if (!MatchesAny(term, {"[a-zA-Z0-9]*"}) || term.find('/') != std::string::npos ||
      mount_plan.MountOf(own)->type != PlannedMount::Type::kPrivate)
    return;
  const std::string entry = absl::StrCat("/", term.substr(0, 1), "/", term);
  const std::vector<std::string> folders =
      absl::StrSplit(absl::StrCat(caller.Variable("TERMINFO").value_or(""), ":", caller.home,
                                  "/.terminfo:", caller.Variable("TERMINFO_DIRS").value_or(""),
                                  ":/etc/terminfo:/lib/terminfo:/usr/share/terminfo"),
                     ':', absl::SkipEmpty());
  for (const std::string& folder : folders) {
    absl::StatusOr<std::string> content = ReadFile(folder + entry, kLargestCallerFile);
    // The two magic numbers of a compiled entry.
    if (!content.ok() || !(content->starts_with("\x1a\x01") || content->starts_with("\x1e\x02")))
      continue;
    if (!mount_plan.image.empty() ||
        !MatchesAny(folder, {"/etc/terminfo", "/lib/terminfo", "/usr/share/terminfo"}))
      mount_plan.files.push_back({own + entry, *std::move(content)});
    return;
  }
}

void AddTimeZone(const Caller& caller, MountPlan& mount_plan) {
  const auto copy = [&mount_plan](const std::string& source, const std::string& path) {
    absl::StatusOr<std::string> zone = ReadFile(source, kLargestCallerFile);
    if (zone.ok() && zone->starts_with("TZif"))
      mount_plan.files.push_back({path, *std::move(zone)});
  };
  copy("/etc/localtime", "/etc/localtime");
  // A small image has no database of zones.
  const std::string named(absl::StripPrefix(caller.Variable("TZ").value_or(""), ":"));
  const std::string path = AbsolutePath(named, "/usr/share/zoneinfo");
  const Fd image = Open(mount_plan.image, O_PATH).value_or(Fd());
  if (IsWithin(path, "/usr/share/zoneinfo") && !FindInRoot(image, "/usr/share/zoneinfo").valid())
    copy(path, path);
}

}  // namespace

void AddCallerFiles(const Caller& caller, MountPlan& mount_plan) {
  const UserRights rights(caller);
  AddTerminfo(caller, mount_plan);
  if (!mount_plan.image.empty()) AddTimeZone(caller, mount_plan);
}

}  // namespace picket
