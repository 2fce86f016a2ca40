#include "sandbox-launcher/workspace/writers.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <string>
#include <vector>

#include "audit/trail/pieces.h"
#include "audit/trail/trail_reader.h"
#include "base/files.h"
#include "base/text.h"

namespace picket {

Writers::Writers(const PersistentState& kept) {
  for (const std::string& trail : kept.trails) {
    for (const std::string& piece : PiecesOf(trail)) Read(piece, kept.workspace + "/");
  }
}

void Writers::Read(const std::string& trail, const std::string& workspace) {
  constexpr size_t kLongestCommand = 100;
  absl::StatusOr<TrailReader> reader = TrailReader::Open(trail);
  absl::flat_hash_map<std::string, std::string> commands;
  for (Record record; reader.ok() && reader->Next(record).value_or(false);) {
    const absl::string_view type = record.Text("/type");
    const absl::string_view process = record.Text("/process/id");
    if (type == "fork")
      commands[process] = std::string(commands[record.Text("/process/parent_id")]);
    if (type == "exit") commands.erase(process);
    if (record.Text("/outcome") != "happened") continue;
    if (type == "exec") {
      const std::string command = CommandLine(record.Texts("/args"));
      commands[process] =
          command.size() > kLongestCommand ? command.substr(0, kLongestCommand) + "..." : command;
    }
    if (type != "file" || record.Texts("/access") == std::vector<std::string>{"read"}) continue;
    for (absl::string_view path : {record.Text("/path"), record.Text("/target")}) {
      if (absl::ConsumePrefix(&path, workspace))
        by_path_[path] =
            absl::StrCat(record.Text("/process/program"), " (pid ",
                         record.Number("/process/pid").value_or(0), "): ", commands[process]);
    }
  }
}

// A file that came with its folder goes by whoever moved that.
std::string Writers::Of(std::string path) const {
  while (!by_path_.contains(path) && absl::StrContains(path, '/')) path.resize(path.rfind('/'));
  const auto found = by_path_.find(path);
  return found == by_path_.end() ? "" : found->second;
}

}  // namespace picket
