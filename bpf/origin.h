// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Finds the `origin` of what an event opens or moves.
#ifndef PICKET_BPF_ORIGIN_H_
#define PICKET_BPF_ORIGIN_H_

#include "bpf/dentries.h"
#include "bpf/prelude.h"
#include "bpf/scope.h"
#include "bpf/stamps.h"

struct tree_walk {
  struct scratch* s;
  struct pk_sandbox* sandbox;
};

// Others share a pod's volumes, and nobody has said what its repositories hold.
PK_INLINE int knows_origins(const struct pk_sandbox* sandbox) {
  return !sandbox->attached && !sandbox->runtime;
}

PK_INLINE __u64 inode_at(const struct dentry* dentry) {
  return (__u64)BPF_CORE_READ(dentry, d_inode);
}

PK_INLINE int is_new_file(const struct file* file) {
  return BPF_CORE_READ(file, f_mode) & FMODE_CREATED && !BPF_CORE_READ(file, f_inode, i_size);
}

PK_INLINE int origin_of_open(const struct pk_sandbox* sandbox, const struct file* file) {
  if (!knows_origins(sandbox)) return 0;
  const __u64 mount = (__u64)BPF_CORE_READ(file, f_path.mnt);
  const int origin = origin_of_mount(sandbox, mount);
  if (origin || !sandbox->origins) return origin;
  return stamped_origin(sandbox, mount, (__u64)BPF_CORE_READ(file, f_inode));
}

// Visits the cached tree below `s->place`, depth first, until a file has no origin.
static long check_entry(__u32 index, struct tree_walk* walk) {
  struct scratch* s = walk->s;
  struct dentry* folder = s->dentry;
  struct dentry* entry = next_child(folder, s->candidate);
  if (!entry) {
    s->walk_complete = folder == s->place[1];
    s->candidate = folder;
    s->dentry = BPF_CORE_READ(folder, d_parent);
    return s->walk_complete ? PK_BREAK : PK_CONTINUE;
  }
  const __u64 inode = inode_at(entry);
  const __u32 type = type_of((const struct inode*)inode);
  s->candidate = type == S_IFDIR ? 0 : entry;
  if (type == S_IFDIR) s->dentry = entry;
  if (type != S_IFREG) return PK_CONTINUE;
  return stamped_origin(walk->sandbox, (__u64)s->place[0], inode) ? PK_CONTINUE : PK_BREAK;
}

// The origin of `s->place`. A folder has one only if all that is in it has.
PK_GLOBAL int origin_of_place(struct scratch* s, struct pk_sandbox* sandbox) {
  if (!s || !sandbox || !knows_origins(sandbox)) return 0;
  const __u64 inode = inode_at(s->place[1]);
  const int of_mount = origin_of_mount(sandbox, (__u64)s->place[0]);
  const int origin = of_mount ? of_mount : stamped_origin(sandbox, (__u64)s->place[0], inode);
  if (!origin || type_of((const struct inode*)inode) != S_IFDIR) return origin;
  if (!holds_no_mount(s)) return 0;
  if (of_mount) return origin;
  struct tree_walk walk = {s, sandbox};
  s->dentry = (struct dentry*)s->place[1];
  s->candidate = 0;
  s->walk_complete = 0;
  bpf_loop(MAX_SEARCH_STEPS, check_entry, &walk, 0);
  return s->walk_complete ? origin : 0;
}

static long forget_folder(__u32 index, struct tree_walk* walk) {
  struct scratch* s = walk->s;
  struct dentry* below = s->dentry;
  s->dentry = BPF_CORE_READ(below, d_parent);
  if (s->dentry == below) return PK_BREAK;
  forget_stamp(walk->sandbox, (__u64)s->place[0], inode_at(s->dentry));
  return PK_CONTINUE;
}

// Call it when something without an origin is moved to `s->place`. The kernel may drop that from
// its cache, where origin_of_place would not see it.
PK_GLOBAL int forget_folders_above(struct scratch* s, struct pk_sandbox* sandbox) {
  if (!s || !sandbox || !sandbox->origins) return 0;
  struct tree_walk walk = {s, sandbox};
  s->dentry = (struct dentry*)s->place[1];
  bpf_loop(PK_MAX_PATH, forget_folder, &walk, 0);
  return 0;
}

#endif  // PICKET_BPF_ORIGIN_H_
