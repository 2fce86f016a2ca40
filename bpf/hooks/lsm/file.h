// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Refuses opens and changes of files.

#ifndef PICKET_BPF_HOOKS_LSM_FILE_H_
#define PICKET_BPF_HOOKS_LSM_FILE_H_

#include "bpf/hooks/changes.h"
#include "bpf/hooks/lsm/guard.h"

PK_INLINE int is_open_call(const struct scratch* s) {
  return s->syscall < PK_SYSCALLS && file_call_of(s->syscall)->access == PK_READ;
}

// `target` is the new name of a rename or a link, on the same mount.
PK_INLINE int guard_change(__u8 access, __u8 flags, const struct vfsmount* mount,
                           const struct dentry* dentry, const struct dentry* target) {
  struct pk_sandbox* sandbox = guarded_sandbox();
  if (!sandbox) return 0;
  struct scratch* s = begin_guard(sandbox, PK_FILE);
  if (!s) return -EPERM;
  // Other calls that truncate have a descriptor, which was judged as it was opened.
  if (access == PK_WRITE && s->syscall != __NR_truncate) return end_guard(s, 0);

  struct pk_event* event = &s->m.event;
  event->access = access;
  event->flags = flags;
  event->facts = PK_EXISTS;
  read_place(s, &event->path, mount, dentry);
  if (access & (PK_RENAME | PK_LINK)) {
    if (!flags) event->facts |= origin_of_place(s, sandbox);
    if (flags) forget_folders_above(s, sandbox);  // an exchange moves something here too
    read_place(s, &event->target, mount, target);
    if (!(event->facts & PK_ORIGINS)) forget_folders_above(s, sandbox);
  }
  // An open is judged, and counted, once it has its file. This only keeps that from being made.
  if (access == PK_CREATE && is_open_call(s)) {
    event->access |= requested_access(open_flags(s));
    if (knows_origins(sandbox)) event->facts |= PK_FROM_SANDBOX;
    s->m.trial = 1;
  }
  describe_request(s);
  judge_file(s, sandbox);
  // For stamp_new_folder, once the folder is there.
  if (access == PK_CREATE && is_mkdir_call(s->syscall) && s->m.current.count)
    __builtin_memcpy(event->arguments, (const void*)s->place, sizeof(s->place));
  if (!refuses(s, sandbox)) {
    if (s->m.trial) return end_guard(s, 0);
    remember_change(s, sandbox);
  }
  return end_guard(s, conclude(s, sandbox, 1));
}

SEC("lsm/file_open")
int BPF_PROG(on_open, struct file* file) {
  struct pk_sandbox* sandbox = guarded_sandbox();
  if (!sandbox) return 0;
  const __u32 flags = file->f_flags;
  const __u8 access = granted_access(file, flags);
  if (!access || flags & FMODE_EXEC) return 0;
  const int origin = origin_of_open(sandbox, file);
  __u64 key = 0;
  if (access == PK_READ && !(flags & O_CREAT) && sandbox->read_epoch) {
    struct pk_process* process = current_process(sandbox);
    key = key_with_origin(key_of_file(key_of_reader(sandbox, process), file), origin);
    if (count_if_cached(process, key, PK_REPEATED_READS)) return 0;
  }
  struct scratch* s = begin_guard(sandbox, PK_FILE);
  if (!s) return -EPERM;
  // The kernel asks whether a file may be made before it knows that the file is there.
  if (flags & O_CREAT && take_pending(s)) begin_event(s, sandbox, PK_FILE);

  struct pk_event* event = &s->m.event;
  event->access = access;
  event->facts = PK_EXISTS | origin;
  if (access & PK_CREATE && !(event->facts & PK_ORIGINS) && knows_origins(sandbox) &&
      is_new_file(file))
    event->facts |= PK_FROM_SANDBOX;
  read_place(s, &event->path, file->f_path.mnt, file->f_path.dentry);
  describe_request(s);
  judge_file(s, sandbox);
  if (access & PK_CHANGE && !refuses(s, sandbox)) {
    const struct pk_written_key key = inode_key(sandbox, file);
    remember(sandbox, &key);
    remember_change(s, sandbox);
  }
  cache_when_reported(s, sandbox, key);
  return end_guard(s, conclude(s, sandbox, 0));
}

// Defines a hook whose first arguments are a folder and a name in it.
#define GUARD_NAME(hook, access)                                            \
  SEC("lsm/path_" #hook)                                                    \
  int BPF_PROG(on_##hook, const struct path* folder, struct dentry* name) { \
    return guard_change(access, 0, folder->mnt, name, 0);                   \
  }

// Defines a hook whose first argument is the file.
#define GUARD_FILE(hook, access)                                \
  SEC("lsm/path_" #hook)                                        \
  int BPF_PROG(on_##hook, const struct path* file) {            \
    return guard_change(access, 0, file->mnt, file->dentry, 0); \
  }

GUARD_NAME(mknod, PK_CREATE)
GUARD_NAME(mkdir, PK_CREATE)
GUARD_NAME(symlink, PK_CREATE)
GUARD_NAME(unlink, PK_DELETE)
GUARD_NAME(rmdir, PK_DELETE)
GUARD_FILE(truncate, PK_WRITE)
GUARD_FILE(chmod, PK_CHMOD)
GUARD_FILE(chown, PK_CHMOD)

SEC("lsm/path_link")
int BPF_PROG(on_link, struct dentry* file, const struct path* folder, struct dentry* name) {
  return guard_change(PK_LINK, 0, folder->mnt, file, name);
}

SEC("lsm/path_rename")
int BPF_PROG(on_rename, const struct path* from, struct dentry* file, const struct path* to,
             struct dentry* name, unsigned int flags) {
  return guard_change(PK_RENAME, flags & RENAME_EXCHANGE ? PK_EXCHANGE : 0, from->mnt, file, name);
}

#endif  // PICKET_BPF_HOOKS_LSM_FILE_H_
