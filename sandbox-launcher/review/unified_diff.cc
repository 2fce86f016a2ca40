#include "sandbox-launcher/review/unified_diff.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fcntl.h>

#include <array>
#include <optional>
#include <string>

#include "base/child.h"
#include "base/files.h"
#include "base/text.h"

namespace picket {

absl::StatusOr<std::string> UnifiedDiff(const FileDifference& change,
                                        const std::string& shown_path) {
  constexpr off_t kLargestShown = 8 << 20;
  const auto git_mode = [](mode_t mode) {
    return absl::StrFormat("%06o\n", S_ISLNK(mode) ? S_IFLNK : mode & (S_IFMT | 0777));
  };
  const std::string path = Printable(absl::StripPrefix(shown_path, "/"));
  std::string text = absl::StrCat("diff --git a/", path, " b/", path, "\n");
  if (change.old_mode == 0) {
    absl::StrAppend(&text, "new file mode ", git_mode(change.new_mode));
  } else if (change.new_mode == 0) {
    absl::StrAppend(&text, "deleted file mode ", git_mode(change.old_mode));
  } else if (git_mode(change.old_mode) != git_mode(change.new_mode)) {
    absl::StrAppend(&text, "old mode ", git_mode(change.old_mode), "new mode ",
                    git_mode(change.new_mode));
  }
  ASSIGN_OR_RETURN(const Fd old, change.content(false));
  ASSIGN_OR_RETURN(const Fd fresh, change.content(true));
  if (std::max(lseek(old.get(), 0, SEEK_END), lseek(fresh.get(), 0, SEEK_END)) > kLargestShown)
    return text + "Files over 8 MiB are not shown\n";
  const std::optional<std::string> program = FindSystemProgram("diff");
  if (!program) return Error("diff is not installed; install it (apt-get install diffutils)");
  ASSIGN_OR_RETURN(const Fd output, MemoryFile("picket-diff", ""));
  // It exits with 1 where the files differ, so only its words tell of a failure.
  const absl::Status ran = RunInChild([&] {
    RETURN_IF_ERROR(
        PrepareForExec(std::array{old.get(), output.get(), STDERR_FILENO, fresh.get()}));
    return Exec(
        *program,
        {"diff", "-u", "--label", change.old_mode == 0 ? "/dev/null" : "a/" + path, "--label",
         change.new_mode == 0 ? "/dev/null" : "b/" + path, "/dev/fd/0", "/dev/fd/3"},
        {});
  });
  if (ran.message() != "it ended with status 1") RETURN_IF_ERROR(ran);
  lseek(output.get(), 0, SEEK_SET);
  ASSIGN_OR_RETURN(const std::string hunks, ReadAll(output.get(), "the diff", 8 * kLargestShown));
  for (absl::string_view line : absl::StrSplit(hunks, '\n', absl::SkipEmpty())) {
    const char* ending = absl::ConsumeSuffix(&line, "\r") ? "\r\n" : "\n";
    absl::StrAppend(
        &text,
        absl::StrJoin(absl::StrSplit(line, '\t'), "\t",
                      [](std::string* out, absl::string_view piece) { *out += Printable(piece); }),
        ending);
  }
  return text;
}

}  // namespace picket
