// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Remembers what a sandbox made or changed, for the `written` field. A program is known by its
// inode. A script is closed by the time its exec is seen, so it is known by its path.
#ifndef PICKET_BPF_WRITTEN_H_
#define PICKET_BPF_WRITTEN_H_

#include "bpf/paths.h"
#include "bpf/prelude.h"
#include "bpf/scope.h"

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 2 * PK_MAX_WRITTEN);
  __type(key, struct pk_written_key);
  __type(value, __u8);
} written SEC(".maps");

PK_INLINE struct pk_written_key inode_key(const struct pk_sandbox* sandbox,
                                          const struct file* file) {
  const struct inode* inode = BPF_CORE_READ(file, f_inode);
  return (struct pk_written_key){sandbox->cgroup, BPF_CORE_READ(inode, i_sb, s_dev) + 1ULL,
                                 BPF_CORE_READ(inode, i_ino)};
}

PK_INLINE void remember(struct pk_sandbox* sandbox, const struct pk_written_key* key) {
  if (sandbox->runtime || sandbox->written_files >= PK_MAX_WRITTEN) return;
  const __u8 yes = 1;
  const long error = bpf_map_update_elem(&written, key, &yes, BPF_NOEXIST);
  if (error != -EEXIST) __sync_fetch_and_add(&sandbox->written_files, error ? PK_MAX_WRITTEN : 1);
}

PK_INLINE void look_up_prefix(struct scratch* s) {
  const struct pk_written_key key = {s->m.event.cgroup, 0, s->path_hash};
  if (bpf_map_lookup_elem(&written, &key)) s->found_written = 1;
}

static long hash_path_byte(__u32 index, struct walk* walk) {
  struct scratch* s = walk->s;
  const __u8 byte = *pk_text(&s->m, s->hashing.start + index);
  if (byte == '/' && s->m.event.kind == PK_EXEC) look_up_prefix(s);
  s->path_hash = pk_mix(s->path_hash, byte);
  return PK_CONTINUE;
}

PK_INLINE void hash_path(struct scratch* s, const struct pk_span* path) {
  struct walk walk = {s};
  s->hashing = *path;
  s->path_hash = 0;
  bpf_loop(path->size, hash_path_byte, &walk, 0);
}

PK_INLINE void remember_path(struct scratch* s, struct pk_sandbox* sandbox,
                             const struct pk_span* path) {
  hash_path(s, path);
  const struct pk_written_key key = {sandbox->cgroup, 0, s->path_hash};
  remember(sandbox, &key);
}

// Sets the `written` fact of the exec being judged, whose program is `file`.
PK_INLINE void find_written(struct scratch* s, const struct pk_sandbox* sandbox,
                            const struct file* file) {
  struct pk_event* event = &s->m.event;
  const struct pk_written_key key = inode_key(sandbox, file);
  s->found_written = bpf_map_lookup_elem(&written, &key) || !BPF_CORE_READ(file, f_inode, i_nlink);
  if (event->through.size) {
    // The folders above count too: one may have been moved here, or be a new link.
    hash_path(s, &event->target);
    look_up_prefix(s);
  }
  if (s->found_written) {
    event->facts |= PK_WRITTEN;
  } else if (sandbox->written_files >= PK_MAX_WRITTEN &&
             (event->through.size ||
              !(BPF_CORE_READ(file, f_path.mnt, mnt_flags) & MNT_READONLY))) {
    event->unknown |= PK_UNKNOWN_WRITTEN;
  }
}

#endif  // PICKET_BPF_WRITTEN_H_
