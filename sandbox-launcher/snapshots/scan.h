// Takes a snapshot of whole trees, and copies what the store lacks. Use it with the user's rights.
#ifndef PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_SCAN_H_
#define PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_SCAN_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "sandbox-launcher/snapshots/content_store.h"
#include "sandbox-launcher/snapshots/snapshot.h"

namespace picket {

// Larger files are left out, unless they are git's own.
inline constexpr int64_t kLargestCopy = 100 << 20;

struct ScanOptions {
  std::vector<std::string> roots;  // none within another
  bool without_git_objects = false;
  // Each is called once at most: if copying takes seconds, and before work on more than a few
  // hundred files.
  std::function<void()> on_slow;
  std::function<void()> on_large;
};

// Reads only the files whose stamps differ from those in `previous`. The folders which that has,
// or has left out, stay so, whatever git now ignores.
absl::StatusOr<Snapshot> Rescan(const Caller& caller, ContentStore& store,
                                const ScanOptions& options, const Snapshot& previous);

// Builds on the last scan of the same roots, and makes the result `file` too.
absl::Status ScanInto(const Caller& caller, ContentStore& store, const ScanOptions& options,
                      const std::string& file);

// Forgets the last scans that began at `root`, so that their copies can be pruned.
void ForgetScans(const ContentStore& store, const std::string& root);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_SCAN_H_
