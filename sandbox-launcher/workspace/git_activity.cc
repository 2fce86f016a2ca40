#include "sandbox-launcher/workspace/git_activity.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/match.h"
#include "audit/trail/pieces.h"
#include "audit/trail/trail_reader.h"

namespace picket {

namespace {

// Git takes no folder for a repository until it has a HEAD, and no hook from elsewhere.
bool MayBeGitPath(absl::string_view path) {
  constexpr std::array kParts = {"/.git", "/HEAD", "/hooks", "/config", "/commondir"};
  return std::ranges::any_of(kParts,
                             [path](const char* part) { return absl::StrContains(path, part); });
}

}  // namespace

bool MayHaveTouchedGit(const std::string& trail) {
  if (FindStored(PathOfPiece(trail, 1))) return true;
  // Past this size it is quicker to look through the workspace than through the trail.
  constexpr uintmax_t kLongestRead = 2 << 20;
  if (std::error_code missing; std::filesystem::file_size(trail, missing) > kLongestRead)
    return true;
  absl::StatusOr<TrailReader> reader = TrailReader::Open(trail);
  if (!reader.ok()) return true;
  bool touched = false;
  const absl::Status read = reader->ForEach([&touched](const Record& record) {
    const auto* file = record.As<FileRecord>();
    touched |= record.Is<GapRecord>() || (file != nullptr && !file->only_reads() &&
                                          (MayBeGitPath(file->path) || MayBeGitPath(file->target)));
    return absl::OkStatus();
  });
  return touched || !read.ok() || reader->has_unterminated_line();
}

}  // namespace picket
