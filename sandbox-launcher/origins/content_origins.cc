#include "sandbox-launcher/origins/content_origins.h"

#include <fcntl.h>

#include <cerrno>

namespace picket {

ContentOrigins::ContentOrigins(SandboxFiles files) : files_(std::move(files)) {
  for (const std::string& path : files_.committed().files) Of(path);
}

uint8_t ContentOrigins::Of(const std::string& path) {
  constexpr size_t kMostRemembered = 4096;
  const MountPlan& mount_plan = files_.mount_plan();
  const PlannedMount* mount = mount_plan.MountOf(path);
  const bool has_link = !files_.Open(path, O_PATH).valid() && errno == ELOOP;
  if (mount == nullptr || has_link) return 0;
  if (const uint8_t origin = OriginOfMount(*mount, mount_plan.anchors)) return origin;
  // The workload runs on meanwhile, and may have removed the file or be writing it anew.
  const auto file = files_.Examine(path);
  if (file && file->is_committed && committed_.size() < kMostRemembered) committed_.insert(path);
  if (file && !file->is_committed && file->info.stx_size > 0) committed_.erase(path);
  const bool is_closed = file && (file->info.stx_mode & 0777) == 0;
  return (file && file->is_committed) || (committed_.contains(path) && !is_closed) ? PK_FROM_COMMIT
                                                                                   : 0;
}

}  // namespace picket
