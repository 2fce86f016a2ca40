#include "sandbox-launcher/review/writers.h"

#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <string>
#include <vector>

#include "audit/analysis/narrate.h"
#include "audit/analysis/process_table.h"
#include "audit/trail/pieces.h"
#include "audit/trail/trail_reader.h"

namespace picket {

Writers::Writers(const PersistentState& kept) {
  for (const std::string& trail : kept.trails) {
    for (const std::string& piece : PiecesOf(trail)) Read(piece, kept.workspace + "/");
  }
}

void Writers::Read(const std::string& trail, const std::string& workspace) {
  constexpr size_t kLongestCommand = 100;
  absl::StatusOr<TrailReader> reader = TrailReader::Open(trail);
  ProcessTable processes;
  for (Record record; reader.ok() && reader->Next(record).value_or(false);) {
    if (record.Is<ProcessRecord, ForkRecord, ExecRecord, ExitRecord>()) processes.Track(record);
    const auto* file = record.As<FileRecord>();
    if (file == nullptr || file->only_reads() || !record.judgement().happened()) continue;
    for (absl::string_view path : {file->path, *file->target}) {
      if (!absl::ConsumePrefix(&path, workspace)) continue;
      const auto& known = processes.Track(record).image->command;
      std::string command = known ? CommandLineOf(known->Args()) : "";
      if (command.size() > kLongestCommand) command = command.substr(0, kLongestCommand) + "...";
      by_path_[path] = absl::StrCat(record.process().program, " (pid ",
                                    record.process().pid.value_or(0), "): ", command);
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
