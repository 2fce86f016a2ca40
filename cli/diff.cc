#include <absl/strings/match.h>
#include <absl/strings/str_format.h>

#include <string>
#include <vector>

#include "base/text.h"
#include "cli/command.h"
#include "cli/pending.h"
#include "sandbox-launcher/review/hazards.h"
#include "sandbox-launcher/review/unified_diff.h"
#include "sandbox-launcher/review/writers.h"

namespace picket {

namespace {

struct DiffFlags {
  std::string id;
  std::vector<std::string> paths;
  bool json = false;
  bool summary = false;
};

absl::Status ShowChanges(const Caller& caller, const DiffFlags& flags) {
  ASSIGN_OR_RETURN(const PersistentState kept, FindKept(caller, flags.id));
  ASSIGN_OR_RETURN(const Review review, Review::Of(kept));
  ASSIGN_OR_RETURN(const std::vector<Change> changes, review.List());
  ASSIGN_OR_RETURN(const std::vector<std::string> chosen, ChosenPaths(flags.paths, kept, changes));
  ASSIGN_OR_RETURN(Hazards hazards, Hazards::Create(caller, kept.workspace));
  const Writers writers(kept);
  size_t git_data = 0;
  std::vector<std::string> notes;
  for (const Change& change : changes) {
    if (!IsChosen(change, chosen)) continue;
    const std::string hazard = hazards.Of(review, change);
    const std::string writer = writers.Of(change.path);
    const bool is_folder = S_ISDIR(change.old_mode | change.new_mode);
    const std::string title = absl::StrCat(change.Kind(), " ", change.path, is_folder ? "/" : "");
    if (flags.json) {
      Print(ToLine({{"path", change.path},
                    {"change", change.Kind()},
                    {"folder", is_folder},
                    {"writer", writer},
                    {"flagged", !hazard.empty()},
                    {"why", hazard},
                    {"conflict", change.conflicts}}) +
            "\n");
      continue;
    }
    if (hazard.empty() && !change.conflicts && chosen.empty() &&
        absl::StrContains("/" + change.path, "/.git/")) {
      git_data++;
      continue;
    }
    Print(Printable(absl::StrCat("# ", title, writer.empty() ? "" : ", by ", writer)) + "\n");
    if (!hazard.empty()) Print(absl::StrCat("# FLAGGED: ", hazard, "\n"));
    if (change.conflicts) Print("# CONFLICT: it has changed on the host meanwhile.\n");
    if (!hazard.empty() || change.conflicts)
      notes.push_back(absl::StrCat(change.conflicts ? "conflict: " : "flagged: ", change.path));
    if (S_ISDIR(change.old_mode) && S_ISDIR(change.new_mode))
      Print(absl::StrFormat("# mode %03o becomes %03o\n", change.old_mode & 0777,
                            change.new_mode & 0777));
    if (is_folder || flags.summary) continue;
    const absl::StatusOr<std::string> text = UnifiedDiff(review, change);
    if (!text.ok()) return Error(change.path, ": ", text.status().message());
    Print(*text);
  }
  if (git_data > 0)
    Print(absl::StrCat("# ", Counted(git_data, "change"),
                       " to git's own data, such as objects and branches\n"));
  // Again at the end, where a long diff cannot hide them.
  for (const std::string& note : flags.summary ? std::vector<std::string>() : notes)
    Print(absl::StrCat("# ", Printable(note), "\n"));
  return absl::OkStatus();
}

}  // namespace

int DiffCommand(const Invocation& invocation) {
  DiffFlags flags;
  const absl::Status parsed =
      Options("diff",
              "Show what a sandbox changed in a workspace under review, who wrote it, and what "
              "would run on the host.")
          .Flag("--stat", flags.summary, "Without the files' content")
          .Flag("--json", flags.json, "One JSON object for each change")
          .Argument("ID", flags.id, "A sandbox's ID, or last")
          .Arguments("PATH", flags.paths, "Only these files and folders", false)
          .Parse(invocation);
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);
  return Conclude(ShowChanges(invocation.caller, flags), invocation.caller, flags.id);
}

}  // namespace picket
