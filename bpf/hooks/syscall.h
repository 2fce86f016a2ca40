// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The return of every syscall on the host, so most calls must leave at the first test.
#ifndef PICKET_BPF_HOOKS_SYSCALL_H_
#define PICKET_BPF_HOOKS_SYSCALL_H_

#include "bpf/hooks/changes.h"
#include "bpf/hooks/file.h"
#include "bpf/hooks/listen.h"
#include "bpf/matcher/syscall_numbers.h"
#include "bpf/prelude.h"
#include "bpf/respond.h"
#include "bpf/scope.h"

PK_GLOBAL int judge_syscall(struct scratch* s, struct pk_sandbox* sandbox) {
  if (s && sandbox) pk_judge_syscall(&s->m, &sandbox->binding);
  return 0;
}

PK_INLINE int is_named(struct scratch* s, const struct pk_sandbox* sandbox) {
  s->m.tables = sandbox->binding.tables;
  const struct pk_tables* tables = PK_TABLE(struct pk_tables, &s->m, 0);
  return tables &&
         tables->named_syscalls[pk_bound(s->syscall / 64, PK_SYSCALLS / 64)] >> s->syscall % 64 & 1;
}

PK_INLINE void begin_named_call(struct scratch* s, struct pk_sandbox* sandbox) {
  begin_event(s, sandbox, PK_SYSCALL);
  s->m.event.number = s->syscall;
  __builtin_memcpy(s->m.event.arguments, s->arguments, sizeof(s->m.event.arguments));
}

PK_INLINE void finish_named_call(struct scratch* s, struct pk_sandbox* sandbox, __u32 number) {
  // A fork returns twice, and is the parent's doing.
  if (s->result == 0 && is_fork(s->syscall)) return;
  struct pk_event* event = &s->m.event;
  begin_named_call(s, sandbox);
  if (s->syscall == PK_HIGH_CALLS) event->number = number | PK_HIGH_CALL_BIT;
  if (s->result < 0 && s->result > -512) {
    event->error = -s->result;
    event->facts = PK_FAILED;
  }
  judge_syscall(s, sandbox);
  respond(s, sandbox, event->error ? FAILED : TOOK_EFFECT);
}

// Until the supervisor has acted, no process of a killed sandbox gets back from a syscall.
PK_INLINE int must_not_run(const struct pk_sandbox* sandbox) {
  if (sandbox->state == PK_RUNNING) return 0;
  const struct pk_process* process = current_process(sandbox);
  return sandbox->state == PK_KILLING || (process && process->flags & PROCESS_DOOMED);
}

// `number` is the call's true number, which `s->syscall` is not for a high or a foreign call.
PK_INLINE void finish_call(struct scratch* s, struct pk_sandbox* sandbox, __u32 number,
                           __u64 file_key) {
  // Where no seccomp filter refuses it, it is judged as the call that it replaces.
  if (s->syscall == __NR_clone3 && sandbox->attached) {
    s->syscall = __NR_clone;
    bpf_probe_read_user(s->arguments, sizeof(__u64), (const void*)s->arguments[0]);
  }
  if (file_call_of(s->syscall)->access) {
    stamp_file_call(s, sandbox);
    finish_file_call(s, sandbox, file_key);
  } else if (is_socket_call(s->syscall)) {
    finish_socket_call(s, sandbox);
  } else if (is_listen_call(s->syscall)) {
    finish_listen_call(s, sandbox);
  }
  if (is_named(s, sandbox)) finish_named_call(s, sandbox, number);
}

// gVisor has seccomp trap its workload's calls. Those never ran, and return their own number.
PK_INLINE int was_trapped(void) {
  enum { SIGSYS_BIT = 1 << 30 };
  return (BPF_CORE_READ(current_task(), pending.signal.sig[0]) & SIGSYS_BIT) != 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_syscall_exit, struct pt_regs* regs, long result) {
  const __u32 syscall = syscall_of(regs);
  const __u32 slot = syscall < PK_HIGH_CALLS ? syscall : PK_HIGH_CALLS;
  // A negative number is no call: sigreturn leaves one, as does a tracer that skips a call.
  const int watched =
      ((int)syscall >= 0 &&
       (file_call_of(slot)->access || is_socket_call(slot) || is_listen_call(slot) ||
        control.watchers[pk_bound(slot, PK_SYSCALLS)])) ||
      (control.has_attached && (syscall == __NR_clone3 || is_foreign_call(syscall)));
  const int wrote = control.has_stamps && result >= 0 && is_write_call(slot);
  if (!watched && !wrote && !control.stopping) return 0;
  const int only_read = result >= 0 && opens_to_read(regs, syscall) && !is_foreign_call(syscall) &&
                        !control.watchers[pk_bound(slot, PK_SYSCALLS)] && !control.stopping;
  // An LSM hook has dealt with it.
  if (only_read && has_lsm) return 0;
  struct pk_sandbox* sandbox = current_sandbox();
  if (!sandbox) return 0;
  __u64 file_key = 0;
  struct file* file = only_read && sandbox->read_epoch ? file_of((int)result) : 0;
  if (file) {
    struct pk_process* process = current_process(sandbox);
    file_key = key_of_file(key_of_reader(sandbox, process), file);
    if (count_if_cached(process, key_with_origin(file_key, origin_of_open(sandbox, file)),
                        PK_REPEATED_READS))
      return 0;
  }
  if (wrote) finish_write_call(sandbox, slot);
  if ((!watched && !control.stopping) || !is_workload(sandbox)) return 0;
  if (sandbox->runtime && result == syscall && was_trapped()) return 0;

  // The call that led into a hold must not count as running on after it.
  const int doomed = must_not_run(sandbox) && syscall != __NR_execve && syscall != __NR_execveat;
  int signalled = 0;
  const int foreign = is_foreign_call(syscall);
  // In a launched sandbox, seccomp has refused any such call.
  if (watched && (!foreign || sandbox->attached)) {
    struct scratch* s = claim_scratch();
    if (!s) {
      fail_closed(sandbox);
      bpf_send_signal(SIGKILL);
      return 0;
    }
    read_call(s);
    s->syscall = foreign ? PK_FOREIGN_CALL : slot;
    s->result = result;
    finish_call(s, sandbox, syscall, file_key);
    signalled = (int)s->signalled;
    release_scratch(s);
  }
  if (doomed && !signalled) bpf_send_signal(SIGKILL);
  return 0;
}

#endif  // PICKET_BPF_HOOKS_SYSCALL_H_
