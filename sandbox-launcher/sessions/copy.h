// `picket cp`: copies a file or a folder into a running sandbox, or out of it.
#ifndef PICKET_SANDBOX_LAUNCHER_SESSIONS_COPY_H_
#define PICKET_SANDBOX_LAUNCHER_SESSIONS_COPY_H_

#include <string>
#include <vector>

#include "sandbox-launcher/sessions/remote_command.h"

namespace picket {

struct CopyRequest {
  enum class Direction { kIn, kOut };

  Direction direction = Direction::kIn;
  std::string host_path;
  std::string sandbox_path;  // relative to the workspace
};

struct CopyResult {
  from_sandbox::Exited exit;          // of the helper in the sandbox
  std::vector<std::string> failures;  // empty only if all was copied
};

// It has only the caller's own rights on the host. If the sandbox denies any part of a copy out,
// nothing is written.
absl::StatusOr<CopyResult> CopyFiles(SessionClient& client, const CopyRequest& request,
                                     const OnNotice& on_notice);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SESSIONS_COPY_H_
