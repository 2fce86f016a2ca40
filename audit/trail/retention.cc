#include "audit/trail/retention.h"

#include <sys/statvfs.h>

#include <algorithm>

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

}  // namespace

TrailSizes SizesFor(const StateFolder& state, const Retention& retention) {
  const int64_t total =
      retention.size.value_or(std::min(int64_t{4} << 30, DiskOf(state).size / 10));
  return {total, total / 4, std::clamp<int64_t>(total / 16, 256 << 10, 32 << 20)};
}

absl::Status CheckRoom(const StateFolder& state) {
  const Disk disk = DiskOf(state);
  if (disk.free < std::min(int64_t{100} << 20, disk.size / 100))
    return Error("the disk of ", state.trails(), " is nearly full");
  return absl::OkStatus();
}

}  // namespace picket
