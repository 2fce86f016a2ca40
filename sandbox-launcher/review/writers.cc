#include "sandbox-launcher/review/writers.h"

#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <string>
#include <vector>

#include "audit/analysis/narrate.h"
#include "audit/analysis/process_table.h"
#include "audit/trail/pieces.h"
#include "audit/trail/trail_reader.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

Writers::Writers(const std::vector<std::string>& trails) {
  for (const std::string& trail : trails) {
    for (const std::string& piece : PiecesOf(trail)) Read(piece);
  }
}

void Writers::Read(const std::string& trail) {
  constexpr size_t kLongestCommand = 100;
  absl::StatusOr<TrailReader> reader = TrailReader::Open(trail);
  ProcessTable processes;
  for (Record record; reader.ok() && reader->Next(record).value_or(false);) {
    if (record.Is<ProcessRecord, ForkRecord, ExecRecord, ExitRecord>()) processes.Track(record);
    const auto* file = record.As<FileRecord>();
    if (file == nullptr || file->only_reads() || !record.judgement().happened()) continue;
    for (const absl::string_view path : {file->path, *file->target}) {
      if (path.empty()) continue;
      const auto& known = processes.Track(record).image->command;
      std::string command = known ? CommandLineOf(known->Args()) : "";
      if (command.size() > kLongestCommand) command = command.substr(0, kLongestCommand) + "...";
      by_path_[absl::StripPrefix(path, kCopies)] = absl::StrCat(
          record.process().program, " (pid ", record.process().pid.value_or(0), "): ", command);
    }
  }
}

// A file that was moved with its folder is attributed to the process that moved the folder.
std::string Writers::Of(std::string path) const {
  while (!by_path_.contains(path) && absl::StrContains(path, '/')) path.resize(path.rfind('/'));
  const auto found = by_path_.find(path);
  return found == by_path_.end() ? "" : found->second;
}

}  // namespace picket
