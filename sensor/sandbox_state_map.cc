#include "sensor/sandbox_state_map.h"

#include <bpf/bpf.h>

#include <atomic>
#include <filesystem>
#include <utility>

#include "base/files.h"

namespace picket {

absl::StatusOr<SandboxStateMap> SandboxStateMap::Create(std::vector<Fd> fds, uint32_t slot) {
  if (fds.size() < 2) return Error("the agent did not pass the sensor's descriptors");
  SandboxStateMap map;
  map.fds_ = std::move(fds);
  ASSIGN_OR_RETURN(
      map.page_, Mapping::Shared(map.fds_[0].get(), slot * sizeof(pk_sandbox), sizeof(pk_sandbox)));
  ASSIGN_OR_RETURN(map.doorbell_, Doorbell::Open(map.fds_[1].get()));
  return map;
}

int SandboxStateMap::FindMap(absl::string_view name) const {
  for (const Fd& object : fds_) {
    // The others are programs and links, whose descriptions have pointers in that place.
    std::error_code error;
    if (std::filesystem::read_symlink(PathOfFd(object.get()), error) != "anon_inode:bpf-map")
      continue;
    bpf_map_info info{};
    uint32_t size = sizeof(info);
    if (bpf_obj_get_info_by_fd(object.get(), &info, &size) == 0 && name == info.name)
      return object.get();
  }
  return -1;
}

void AddMarks(pk_sandbox& state, uint64_t marks) {
  if (marks == 0) return;
  std::atomic_ref(state.binding.marks) |= marks;
  std::atomic_ref(state.markings)++;
}

}  // namespace picket
