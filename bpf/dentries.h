// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Searches the kernel's cache of names, for calls that return no file. It takes no lock, so each
// search is bounded, and one that does not finish finds nothing.
#ifndef PICKET_BPF_DENTRIES_H_
#define PICKET_BPF_DENTRIES_H_

#include "bpf/prelude.h"
#include "bpf/scope.h"

enum { MAX_SEARCH_STEPS = 1 << 16 };

enum search_phase { AT_NAME, AMONG_CHILDREN, AMONG_MOUNTS };

// The child of `folder` that follows `child`, or its first. Null at the end. Linux 6.8 changed the
// kind of list.
PK_INLINE struct dentry* next_child(struct dentry* folder, struct dentry* child) {
  if (bpf_core_field_exists(folder->d_children)) {
    void* node = child ? BPF_CORE_READ(child, d_sib.next) : BPF_CORE_READ(folder, d_children.first);
    return node ? node - bpf_core_field_offset(struct dentry, d_sib) : 0;
  }
  void* node = child ? BPF_CORE_READ(child, d_child.next) : BPF_CORE_READ(folder, d_subdirs.next);
  if (!node || node == (void*)folder + bpf_core_field_offset(struct dentry, d_subdirs)) return 0;
  return node - bpf_core_field_offset(struct dentry, d_child);
}

// The same for the mounts on `mount`.
PK_INLINE struct mount* next_mount(struct mount* mount, struct mount* child) {
  void* node = child ? BPF_CORE_READ(child, mnt_child.next) : BPF_CORE_READ(mount, mnt_mounts.next);
  if (!node || node == (void*)mount + bpf_core_field_offset(struct mount, mnt_mounts)) return 0;
  return node - bpf_core_field_offset(struct mount, mnt_child);
}

PK_INLINE struct mount* real_mount(const void* vfsmount) {
  return (void*)vfsmount - bpf_core_field_offset(struct mount, mnt);
}

// Whether the search's candidate is a live entry with the name in the matcher's segment.
PK_GLOBAL int has_sought_name(struct scratch* s) {
  if (!s) return 0;
  struct dentry* dentry = s->candidate;
  const __u32 size = BPF_CORE_READ(dentry, d_name.len);
  if (size != s->m.segment.size || !BPF_CORE_READ(dentry, d_hash.pprev)) return 0;
  bpf_probe_read_kernel(s->walk, pk_bound(size, PK_MAX_LITERAL + 1),
                        BPF_CORE_READ(dentry, d_name.name));
  const __u8* text = pk_text(&s->m, s->m.segment.start);
#pragma nounroll
  for (__u32 i = 0; i < PK_MAX_LITERAL && i < s->m.segment.size; i += 8) {
    const __u32 left = s->m.segment.size - i;
    if (pk_word(s->walk + i, left) != pk_word(text + i, left)) return 0;
  }
  return 1;
}

static long descend_path(__u32 index, struct walk* walk) {
  struct scratch* s = walk->s;
  if (s->search_phase == AT_NAME) {
    s->walk_complete = s->m.position >= s->m.end;
    if (s->walk_complete) return PK_BREAK;
    pk_take_segment(&s->m, '/');
    s->search_phase = AMONG_CHILDREN;
  } else if (s->search_phase == AMONG_CHILDREN) {
    s->candidate = next_child(s->dentry, s->candidate);
    if (!s->candidate) return PK_BREAK;
    if (!has_sought_name(s)) return PK_CONTINUE;
    s->dentry = s->candidate;
    s->candidate = 0;
    s->search_phase = AMONG_MOUNTS;
  } else {
    struct mount* mount = next_mount(s->mount, s->candidate);
    s->candidate = mount;
    if (!mount) {
      s->search_phase = AT_NAME;
    } else if (BPF_CORE_READ(mount, mnt_mountpoint) == s->dentry) {
      s->mount = mount;
      s->dentry = BPF_CORE_READ(mount, mnt.mnt_root);
      s->candidate = 0;
    }
  }
  return PK_CONTINUE;
}

// Sets `s->place` to what an absolute path in the event's text names, and returns whether it was
// found. It follows no link.
PK_GLOBAL int find_place(struct scratch* s, __u32 start, __u32 size) {
  if (!s) return 0;
  struct walk walk = {s};
  const struct fs_struct* fs = BPF_CORE_READ(current_task(), fs);
  s->mount = real_mount(BPF_CORE_READ(fs, root.mnt));
  s->dentry = BPF_CORE_READ(fs, root.dentry);
  s->m.position = start + 1;
  s->m.end = start + size;
  s->candidate = 0;
  s->search_phase = AT_NAME;
  s->walk_complete = 0;
  bpf_loop(MAX_SEARCH_STEPS, descend_path, &walk, 0);
  s->place[0] = (void*)s->mount + bpf_core_field_offset(struct mount, mnt);
  s->place[1] = s->dentry;
  return (int)s->walk_complete;
}

// Climbs from each mount's place in turn.
static long climb_from_mounts(__u32 index, struct walk* walk) {
  struct scratch* s = walk->s;
  struct dentry* dentry = s->dentry;
  if (dentry == s->place[1]) return PK_BREAK;
  s->dentry = BPF_CORE_READ(dentry, d_parent);
  if (s->dentry != dentry) return PK_CONTINUE;
  struct mount* mount = next_mount(real_mount(s->place[0]), s->candidate);
  s->candidate = mount;
  s->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
  s->walk_complete = !mount;
  return mount ? PK_CONTINUE : PK_BREAK;
}

// Whether it is certain that nothing is mounted at or below `s->place`.
PK_GLOBAL int holds_no_mount(struct scratch* s) {
  if (!s) return 0;
  struct walk walk = {s};
  s->candidate = 0;
  s->dentry = 0;
  s->walk_complete = 0;
  bpf_loop(MAX_SEARCH_STEPS, climb_from_mounts, &walk, 0);
  return (int)s->walk_complete;
}

#endif  // PICKET_BPF_DENTRIES_H_
