// Places match tables in the kernel's arena. Sandboxes with the same tables share one copy.
#ifndef PICKET_SENSOR_TABLE_ARENA_H_
#define PICKET_SENSOR_TABLE_ARENA_H_

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "base/status.h"

namespace picket {

class TableArena {
 public:
  explicit TableArena(int map_fd) : map_fd_(map_fd) {}

  // Returns the offset, which is the caller's until it calls Release.
  absl::StatusOr<uint32_t> Acquire(std::span<const uint8_t> tables);
  // The same, for tables that an earlier agent put there.
  absl::Status Reclaim(uint32_t offset);
  void Release(uint32_t offset);
  size_t used() const;

 private:
  struct Block {
    size_t size = 0;
    std::string hash;
    int users = 0;
  };

  int map_fd_;
  std::map<uint32_t, Block> blocks_;
};

}  // namespace picket

#endif  // PICKET_SENSOR_TABLE_ARENA_H_
