#include "sensor/table_arena.h"

#include <algorithm>

#include "audit/trail/node_key.h"
#include "base/fd.h"
#include "bpf/abi.h"

namespace picket {

namespace {

constexpr size_t kPage = 4096;

size_t InWholePages(size_t bytes) { return (bytes + kPage - 1) / kPage * kPage; }

}  // namespace

absl::StatusOr<uint32_t> TableArena::Acquire(std::span<const uint8_t> tables) {
  const std::string hash = Sha256({reinterpret_cast<const char*>(tables.data()), tables.size()});
  for (auto& [offset, block] : blocks_) {
    if (block.hash != hash) continue;
    block.users++;
    return offset;
  }
  const size_t size = InWholePages(tables.size());
  uint32_t free = 0;
  for (const auto& [offset, block] : blocks_) {
    if (free + size <= offset) break;
    free = offset + block.size;
  }
  if (free + size > PK_ARENA_BYTES) {
    return Error("no room for this policy: the match tables of all running sandboxes share ",
                 PK_ARENA_BYTES >> 20, " MiB");
  }
  ASSIGN_OR_RETURN(const Mapping pages, Mapping::Shared(map_fd_, free, size));
  std::copy(tables.begin(), tables.end(), pages.As<uint8_t>());
  blocks_[free] = {size, hash, 1};
  return free;
}

absl::Status TableArena::Reclaim(uint32_t offset) {
  ASSIGN_OR_RETURN(const Mapping header, Mapping::Shared(map_fd_, offset, kPage));
  const size_t size = header.As<pk_tables>()->size;
  ASSIGN_OR_RETURN(const Mapping pages, Mapping::Shared(map_fd_, offset, size));
  Block& block = blocks_[offset];
  block = {InWholePages(size), Sha256({pages.As<char>(), size}), block.users + 1};
  return absl::OkStatus();
}

void TableArena::Release(uint32_t offset) {
  if (--blocks_.at(offset).users == 0) blocks_.erase(offset);
}

size_t TableArena::used() const {
  size_t bytes = 0;
  for (const auto& [offset, block] : blocks_) bytes += block.size;
  return bytes;
}

}  // namespace picket
