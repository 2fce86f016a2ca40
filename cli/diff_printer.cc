#include "cli/diff_printer.h"

#include <absl/strings/match.h>
#include <absl/strings/str_format.h>
#include <absl/strings/strip.h>
#include <sys/stat.h>

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/json.h"
#include "base/text.h"
#include "cli/command.h"
#include "sandbox-launcher/git/git_settings.h"
#include "sandbox-launcher/review/unified_diff.h"
#include "sandbox-launcher/workspace/shown_path.h"

namespace picket {

namespace {

void PrintComment(absl::string_view text) { Print(absl::StrCat("# ", Printable(text), "\n")); }

// Each as its ID and its subject, the newest first.
std::vector<std::string> ListCommits(const GitCommand& git, const std::string& tip,
                                     const std::string& others) {
  if (!IsObjectId(tip)) return {};
  return git.List({"log", "--format=%H %s", "--stdin"}, '\n', absl::StrCat(tip, "\n", others));
}

void PrintCommits(const char* sign, const std::vector<std::string>& commits) {
  constexpr size_t kMostListed = 100;
  for (const std::string& commit : std::span(commits).first(std::min(commits.size(), kMostListed)))
    PrintComment(
        absl::StrCat("  ", sign, " ", commit.substr(0, 12), commit.substr(commit.find(' '), 200)));
  if (commits.size() > kMostListed)
    PrintComment(absl::StrCat("  and ", commits.size() - kMostListed, " more"));
}

Json CommitsAsJson(const std::vector<std::string>& commits) {
  Json list = Json::array();
  for (const std::string& commit : commits)
    list.push_back({{"id", commit.substr(0, commit.find(' '))},
                    {"subject", commit.substr(commit.find(' ') + 1)}});
  return list;
}

std::string ShortValue(const std::string& value) {
  return IsObjectId(value) ? value.substr(0, 12) : std::string(absl::StripPrefix(value, "ref: "));
}

}  // namespace

absl::Status DiffPrinter::Add(const FileRow& row) {
  const FileDifference& file = row.file;
  const std::string path = ShownPath(file.path, workspace_);
  const std::string writer = writers_.Of(file.path);
  if (style_.json) {
    Json line = {{"path", path},
                 {"change", file.Kind()},
                 {"folder", file.is_folder()},
                 {"writer", writer},
                 {"flagged", !row.hazard.empty()},
                 {"why", row.hazard},
                 {"conflict", row.conflicts},
                 {"pending", row.pending}};
    if (row.merges) line["merged"] = true;
    if (row.stays_on_branch) line["on_branch"] = true;
    if (!row.unit.empty()) line["files"] = row.files;
    Print(ToLine(std::move(line)) + "\n");
    return absl::OkStatus();
  }
  if (row.hazard.empty() && !row.conflicts && !style_.shows_git_data &&
      absl::StrContains(file.path, "/.git/") && !IsRepositorySettings(file.path)) {
    git_data_++;
    return absl::OkStatus();
  }
  PrintComment(absl::StrCat(
      file.Kind(), " ", path, file.is_folder() ? "/" : "",
      row.unit.empty() ? "" : absl::StrCat(" (", row.unit, ", ", Counted(row.files, "file"), ")"),
      writer.empty() ? "" : ", by ", writer));
  if (!row.hazard.empty()) PrintComment("FLAGGED: " + row.hazard);
  if (row.conflicts) PrintComment("CONFLICT: it has changed on the host meanwhile.");
  if (row.merges) PrintComment("It has changed on the host too, and this is the merge.");
  if (row.stays_on_branch) PrintComment("It is committed, and apply leaves it on a branch.");
  if (!row.hazard.empty() || row.conflicts)
    warnings_.push_back((row.conflicts ? "conflict: " : "flagged: ") + path);
  if (row.unit.empty() && S_ISDIR(file.old_mode) && S_ISDIR(file.new_mode))
    PrintComment(
        absl::StrFormat("mode %03o becomes %03o", file.old_mode & 0777, file.new_mode & 0777));
  if (file.is_folder() || style_.summary) return absl::OkStatus();
  const absl::StatusOr<std::string> text = UnifiedDiff(file, path);
  if (absl::IsUnavailable(text.status()))
    PrintComment(text.status().message());
  else if (!text.ok())
    return Error(path, ": ", text.status().message());
  Print(text.value_or(""));
  return absl::OkStatus();
}

void DiffPrinter::Add(const RefRow& row, const GitCommand& git, const std::string& known) {
  const RefUpdate& update = row.update;
  const bool is_stash = update.name == kStashRef;
  const auto apart_from = [&](const std::string& tip, const std::string& other) {
    if (is_stash) return ListCommits(git, tip, tip + "^!\n");
    return ListCommits(git, tip, IsObjectId(other) ? absl::StrCat("^", other, "\n") : known);
  };
  const std::vector<std::string> added = apart_from(update.to, update.from);
  const std::vector<std::string> dropped = is_stash || IsObjectId(update.to)
                                               ? apart_from(update.from, update.to)
                                               : std::vector<std::string>();
  const char* kind =
      FileDifference{"", update.from.empty() ? 0U : 1U, update.to.empty() ? 0U : 1U}.Kind();
  const std::string path = ShownPath(update.path(), workspace_);
  if (style_.json) {
    Print(ToLine({{"path", path},
                  {"change", kind},
                  {"folder", false},
                  {"writer", writers_.Of(update.path())},
                  {"flagged", !row.hazard.empty()},
                  {"why", row.hazard},
                  {"conflict", row.conflicts},
                  {"pending", row.pending},
                  {"ref", update.name},
                  {"from", update.from},
                  {"to", update.to},
                  {"commits", CommitsAsJson(added)},
                  {"dropped", CommitsAsJson(dropped)}}) +
          "\n");
    return;
  }
  const std::string name = update.git_folder == workspace_ + "/.git" ? update.name : path;
  PrintComment(absl::StrCat(kind, " ", name, ": ", ShortValue(update.from),
                            update.from.empty() || update.to.empty() ? "" : " becomes ",
                            ShortValue(update.to)));
  PrintCommits("+", added);
  PrintCommits("-", dropped);
  if (!row.hazard.empty()) {
    PrintComment("FLAGGED: " + row.hazard);
    warnings_.push_back("flagged: " + name);
  }
  if (!row.note.empty()) PrintComment(row.note);
}

void DiffPrinter::AddNote(const std::string& line) const {
  if (style_.json)
    Say(line);
  else
    PrintComment(line);
}

void DiffPrinter::Finish() const {
  if (git_data_ > 0) PrintComment(Counted(git_data_, "change") + " to git's own data");
  if (style_.summary) return;
  // Again at the end, where a long diff cannot hide them.
  for (const std::string& warning : warnings_) PrintComment(warning);
}

}  // namespace picket
