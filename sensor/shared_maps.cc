#include "sensor/shared_maps.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/text.h"

namespace picket {

namespace {

// In this order, since the last turns the programs on. Their values may have grown at the end.
constexpr std::array kCopiedMaps = {"processes", ".data.control", "slot_by_cgroup"};

absl::Status CopyEntries(int from, int to) {
  const bpf_map_info info = InfoOfMap(from);
  std::vector<char> key(info.key_size);
  std::vector<char> value(std::max(info.value_size, InfoOfMap(to).value_size));
  for (const void* last = nullptr; bpf_map_get_next_key(from, last, key.data()) == 0;
       last = key.data()) {
    if (bpf_map_lookup_elem(from, key.data(), value.data()) == 0)
      RETURN_IF_ERROR(Check(bpf_map_update_elem(to, key.data(), value.data(), BPF_ANY),
                            "cannot fill the new sensor's maps"));
  }
  return absl::OkStatus();
}

}  // namespace

bpf_map_info InfoOfMap(int map) {
  bpf_map_info info{};
  uint32_t size = sizeof(info);
  bpf_obj_get_info_by_fd(map, &info, &size);
  return info;
}

absl::Status ShareMaps(const SensorObjects& earlier, bpf_object* next) {
  bpf_map* map = nullptr;
  bpf_object__for_each_map(map, next) {
    const std::string name = bpf_map__name(map);
    // The cache of reads has keys of a sensor's own, and the other two are no sandbox's state.
    if (bpf_map__is_internal(map) || MatchesAny(name, {"reads", "scratches", "slot_by_cgroup"}) ||
        earlier.Map(name) < 0)
      continue;
    const bpf_map_info info = InfoOfMap(earlier.Map(name));
    if (info.type == bpf_map__type(map) && info.key_size == bpf_map__key_size(map) &&
        info.value_size == bpf_map__value_size(map) &&
        info.max_entries == bpf_map__max_entries(map)) {
      RETURN_IF_ERROR(
          Check(bpf_map__reuse_fd(map, earlier.Map(name)), "cannot share the map ", name));
    } else if (std::ranges::count(kCopiedMaps, name) == 0) {
      return Error("its map ", name, " is laid out differently");
    }
  }
  return absl::OkStatus();
}

absl::Status CopyUnsharedMaps(const SensorObjects& earlier, const SensorObjects& next) {
  for (const char* name : kCopiedMaps) {
    if (IdOfBpfObject(earlier.Map(name)) != IdOfBpfObject(next.Map(name)))
      RETURN_IF_ERROR(CopyEntries(earlier.Map(name), next.Map(name)));
  }
  return absl::OkStatus();
}

void UnbindAll(const SensorObjects& objects) {
  const int slots = objects.Map("slot_by_cgroup");
  for (uint64_t cgroup = 0; bpf_map_get_next_key(slots, nullptr, &cgroup) == 0 &&
                            bpf_map_delete_elem(slots, &cgroup) == 0;) {
  }
}

}  // namespace picket
