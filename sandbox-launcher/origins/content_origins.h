// Finds origins by content, for a tier that reports a read only afterwards, and by its path.
#ifndef PICKET_SANDBOX_LAUNCHER_ORIGINS_CONTENT_ORIGINS_H_
#define PICKET_SANDBOX_LAUNCHER_ORIGINS_CONTENT_ORIGINS_H_

#include <set>
#include <string>

#include "sandbox-launcher/origins/sandbox_files.h"

namespace picket {

class ContentOrigins {
 public:
  explicit ContentOrigins(SandboxFiles files);

  // A pk_origin, or 0.
  uint8_t Of(const std::string& path);

 private:
  SandboxFiles files_;
  std::set<std::string> committed_;  // the paths that had committed content when last seen
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_ORIGINS_CONTENT_ORIGINS_H_
