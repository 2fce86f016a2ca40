#include "sandbox-launcher/git/git_activity.h"

#include <filesystem>

#include "audit/trail/pieces.h"
#include "audit/trail/trail_reader.h"
#include "base/files.h"

namespace picket {

namespace {

void NoteGitUse(const Record& record, GitActivity& activity) {
  const auto* file = record.As<FileRecord>();
  if (file != nullptr && record.judgement().errno_ == "EBUSY")
    activity.busy.insert({std::string(file->path), std::string(file->target)});
  if (!record.Is<ExecRecord>()) return;
  const std::string program = NameOf(absl::StrCat("/", record.process().program));
  activity.ran |= program == "git";
  activity.used_remote |= program.starts_with("git-remote-");
}

}  // namespace

GitActivity FindGitActivity(const std::string& trail) {
  GitActivity unknown{true, true};
  if (FindStored(PathOfPiece(trail, 1))) return unknown;
  // Past this size, reading it would hold up the end of the run.
  constexpr uintmax_t kLongestRead = 64 << 20;
  if (std::error_code missing; std::filesystem::file_size(trail, missing) > kLongestRead)
    return unknown;
  absl::StatusOr<TrailReader> reader = TrailReader::Open(trail);
  if (!reader.ok()) return unknown;
  reader->SkipLinesWithout(
      {R"("type":"exec")", R"("type":"gap")", R"("type":"end")", R"("errno":"EBUSY")"});
  GitActivity activity;
  const absl::Status read = reader->ForEach([&](const Record& record) {
    if (record.Is<GapRecord>()) activity = unknown;
    NoteGitUse(record, activity);
    return absl::OkStatus();
  });
  return read.ok() && !reader->has_unterminated_line() ? activity : unknown;
}

}  // namespace picket
