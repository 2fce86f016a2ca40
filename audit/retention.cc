#include "audit/retention.h"

#include <absl/time/clock.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>

#include "policy/quantity.h"

namespace picket {
namespace {

struct Disk {
  int64_t size = INT64_MAX;
  int64_t free = INT64_MAX;
};

Disk DiskOf(const StateFolder& state) {
  struct statvfs disk{};
  if (statvfs(state.trails().c_str(), &disk) != 0 || disk.f_blocks == 0) return {};
  return {static_cast<int64_t>(disk.f_blocks * disk.f_frsize),
          static_cast<int64_t>(disk.f_bavail * disk.f_frsize)};
}

int64_t SizeOf(const Retention& retention, const Disk& disk) {
  return retention.size.value_or(std::min(int64_t{4} << 30, disk.size / 10));
}

}  // namespace

std::vector<std::string> PruneTrails(const StateFolder& state, const Retention& retention,
                                     const std::set<std::string>& running) {
  const int64_t budget = SizeOf(retention, DiskOf(state));
  const absl::Time oldest = absl::Now() - retention.age.value_or(absl::InfiniteDuration());
  const std::vector<std::string> trails = state.ReadableTrails();
  std::vector<std::string> deleted;
  int64_t total = 0;
  for (auto trail = trails.rbegin(); trail != trails.rend(); ++trail) {
    struct stat info{};
    if (running.contains(*trail) || lstat(trail->c_str(), &info) != 0) continue;
    const bool newest = total == 0;
    total += info.st_size;
    if (((total > budget && !newest) || absl::TimeFromTimespec(info.st_mtim) < oldest) &&
        unlink(trail->c_str()) == 0)
      deleted.push_back(*trail);
  }
  return deleted;
}

absl::Status CheckRoom(const StateFolder& state, const Retention& retention, int64_t trail_bytes) {
  const Disk disk = DiskOf(state);
  if (disk.free < std::min(int64_t{100} << 20, disk.size / 100))
    return Error("the disk of ", state.trails(), " is nearly full");
  if (const int64_t budget = SizeOf(retention, disk); trail_bytes > budget)
    return Error("its trail alone is past the retention size of ", FormatSize(budget));
  return absl::OkStatus();
}

}  // namespace picket
