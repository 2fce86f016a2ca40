#include "sandbox-launcher/git/git_activity.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/match.h"
#include "audit/trail/pieces.h"
#include "audit/trail/trail_reader.h"
#include "base/files.h"

namespace picket {

namespace {

// Git takes no folder for a repository until it has a HEAD, and no hook from elsewhere.
bool MayBeGitPath(absl::string_view path) {
  constexpr std::array kParts = {"/.git", "/HEAD", "/hooks", "/config", "/commondir"};
  return std::ranges::any_of(kParts,
                             [path](const char* part) { return absl::StrContains(path, part); });
}

void NoteGitUse(const Record& record, GitActivity& activity) {
  const auto* file = record.As<FileRecord>();
  activity.touched |= file != nullptr && !file->only_reads() &&
                      (MayBeGitPath(file->path) || MayBeGitPath(file->target));
  if (!record.Is<ExecRecord>()) return;
  const std::string program = NameOf(absl::StrCat("/", record.process().program));
  activity.ran |= program == "git";
  activity.used_remote |= program.starts_with("git-remote-");
}

}  // namespace

GitActivity FindGitActivity(const std::string& trail) {
  constexpr GitActivity kUnknown{true, true, true};
  if (FindStored(PathOfPiece(trail, 1))) return kUnknown;
  // Past this size it is quicker to look through the workspace than through the trail.
  constexpr uintmax_t kLongestRead = 2 << 20;
  if (std::error_code missing; std::filesystem::file_size(trail, missing) > kLongestRead)
    return kUnknown;
  absl::StatusOr<TrailReader> reader = TrailReader::Open(trail);
  if (!reader.ok()) return kUnknown;
  GitActivity activity;
  const absl::Status read = reader->ForEach([&](const Record& record) {
    if (record.Is<GapRecord>()) activity = kUnknown;
    NoteGitUse(record, activity);
    return absl::OkStatus();
  });
  return read.ok() && !reader->has_unterminated_line() ? activity : kUnknown;
}

}  // namespace picket
