#include "sandbox-launcher/origins/stamps.h"

#include <bpf/bpf.h>

#include <atomic>

#include "base/files.h"

namespace picket {
namespace {

uint64_t NanosOf(const statx_timestamp& time) {
  return time.tv_sec * 1'000'000'000ULL + time.tv_nsec;
}

}  // namespace

void Stamps::Begin() {
  const MountPlan& mount_plan = files_.mount_plan();
  size_t count = 0;
  for (const PlannedMount& mount : mount_plan.mounts) {
    const uint8_t origin = OriginOfMount(mount, mount_plan.anchors);
    if (origin == 0 || count == PK_MAX_OWN_MOUNTS) continue;
    if (const std::optional<struct statx> top = files_.Stat(mount.path))
      state_.own_mounts[count++] = {static_cast<uint32_t>(top->stx_mnt_id), origin};
  }
  for (const std::string& path : files_.committed().files) {
    if (const auto file = files_.Examine(path)) Update(*file);
  }
  for (const std::string& path : files_.committed().folders) UpdateFolder(path);
}

uint8_t Stamps::Update(const SandboxFiles::Examined& file) {
  const std::optional<pk_stamp> stamp = Find(file.info);
  const uint64_t mtime = NanosOf(file.info.stx_mtime);
  const bool holds = stamp && stamp->size == file.info.stx_size &&
                     (stamp->ctime == 0 ? mtime <= stamp->mtime : mtime == stamp->mtime);
  if (holds && (!file.is_committed || stamp->ctime == NanosOf(file.info.stx_ctime)))
    return stamp->origin;
  if (!file.is_committed) return 0;
  StampAsCommitted(file.info);
  return PK_FROM_COMMIT;
}

void Stamps::UpdateFolder(const std::string& path) {
  size_t budget = 256;
  const std::optional<struct statx> info = files_.Stat(path);
  if (info && S_ISDIR(info->stx_mode) && UpdateTree(path, budget) && !Has(*info))
    StampAsCommitted(*info);
}

bool Stamps::UpdateTree(const std::string& path, size_t& budget) {
  if (!files_.Open(path, O_RDONLY | O_DIRECTORY).valid()) return false;
  for (const auto& [name, is_folder] : files_.List(path)) {
    if (budget == 0) return false;
    --budget;
    const std::string inner = AbsolutePath(name, path);
    const auto file = files_.Examine(inner);
    if (!file || !(is_folder ? UpdateTree(inner, budget) : Update(*file) != 0)) return false;
  }
  return true;
}

void Stamps::Forget(const struct statx& info) {
  const pk_origin_key key = KeyOf(info);
  bpf_map_delete_elem(map_, &key);
}

pk_origin_key Stamps::KeyOf(const struct statx& info) const {
  return {state_.cgroup, info.stx_mnt_id, info.stx_ino};
}

std::optional<pk_stamp> Stamps::Find(const struct statx& info) const {
  const pk_origin_key key = KeyOf(info);
  pk_stamp stamp{};
  return bpf_map_lookup_elem(map_, &key, &stamp) == 0 ? std::optional(stamp) : std::nullopt;
}

// Where the map is full, the file stays without an origin, and the rules hold for it.
void Stamps::StampAsCommitted(const struct statx& info) {
  const pk_origin_key key = KeyOf(info);
  const pk_stamp stamp{.ctime = NanosOf(info.stx_ctime),
                       .mtime = NanosOf(info.stx_mtime),
                       .size = info.stx_size,
                       .changes_by_name = state_.changes_by_name,
                       .origin = PK_FROM_COMMIT};
  if (!Has(info)) std::atomic_ref(state_.origins)++;
  bpf_map_update_elem(map_, &key, &stamp, BPF_ANY);
}

}  // namespace picket
