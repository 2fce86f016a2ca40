// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Turns kernel objects and requested names into absolute paths in an event's text.
#ifndef PICKET_BPF_PATHS_H_
#define PICKET_BPF_PATHS_H_

#include "bpf/prelude.h"
#include "bpf/scope.h"

PK_INLINE struct file* file_of(int fd) {
  const struct fdtable* table = bpf_get_current_task_btf()->files->fdt;
  if ((__u32)fd >= table->max_fds) return 0;
  struct file* file = 0;
  bpf_probe_read_kernel((void*)&file, sizeof(void*),
                        (const void*)(BPF_CORE_READ(table, fd) + (__u32)fd));
  return file;
}

PK_INLINE __u32 file_type(const struct file* file) {
  struct inode* inode = READ((struct file*)file, f_inode);
  return READ(inode, i_mode) & S_IFMT;
}

PK_INLINE const struct path* path_of(const struct file* file) {
  return __builtin_preserve_access_index(&file->f_path);
}

// The folder that a relative name starts from, or null.
PK_INLINE const struct path* base_of(int fd) {
  if (fd == AT_FDCWD) {
    const struct fs_struct* fs = BPF_CORE_READ(current_task(), fs);
    return __builtin_preserve_access_index(&fs->pwd);
  }
  const struct file* file = file_of(fd);
  return file ? path_of(file) : 0;
}

// Returns 0 where the path has outgrown its buffer.
PK_INLINE int prepend(struct scratch* s, const void* name, __u32 size) {
  if (size >= s->walk_start) return 0;
  s->walk_start -= size + 1;
  __u8* start = s->walk + pk_bound(s->walk_start, PK_MAX_PATH);
  *start = '/';
  return bpf_probe_read_kernel(start + 1, pk_bound(size, PK_MAX_PATH), name) == 0;
}

PK_INLINE void enter_mount(struct scratch* s, struct mount* mount) {
  s->mount = mount;
  s->mount_root = READ(mount, mnt.mnt_root);
}

static long climb_dentry(__u32 index, struct walk* walk) {
  struct scratch* s = walk->s;
  struct dentry* dentry = s->dentry;
  struct mount* mount = s->mount;
  if (dentry == s->mount_root) {
    struct mount* parent = READ(mount, mnt_parent);
    s->walk_complete = parent == mount;
    s->dentry = READ(mount, mnt_mountpoint);
    enter_mount(s, parent);
    return s->walk_complete || !parent ? PK_BREAK : PK_CONTINUE;
  }
  s->dentry = READ(dentry, d_parent);
  if (s->parents_to_skip) {
    s->parents_to_skip--;
  } else if (!prepend(s, READ(dentry, d_name.name), READ(dentry, d_name.len))) {
    return PK_BREAK;
  }
  // A memfd is its own parent, and has only its name.
  s->walk_complete = s->dentry == dentry;
  return s->walk_complete ? PK_BREAK : PK_CONTINUE;
}

// Reads the request from its end, so that `..` drops the component that is read next.
static long climb_request(__u32 index, struct walk* walk) {
  struct scratch* s = walk->s;
  const __u32 start = s->request_size - index;
  if (start && s->request[pk_bound(start - 1, PK_MAX_PATH)] != '/') return PK_CONTINUE;
  const __u8* name = s->request + pk_bound(start, PK_MAX_PATH);
  const __u32 size = s->request_cursor - start;
  s->request_cursor = start - 1;
  if (size == 0 || (size == 1 && name[0] == '.')) return PK_CONTINUE;
  if (size == 2 && name[0] == '.' && name[1] == '.') {
    s->parents_to_skip++;
    s->climbed = 1;
  } else if (s->parents_to_skip) {
    s->parents_to_skip--;
  } else if (!prepend(s, name, size)) {
    s->walk_complete = 0;
    return PK_BREAK;
  }
  return PK_CONTINUE;
}

// Appends the path of `base` (a `struct path`), joined with the first `request_size` bytes of
// `s->request`, to the event's text. Returns whether it is whole; if not, its tail is appended.
PK_GLOBAL int append_path(struct scratch* s, __u64 base, __u32 request_size) {
  if (!s) return 0;
  struct walk walk = {s};
  s->walk_start = PK_MAX_PATH - 1;
  s->walk_complete = 1;
  s->parents_to_skip = 0;
  s->climbed = 0;
  s->request_size = request_size;
  s->request_cursor = request_size;
  if (request_size) bpf_loop(request_size + 1, climb_request, &walk, 0);
  if (s->walk_complete && (!request_size || s->request[0] != '/')) {
    struct path* path = (struct path*)base;
    s->walk_complete = 0;
    s->dentry = READ(path, dentry);
    enter_mount(s, (void*)BPF_CORE_READ(path, mnt) - bpf_core_field_offset(struct mount, mnt));
    if (s->dentry) bpf_loop(2 * PK_MAX_PATH, climb_dentry, &walk, 0);
  }
  if (s->walk_start == PK_MAX_PATH - 1) prepend(s, s->request, 0);
  const __u32 size = pk_bound(PK_MAX_PATH - 1 - s->walk_start, PK_MAX_PATH);
  bpf_probe_read_kernel(pk_text(&s->m, s->m.event.text_size), size,
                        s->walk + pk_bound(s->walk_start, PK_MAX_PATH));
  s->m.event.text_size += size;
  return (int)s->walk_complete;
}

PK_INLINE int read_joined(struct scratch* s, struct pk_span* span, const struct path* base,
                          __u32 request_size) {
  span->start = s->m.event.text_size;
  const int whole = append_path(s, (__u64)base, request_size);
  span->size = s->m.event.text_size - span->start;
  return whole;
}

PK_INLINE int read_path(struct scratch* s, struct pk_span* span, const struct path* path) {
  return read_joined(s, span, path, 0);
}

// The name as it was asked for: `.` and `..` are folded, but links are not followed.
PK_INLINE int read_requested(struct scratch* s, struct pk_span* span, int fd, __u64 user_name) {
  const long size = bpf_probe_read_user_str(s->request, PK_MAX_PATH, (const void*)user_name);
  return read_joined(s, span, base_of(fd), size > 0 ? size - 1 : 0) && size > 0;
}

#endif  // PICKET_BPF_PATHS_H_
