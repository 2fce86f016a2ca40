// Prints a sandbox's changes, as a unified diff with comments or as JSON.
#ifndef PICKET_CLI_DIFF_PRINTER_H_
#define PICKET_CLI_DIFF_PRINTER_H_

#include <string>
#include <utility>
#include <vector>

#include "sandbox-launcher/git/refs.h"
#include "sandbox-launcher/review/file_difference.h"
#include "sandbox-launcher/review/writers.h"

namespace picket {

struct FileRow {
  FileDifference file;
  std::string unit;  // what kind of folder it stands for, if it does
  size_t files = 0;  // that changed in that folder
  std::string hazard;
  bool pending = false;
  bool conflicts = false;
  bool merges = false;
  bool stays_on_branch = false;
};

struct RefRow {
  RefUpdate update;
  std::string hazard;
  std::string note;
  bool pending = false;
  bool conflicts = false;
};

class DiffPrinter {
 public:
  struct Style {
    bool json = false;
    bool summary = false;
    bool shows_git_data = false;
  };

  DiffPrinter(std::string workspace, const std::vector<std::string>& trails, Style style)
      : workspace_(std::move(workspace)), writers_(trails), style_(style) {}

  absl::Status Add(const FileRow& row);
  // `git` has the objects of both values. The commits of `known` are not listed.
  void Add(const RefRow& row, const GitCommand& git, const std::string& known);
  void AddNote(const std::string& line) const;
  void Finish() const;

 private:
  std::string workspace_;
  Writers writers_;
  Style style_;
  size_t git_data_ = 0;
  std::vector<std::string> warnings_;
};

}  // namespace picket

#endif  // PICKET_CLI_DIFF_PRINTER_H_
