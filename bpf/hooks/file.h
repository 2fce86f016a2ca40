// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Opens and changes of files, as their syscalls return.
#ifndef PICKET_BPF_HOOKS_FILE_H_
#define PICKET_BPF_HOOKS_FILE_H_

#include "bpf/origin.h"
#include "bpf/paths.h"
#include "bpf/prelude.h"
#include "bpf/respond.h"
#include "bpf/scope.h"
#include "bpf/written.h"

enum { RENAME_EXCHANGE = 2 };

// These are newer than the build's headers, and have the same number on every architecture.
enum { NR_FCHMODAT2 = 452, NR_SETXATTRAT = 463, NR_REMOVEXATTRAT = 466, NR_FILE_SETATTR = 469 };

// Which argument holds what, counting from 1. A call without a name acts on its descriptor.
struct file_call {
  __u8 access;  // PK_READ stands for any open
  __u8 folder;
  __u8 name;
  __u8 flags;
  __u8 target_folder;
  __u8 target_name;
  __u8 unguarded;  // no LSM hook knows its path
  __u8 mode;
  __u8 link_text;
};

static const struct file_call file_calls[PK_SYSCALLS] = {
#ifndef __TARGET_ARCH_arm64
    [__NR_open] = {PK_READ, .name = 1, .flags = 2},
    [__NR_creat] = {PK_READ, .name = 1},
    [__NR_mkdir] = {PK_CREATE, .name = 1},
    [__NR_mknod] = {PK_CREATE, .name = 1},
    [__NR_symlink] = {PK_CREATE, .name = 2, .link_text = 1},
    [__NR_unlink] = {PK_DELETE, .name = 1},
    [__NR_rmdir] = {PK_DELETE, .name = 1},
    [__NR_rename] = {PK_RENAME, .name = 1, .target_name = 2},
    [__NR_link] = {PK_LINK, .name = 1, .target_name = 2},
    [__NR_chmod] = {PK_CHMOD, .name = 1, .mode = 2},
    [__NR_chown] = {PK_CHMOD, .name = 1},
    [__NR_lchown] = {PK_CHMOD, .name = 1},
#endif
    [__NR_openat] = {PK_READ, .folder = 1, .name = 2, .flags = 3},
    [__NR_openat2] = {PK_READ, .folder = 1, .name = 2, .flags = 3},
    [__NR_truncate] = {PK_WRITE, .name = 1},
    [__NR_mkdirat] = {PK_CREATE, .folder = 1, .name = 2},
    [__NR_mknodat] = {PK_CREATE, .folder = 1, .name = 2},
    [__NR_symlinkat] = {PK_CREATE, .folder = 2, .name = 3, .link_text = 1},
    [__NR_unlinkat] = {PK_DELETE, .folder = 1, .name = 2},
    [__NR_renameat] = {PK_RENAME, .folder = 1, .name = 2, .target_folder = 3, .target_name = 4},
    [__NR_renameat2] = {PK_RENAME, .folder = 1, .name = 2, .flags = 5, .target_folder = 3,
                        .target_name = 4},
    [__NR_linkat] = {PK_LINK, .folder = 1, .name = 2, .target_folder = 3, .target_name = 4},
    [__NR_fchmod] = {PK_CHMOD, .folder = 1, .mode = 2},
    [__NR_fchmodat] = {PK_CHMOD, .folder = 1, .name = 2, .mode = 3},
    [NR_FCHMODAT2] = {PK_CHMOD, .folder = 1, .name = 2, .mode = 3},
    [__NR_fchown] = {PK_CHMOD, .folder = 1},
    [__NR_fchownat] = {PK_CHMOD, .folder = 1, .name = 2},
    // An access control list is an extended attribute, and sets permissions.
    [__NR_setxattr] = {PK_CHMOD, .name = 1, .unguarded = 1},
    [__NR_lsetxattr] = {PK_CHMOD, .name = 1, .unguarded = 1},
    [__NR_fsetxattr] = {PK_CHMOD, .folder = 1, .unguarded = 1},
    [__NR_removexattr] = {PK_CHMOD, .name = 1, .unguarded = 1},
    [__NR_lremovexattr] = {PK_CHMOD, .name = 1, .unguarded = 1},
    [__NR_fremovexattr] = {PK_CHMOD, .folder = 1, .unguarded = 1},
    [NR_SETXATTRAT] = {PK_CHMOD, .folder = 1, .name = 2, .unguarded = 1},
    [NR_REMOVEXATTRAT] = {PK_CHMOD, .folder = 1, .name = 2, .unguarded = 1},
    [NR_FILE_SETATTR] = {PK_CHMOD, .folder = 1, .name = 2, .unguarded = 1},
};

PK_INLINE const struct file_call* file_call_of(__u32 syscall) {
  return &file_calls[pk_bound(syscall, PK_SYSCALLS)];
}

PK_INLINE __u64 argument(const struct scratch* s, __u32 position) {
  return position ? s->arguments[pk_bound(position - 1, 8)] : 0;
}

PK_INLINE int folder_argument(const struct scratch* s, __u32 position) {
  return position ? (int)argument(s, position) : AT_FDCWD;
}

PK_INLINE void set_error(struct pk_event* event, __s64 result) {
  event->error = result < 0 ? -result : 0;
  if (result != -ENOENT && result != -ENOTDIR && result != -ENAMETOOLONG && result != -EFAULT) {
    event->facts |= PK_EXISTS;
  }
}

// A failed call reached nothing, so a name that cannot be read whole is no reason to suspect it.
PK_INLINE void note_partial_path(struct pk_event* event) {
  if (!event->error) event->unknown |= PK_UNKNOWN_PATH;
}

PK_GLOBAL int read_call_paths(struct scratch* s) {
  if (!s) return 0;
  struct pk_event* event = &s->m.event;
  const struct file_call* call = file_call_of(s->syscall);
  const int folder = folder_argument(s, call->folder);
  int whole = 0;
  // With AT_EMPTY_PATH, newer calls take a null name to mean their descriptor.
  if (argument(s, call->name)) {
    event->flags |= PK_UNRESOLVED;
    whole = read_requested(s, &event->path, folder, argument(s, call->name));
  } else {
    whole = read_path(s, &event->path, base_of(folder));
  }
  if (call->target_name) {
    whole &= read_requested(s, &event->target, folder_argument(s, call->target_folder),
                            argument(s, call->target_name));
  }
  if (!whole) note_partial_path(event);
  return 0;
}

PK_INLINE __u64 open_flags(const struct scratch* s) {
  if (!file_call_of(s->syscall)->flags) return O_WRONLY | O_CREAT | O_TRUNC;  // creat
  __u64 flags = argument(s, file_call_of(s->syscall)->flags);
  if (s->syscall == __NR_openat2) bpf_probe_read_user(&flags, sizeof(flags), (const void*)flags);
  return flags;
}

PK_INLINE __u8 requested_access(__u64 flags) {
  if (flags & O_PATH) return 0;
  __u8 access = (flags & O_ACCMODE) == O_WRONLY ? 0 : PK_READ;
  if (flags & (O_ACCMODE | O_TRUNC)) access |= PK_WRITE;
  if (flags & (O_CREAT | __O_TMPFILE)) access |= PK_CREATE;
  return access;
}

PK_INLINE __u8 granted_access(const struct file* file, __u64 flags) {
  const __u32 mode = READ((struct file*)file, f_mode);
  const __u32 type = file_type(file);
  __u8 access = mode & FMODE_READ ? PK_READ : 0;
  if (type == S_IFCHR || type == S_IFIFO || flags & O_PATH) return access;
  if (mode & FMODE_WRITE || flags & O_TRUNC) access |= PK_WRITE;
  if (mode & FMODE_CREATED || flags & __O_TMPFILE) access |= PK_CREATE;
  return access;
}

// Whether the call opens a file only to read it. Flags that are in memory could have been changed.
PK_INLINE int opens_to_read(const struct pt_regs* regs, __u32 syscall) {
  __u64 arguments[8];
  read_registers(regs, arguments);
  __u64 flags = syscall == __NR_openat ? arguments[2] : O_WRONLY;
#ifndef __TARGET_ARCH_arm64
  if (syscall == __NR_open) flags = arguments[1];
#endif
  return !(flags & (O_ACCMODE | O_CREAT | O_TRUNC | O_PATH | __O_TMPFILE));
}

// Describes an open by the file that it returned. Returns an `enum progress`.
PK_GLOBAL int read_open(struct scratch* s, struct pk_sandbox* sandbox) {
  if (!s || !sandbox) return FAILED;
  struct pk_event* event = &s->m.event;
  const __u64 flags = open_flags(s);
  event->access = requested_access(flags);
  if (event->error == ENXIO) event->access &= ~PK_CHANGE;  // no terminal, or no reader on a pipe
  if (event->error || has_lsm) {
    read_call_paths(s);
    return FAILED;
  }
  const struct file* file = file_of((int)s->result);
  if (!file) {
    // Another thread has closed it already.
    read_call_paths(s);
    return TOOK_EFFECT;
  }
  event->access = granted_access(file, flags);
  if (!event->access) return NOT_SEEN;
  if (!read_path(s, &event->path, path_of(file))) note_partial_path(event);
  event->facts |= origin_of_open(sandbox, file);
  if (!(event->access & PK_CHANGE)) return NOT_SEEN;
  const struct pk_written_key key = inode_key(sandbox, file);
  remember(sandbox, &key);
  return flags & O_TRUNC || event->access & PK_CREATE ? TOOK_EFFECT : NOT_SEEN;
}

PK_GLOBAL int remember_change(struct scratch* s, struct pk_sandbox* sandbox) {
  if (!s || !sandbox) return 0;
  const struct pk_event* event = &s->m.event;
  if (event->access & (PK_WRITE | PK_CREATE) || event->flags & PK_EXCHANGE) {
    remember_path(s, sandbox, &event->path);
  }
  if (event->target.size) remember_path(s, sandbox, &event->target);
  return 0;
}

PK_INLINE void append_user_text(struct scratch* s, struct pk_span* span, __u64 address) {
  struct pk_event* event = &s->m.event;
  const long size =
      bpf_probe_read_user_str(pk_text(&s->m, event->text_size), PK_MAX_PATH, (const void*)address);
  if (size <= 0) return;
  *span = (struct pk_span){event->text_size, size - 1};
  event->text_size += size - 1;
}

// Adds what the call asked for, which only the agent's rules and the trail use.
PK_GLOBAL int describe_request(struct scratch* s) {
  if (!s || s->syscall >= PK_SYSCALLS) return 0;
  struct pk_event* event = &s->m.event;
  const struct file_call* call = file_call_of(s->syscall);
  if (call->name && pk_spare_root(&s->m, PK_ROOT_METHOD, PK_NEEDS_REQUESTED_PATHS))
    append_user_text(s, &event->cwd, argument(s, call->name));
  if (event->access == PK_READ) return 0;
  if (call->link_text) append_user_text(s, &event->args, argument(s, call->link_text));
  if (call->mode)
    event->arguments[PK_FILE_DETAIL] = PK_HAS_MODE | (argument(s, call->mode) & 07777);
  if (s->syscall == __NR_truncate ||
      (call->access == PK_READ && open_flags(s) & O_TRUNC && event->access & PK_WRITE &&
       (event->error || !(event->access & PK_CREATE))))
    event->arguments[PK_FILE_DETAIL] = PK_TRUNCATES;
  return 0;
}

PK_GLOBAL int judge_file(struct scratch* s, struct pk_sandbox* sandbox) {
  if (s && sandbox) pk_judge_file(&s->m, &sandbox->binding);
  return 0;
}

// Finds the origin of what a move or a failed read names. The search is slow, so it is made only
// where a rule would match.
PK_GLOBAL int find_origin_by_name(struct scratch* s, struct pk_sandbox* sandbox) {
  if (!s || !sandbox) return 0;
  struct pk_event* event = &s->m.event;
  const __u8 access = event->access;
  s->m.trial = 1;
  pk_judge_file(&s->m, &sandbox->binding);
  const __u32 matched = event->matched_count;
  pk_forget_verdict(&s->m);
  event->access = access;
  const struct pk_span* span = event->error ? &event->path : &event->target;
  if (matched && find_place(s, span->start, span->size))
    event->facts |= origin_of_place(s, sandbox);
  return 0;
}

// `file_key` is that of the file that the call has opened to read, or 0.
PK_INLINE void finish_file_call(struct scratch* s, struct pk_sandbox* sandbox, __u64 file_key) {
  struct pk_event* event = &s->m.event;
  const struct file_call* call = file_call_of(s->syscall);
  if (has_lsm && (finish_pending(s, sandbox) || (s->result >= 0 && !call->unguarded))) return;
  // `mkdir -p` tries every folder on its way. One that exists is no attempt at a change.
  if (call->access == PK_CREATE && s->result == -EEXIST) return;
  begin_event(s, sandbox, PK_FILE);
  set_error(event, s->result);
  int progress = event->error ? FAILED : TOOK_EFFECT;
  if (call->access == PK_READ) {
    progress = read_open(s, sandbox);
    if (!event->access) return;
  } else {
    event->access = call->access;
    if (argument(s, call->flags) & RENAME_EXCHANGE) event->flags |= PK_EXCHANGE;
    read_call_paths(s);
  }
  if (!event->error) remember_change(s, sandbox);
  if (knows_origins(sandbox) && event->facts & PK_EXISTS && !(event->flags & PK_EXCHANGE) &&
      (event->target.size || (event->error && event->access & PK_READ)))
    find_origin_by_name(s, sandbox);
  describe_request(s);
  judge_file(s, sandbox);
  if (event->error == ENOENT && count_failed_lookup(s, sandbox)) return;
  if (!(event->flags & PK_UNRESOLVED))
    cache_when_reported(s, sandbox, key_with_origin(file_key, event->facts));
  respond(s, sandbox, progress);
}

#endif  // PICKET_BPF_HOOKS_FILE_H_
