// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Keeps the stamps of files in step with the workload's own changes, as their syscalls return.
#ifndef PICKET_BPF_HOOKS_CHANGES_H_
#define PICKET_BPF_HOOKS_CHANGES_H_

#include "bpf/hooks/file.h"
#include "bpf/origin.h"
#include "bpf/pending.h"
#include "bpf/prelude.h"

enum { FICLONE = 0x40049409, FICLONERANGE = 0x4020940d };

// Which argument, counting from 1, is the descriptor that the call changes.
static const __u8 written_descriptors[PK_SYSCALLS] = {
    [__NR_write] = 1,    [__NR_pwrite64] = 1,        [__NR_writev] = 1,    [__NR_pwritev] = 1,
    [__NR_pwritev2] = 1, [__NR_ftruncate] = 1,       [__NR_fallocate] = 1, [__NR_sendfile] = 1,
    [__NR_splice] = 3,   [__NR_copy_file_range] = 3, [__NR_ioctl] = 1,     [__NR_utimensat] = 1,
};

PK_INLINE int is_write_call(__u32 syscall) {
  return written_descriptors[pk_bound(syscall, PK_SYSCALLS)];
}

// A descriptor for writing was checked against its file's stamp when it was opened.
PK_GLOBAL int finish_write_call(struct pk_sandbox* sandbox, __u32 syscall) {
  if (!sandbox || !sandbox->origins) return 0;
  __u64 arguments[8];
  read_registers((const struct pt_regs*)bpf_task_pt_regs(bpf_get_current_task_btf()), arguments);
  const __u32 request = arguments[1];
  if (syscall == __NR_ioctl && request != FICLONE && request != FICLONERANGE) return 0;
  if (syscall == __NR_utimensat && arguments[1]) {
    __u64 times[4] = {};
    __sync_fetch_and_add(&sandbox->changes_by_name, 1);
    if (bpf_probe_read_user(times, sizeof(times), (const void*)arguments[2]) == 0)
      note_time_given(sandbox, times[2] * SECOND + times[3]);
    return 0;
  }
  const struct file* file =
      file_of((int)(is_write_call(syscall) == 1 ? arguments[0] : arguments[2]));
  if (!file || file_type(file) != S_IFREG || !(BPF_CORE_READ(file, f_mode) & FMODE_WRITE)) return 0;
  const struct inode* inode = BPF_CORE_READ(file, f_inode);
  const void* mount = BPF_CORE_READ(file, f_path.mnt);
  const struct pk_origin_key key = origin_key(sandbox, mount, inode);
  const struct pk_stamp* stamp = bpf_map_lookup_elem(&origins, &key);
  if (stamp) {
    stamp_file(sandbox, (__u64)mount, (__u64)inode,
               syscall == __NR_utimensat ? stamp->origin : PK_FROM_SANDBOX);
  }
  return 0;
}

// Matches the path that the call asked for, without judging it. It is inline because the matcher
// needs the rest of the eight frames that the verifier allows.
PK_INLINE void match_call_path(struct scratch* s, struct pk_sandbox* sandbox) {
  begin_event(s, sandbox, PK_FILE);
  read_call_paths(s);
  pk_match_file(&s->m, &sandbox->binding, &s->m.event.path);
}

PK_GLOBAL int stamp_opened_file(struct scratch* s, struct pk_sandbox* sandbox) {
  if (!s || !sandbox) return 0;
  const __u64 flags = open_flags(s);
  const struct file* file = file_of((int)s->result);
  // Flags in memory may have been changed, so the file says whether it can be written.
  if (!file || !(READ((struct file*)file, f_mode) & (FMODE_WRITE | FMODE_CREATED)) ||
      file_type(file) != S_IFREG)
    return 0;
  const __u64 mount = (__u64)BPF_CORE_READ(file, f_path.mnt);
  const __u64 inode = (__u64)BPF_CORE_READ(file, f_inode);
  if (origin_of_mount(sandbox, mount)) return 0;
  if (is_new_file(file) ||
      (flags & (O_TRUNC | __O_TMPFILE) && !BPF_CORE_READ(file, f_inode, i_size))) {
    if (sandbox->origins >= PK_MAX_ORIGINS) {
      match_call_path(s, sandbox);
      if (!s->m.hit_count) return 0;
    }
    return stamp_file(sandbox, mount, inode, PK_FROM_SANDBOX);
  }
  // An overlay copies the file up, which moves its ctime.
  if (BPF_CORE_READ(file, f_inode, i_sb, s_magic) == OVERLAYFS_SUPER_MAGIC)
    __sync_fetch_and_add(&sandbox->changes_by_name, 1);
  const int origin = stamped_origin(sandbox, mount, inode);
  return origin ? stamp_file(sandbox, mount, inode, origin) : forget_stamp(sandbox, mount, inode);
}

// Only a folder that some pattern goes through needs an origin, since only its move is a read.
PK_GLOBAL int stamp_new_folder(struct scratch* s, struct pk_sandbox* sandbox) {
  if (!s || !sandbox) return 0;
  if (has_lsm) {
    const __u64 thread = bpf_get_current_task();
    const struct pending* pending = bpf_map_lookup_elem(&pendings, &thread);
    if (!pending || !pending->event.arguments[0]) return 0;
    s->place[0] = (const void*)pending->event.arguments[0];
    s->place[1] = (const void*)pending->event.arguments[1];
  } else {
    match_call_path(s, sandbox);
    if (!s->m.current.count || s->climbed ||
        !find_place(s, s->m.event.path.start, s->m.event.path.size))
      return 0;
  }
  const __u64 inode = inode_at(s->place[1]);
  if (type_of((const struct inode*)inode) != S_IFDIR ||
      origin_of_mount(sandbox, (__u64)s->place[0]))
    return 0;
  return stamp_file(sandbox, (__u64)s->place[0], inode, PK_FROM_SANDBOX);
}

PK_INLINE int is_mkdir_call(__u32 syscall) {
#ifndef __TARGET_ARCH_arm64
  if (syscall == __NR_mkdir) return 1;
#endif
  return syscall == __NR_mkdirat;
}

// Call it before the call is judged.
PK_INLINE void stamp_file_call(struct scratch* s, struct pk_sandbox* sandbox) {
  if (s->result < 0 || !knows_origins(sandbox)) return;
  const __u8 access = file_call_of(s->syscall)->access;
  if (access == PK_READ) {
    if (s->syscall == __NR_openat2 || open_flags(s) & (O_ACCMODE | O_CREAT))
      stamp_opened_file(s, sandbox);
  } else if (is_mkdir_call(s->syscall)) {
    stamp_new_folder(s, sandbox);
  } else if (access & (PK_DELETE | PK_RENAME | PK_LINK | PK_CHMOD)) {
    __sync_fetch_and_add(&sandbox->changes_by_name, 1);
  }
}

#endif  // PICKET_BPF_HOOKS_CHANGES_H_
