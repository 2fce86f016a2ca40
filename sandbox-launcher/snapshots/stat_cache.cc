#include "sandbox-launcher/snapshots/stat_cache.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include <algorithm>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "base/files.h"

namespace picket {

namespace {

void ExamineRange(std::span<const FileEntry> entries, std::span<FileVersion> versions) {
  absl::string_view folder_path;
  Fd folder;
  for (size_t i = 0; i < entries.size(); ++i) {
    const absl::string_view path = entries[i].path;
    const size_t name = path.rfind('/') + 1;
    if (path.substr(0, name) != folder_path) {
      folder_path = path.substr(0, name);
      folder = OpenResolving(AT_FDCWD, std::string(folder_path), O_PATH, RESOLVE_NO_SYMLINKS);
    }
    if (struct stat info{};
        fstatat(folder.get(), &entries[i].path[name], &info, AT_SYMLINK_NOFOLLOW) == 0)
      versions[i] = FileVersion::Of(info);
  }
}

}  // namespace

std::vector<FileVersion> ExamineAll(std::span<const FileEntry> entries) {
  constexpr size_t kLeastPerThread = 2000;
  const size_t most_threads = std::clamp(std::thread::hardware_concurrency(), 1U, 16U);
  const size_t share = std::max(kLeastPerThread, (entries.size() / most_threads) + 1);
  std::vector<FileVersion> versions(entries.size());
  const auto examine = [&](size_t first) {
    ExamineRange(entries.subspan(first, std::min(share, entries.size() - first)),
                 std::span(versions).subspan(first));
  };
  std::vector<std::thread> threads;
  for (size_t first = share; first < entries.size(); first += share)
    threads.emplace_back(examine, first);
  examine(0);
  for (std::thread& thread : threads) thread.join();
  return versions;
}

}  // namespace picket
