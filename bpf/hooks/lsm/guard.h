// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What the LSM hooks share. Each judges a kernel object before the operation, and can refuse it.

#ifndef PICKET_BPF_HOOKS_LSM_GUARD_H_
#define PICKET_BPF_HOOKS_LSM_GUARD_H_

#include "bpf/hooks/file.h"
#include "bpf/hooks/socket.h"
#include "bpf/traits.h"

// The current sandbox, unless the operation is not its workload's. Borrowed credentials with a
// capability mean that a stacked file system is at work on its layers.
PK_INLINE struct pk_sandbox* guarded_sandbox(void) {
  struct pk_sandbox* sandbox = current_sandbox();
  if (!sandbox || !is_workload(sandbox)) return 0;
  const struct task_struct* task = bpf_get_current_task_btf();
  if (task->cred == task->real_cred) return sandbox;
  const struct cred* cred = BPF_CORE_READ(current_task(), cred);
  __u64 capabilities = 0;
  CAPABILITIES_OF(cred, cap_effective, &capabilities);
  return capabilities || sandbox->runtime ? 0 : sandbox;
}

// Starts an event for an LSM hook. If it returns null, the operation must be refused.
PK_INLINE struct scratch* begin_guard(struct pk_sandbox* sandbox, __u32 kind) {
  struct scratch* s = claim_scratch();
  if (!s) {
    fail_closed(sandbox);
    return 0;
  }
  read_call(s);
  begin_event(s, sandbox, kind);
  return s;
}

PK_INLINE void read_place(struct scratch* s, struct pk_span* span, const struct vfsmount* mount,
                          const struct dentry* dentry) {
  s->place[0] = mount;
  s->place[1] = dentry;
  // The verifier takes the address as a number only once it has been through memory.
  s->dentry = (struct dentry*)s->place;
  if (!read_path(s, span, *(const struct path* volatile*)&s->dentry))
    s->m.event.unknown |= PK_UNKNOWN_PATH;
}

PK_INLINE int refuses(const struct scratch* s, const struct pk_sandbox* sandbox) {
  return s->m.event.enforced >= PK_DENY || sandbox->state != PK_RUNNING;
}

// Carries out the verdict. With `may_fail`, the kernel has checks of its own still to make, so the
// record waits for the syscall's return where it can. Returns whether to refuse.
PK_GLOBAL int conclude(struct scratch* s, struct pk_sandbox* sandbox, int may_fail) {
  if (!s || !sandbox) return 1;
  struct pk_event* event = &s->m.event;
  const int refused = refuses(s, sandbox);
  if (refused) event->error = EPERM;
  // A process that is dumping core returns from nothing.
  const int returns = s->syscall < PK_SYSCALLS &&
                      (file_call_of(s->syscall)->access || is_socket_call(s->syscall)) &&
                      !(BPF_CORE_READ(current_task(), flags) & PF_SIGNALED);
  if (returns && may_fail && event->text_size <= PENDING_TEXT_BYTES && leave_pending(s))
    return refused;
  respond(s, sandbox, refused ? FAILED : TOOK_EFFECT);
  event->kind = SETTLED;
  if (returns && (refused || may_fail)) leave_pending(s);
  return refused;
}

// Ends what begin_guard started, and returns the LSM hook's result.
PK_INLINE int end_guard(struct scratch* s, int refused) {
  release_scratch(s);
  if (!refused) return 0;
  // Keeps the branch, without which the verifier cannot bound the result.
  asm volatile("");
  return -EPERM;
}

#endif  // PICKET_BPF_HOOKS_LSM_GUARD_H_
