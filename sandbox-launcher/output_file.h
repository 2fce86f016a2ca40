// A file that root writes for the caller after a run, perhaps where the workload could write too.
#ifndef PICKET_SANDBOX_LAUNCHER_OUTPUT_FILE_H_
#define PICKET_SANDBOX_LAUNCHER_OUTPUT_FILE_H_

#include <string>
#include <vector>

#include "base/fd.h"
#include "base/status.h"
#include "sandbox-launcher/caller.h"

namespace picket {

class OutputFile {
 public:
  // Holds the folder from now on. No link is followed inside `shared` folders.
  static absl::StatusOr<OutputFile> Reserve(const std::string& path,
                                            const std::vector<std::string>& shared);

  // Replaces whatever has the name by then with the rest of `source`.
  absl::Status Fill(const Fd& source, const Caller& owner) const;

 private:
  std::string path_;
  Fd folder_;
  Fd stream_;  // in place of the folder, for a pipe or a device
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_OUTPUT_FILE_H_
