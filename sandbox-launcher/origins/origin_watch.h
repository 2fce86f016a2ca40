// Follows the guarded files that a sandbox shares with the host. It stamps those that get their
// committed content back, and closes those that a rule denies where no hook can fail the read.
#ifndef PICKET_SANDBOX_LAUNCHER_ORIGINS_ORIGIN_WATCH_H_
#define PICKET_SANDBOX_LAUNCHER_ORIGINS_ORIGIN_WATCH_H_

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "base/event_loop.h"
#include "sandbox-launcher/origins/guarded_paths.h"
#include "sandbox-launcher/origins/sandbox_files.h"
#include "sandbox-launcher/origins/stamps.h"

namespace picket {

class OriginWatch {
 public:
  struct Parts {
    EventLoop& loop;
    GuardedPaths& guarded;
    const SandboxFiles& files;
    Stamps* stamps;  // null where the tier has none
    std::function<void(const std::vector<std::string>& paths)> close;
  };

  // Call it before the workload starts. It searches the nearest folders at once, and the rest while
  // the loop runs.
  explicit OriginWatch(Parts parts);

 private:
  struct Folder {
    std::string path;
    int depth = 0;  // how many more levels to search
  };

  void SearchSome();
  void WatchFoldersAbove(const std::string& path);
  void WatchFolder(const std::string& path);
  void TakeChanges();
  void OnHostChangeBelowOverlay(const std::string& path);
  void Examine(const std::string& path);
  void ExamineFolder(const std::string& path);
  void OnForeignFile(const std::string& path);
  void CloseFound();

  Parts parts_;
  std::deque<Folder> unsearched_;
  size_t searched_names_ = 0;
  Fd changes_;
  std::map<int, std::string> watched_;  // by inotify's number
  std::set<int> below_overlay_;
  std::set<std::string> known_;  // the guarded files that were seen, and the folders above them
  std::set<std::string> closed_;
  std::vector<std::string> to_close_;
  const int64_t start_ = absl::ToUnixNanos(absl::Now());
  bool has_started_ = false;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_ORIGINS_ORIGIN_WATCH_H_
