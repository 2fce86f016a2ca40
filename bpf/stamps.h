// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Knows a file's origin for as long as nobody outside the sandbox has changed it. The sensor does
// not watch other processes, so it stamps the file after each change that the workload makes, and
// takes a file that differs from its stamp for someone else's.
#ifndef PICKET_BPF_STAMPS_H_
#define PICKET_BPF_STAMPS_H_

#include "bpf/dentries.h"
#include "bpf/prelude.h"
#include "bpf/scope.h"

#define SECOND 1000000000ULL

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 4 * PK_MAX_ORIGINS);
  __type(key, struct pk_origin_key);
  __type(value, struct pk_stamp);
} origins SEC(".maps");

// The fields were renamed in Linux 6.6, 6.7 and 6.11. The top bit of the nanoseconds is a flag.
#define TIME_OF(inode, name)                                                                \
  (bpf_core_field_exists((inode)->i_##name##_sec)                                           \
       ? READ(inode, i_##name##_sec) * SECOND + (READ(inode, i_##name##_nsec) & 0x7fffffff) \
   : bpf_core_field_exists((inode)->__i_##name)                                             \
       ? READ(inode, __i_##name.tv_sec) * SECOND + READ(inode, __i_##name.tv_nsec)          \
       : READ(inode, i_##name.tv_sec) * SECOND + READ(inode, i_##name.tv_nsec))

PK_INLINE __u32 type_of(const struct inode* inode) { return BPF_CORE_READ(inode, i_mode) & S_IFMT; }

PK_INLINE struct pk_origin_key origin_key(const struct pk_sandbox* sandbox, const void* vfsmount,
                                          const struct inode* inode) {
  const struct mount* mount = real_mount(vfsmount);
  return (struct pk_origin_key){sandbox->cgroup, (__u32)BPF_CORE_READ(mount, mnt_id),
                                BPF_CORE_READ(inode, i_ino)};
}

PK_GLOBAL int origin_of_mount(const struct pk_sandbox* sandbox, __u64 vfsmount) {
  if (!sandbox) return 0;
  struct mount* mount = real_mount((const void*)vfsmount);
  const __u32 id = READ(mount, mnt_id);
#pragma nounroll
  for (int i = 0; i < PK_MAX_OWN_MOUNTS && sandbox->own_mounts[i].origin; ++i) {
    if (sandbox->own_mounts[i].id == id) return (int)sandbox->own_mounts[i].origin;
  }
  return 0;
}

PK_INLINE void store_stamp(struct pk_sandbox* sandbox, const struct pk_origin_key* key,
                           const struct pk_stamp* stamp) {
  const int fresh = !bpf_map_lookup_elem(&origins, key);
  if (fresh && sandbox->origins >= PK_MAX_ORIGINS + PK_MAX_ORIGINS / 4) return;
  if (bpf_map_update_elem(&origins, key, stamp, BPF_ANY) == 0 && fresh)
    __sync_fetch_and_add(&sandbox->origins, 1);
}

// Notes that the file, as it is now, has this origin.
PK_GLOBAL int stamp_file(struct pk_sandbox* sandbox, __u64 vfsmount, __u64 file, __u32 origin) {
  if (!sandbox) return 0;
  struct inode* inode = (struct inode*)file;
  struct pk_stamp stamp = {TIME_OF(inode, ctime),
                           TIME_OF(inode, mtime),
                           BPF_CORE_READ(inode, i_size),
                           sandbox->changes_by_name,
                           BPF_CORE_READ(inode, i_generation),
                           origin};
  // A file server sets the times itself, and the kernel learns of them later.
  if (BPF_CORE_READ(inode, i_flags) & S_NOCMTIME &&
      BPF_CORE_READ(inode, i_sb, s_magic) != OVERLAYFS_SUPER_MAGIC) {
    stamp.ctime = 0;
    stamp.mtime = bpf_ktime_get_tai_ns() + 2 * SECOND;
  }
  const struct pk_origin_key key = origin_key(sandbox, (const void*)vfsmount, inode);
  store_stamp(sandbox, &key, &stamp);
  control.has_stamps = 1;
  return 0;
}

// Notes an mtime that the workload has given to some file by name.
PK_GLOBAL int note_time_given(struct pk_sandbox* sandbox, __u64 mtime) {
  if (!sandbox || sandbox->origins >= PK_MAX_ORIGINS) return 0;
  const struct pk_origin_key key = {sandbox->cgroup, PK_TIME_GIVEN, mtime};
  const struct pk_stamp none = {};
  store_stamp(sandbox, &key, &none);
  return 0;
}

// The origin in the file's stamp, or 0 if it has none or has been changed from outside.
PK_GLOBAL int stamped_origin(const struct pk_sandbox* sandbox, __u64 vfsmount, __u64 file) {
  if (!sandbox || !sandbox->origins || !file) return 0;
  struct inode* inode = (struct inode*)file;
  struct pk_origin_key key = origin_key(sandbox, (const void*)vfsmount, inode);
  const struct pk_stamp* stamp = bpf_map_lookup_elem(&origins, &key);
  if (!stamp || (stamp->generation && stamp->generation != BPF_CORE_READ(inode, i_generation)))
    return 0;
  const int origin = (int)stamp->origin;
  if (type_of(inode) == S_IFDIR) return origin;
  if (stamp->size != BPF_CORE_READ(inode, i_size)) return 0;
  const __u64 ctime = TIME_OF(inode, ctime);
  const __u64 mtime = TIME_OF(inode, mtime);
  if (!stamp->ctime) return mtime <= stamp->mtime ? origin : 0;
  if (ctime == stamp->ctime && mtime == stamp->mtime) return origin;
  // A call by name shows the sensor no file to stamp. A rename or a chmod leaves the mtime alone.
  if (stamp->changes_by_name == sandbox->changes_by_name) return 0;
  key.mount = PK_TIME_GIVEN;
  key.inode = mtime;
  if (!bpf_map_lookup_elem(&origins, &key)) return mtime == stamp->mtime ? origin : 0;
  // An mtime that the workload chose proves nothing, unless it is dating a copy that it just made.
  return ctime - stamp->ctime < SECOND && mtime != stamp->mtime ? origin : 0;
}

PK_GLOBAL int forget_stamp(const struct pk_sandbox* sandbox, __u64 vfsmount, __u64 file) {
  if (!sandbox) return 0;
  const struct pk_origin_key key =
      origin_key(sandbox, (const void*)vfsmount, (const struct inode*)file);
  bpf_map_delete_elem(&origins, &key);
  return 0;
}

#endif  // PICKET_BPF_STAMPS_H_
