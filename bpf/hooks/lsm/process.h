// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Refuses execs, and attaching to a process. What these hooks allow is judged again, and recorded,
// by the tracepoints.

#ifndef PICKET_BPF_HOOKS_LSM_PROCESS_H_
#define PICKET_BPF_HOOKS_LSM_PROCESS_H_

#include "bpf/hooks/lsm/guard.h"
#include "bpf/hooks/process.h"
#include "bpf/hooks/syscall.h"

static long read_requested_argument(__u32 index, struct walk* walk) {
  struct scratch* s = walk->s;
  struct pk_event* event = &s->m.event;
  const __u64 list = s->syscall == __NR_execveat ? s->arguments[2] : s->arguments[1];
  __u64 address = 0;
  bpf_probe_read_user(&address, sizeof(address), (const void*)(list + index * sizeof(address)));
  if (!address) return PK_BREAK;
  const long size =
      bpf_probe_read_user_str(pk_text(&s->m, event->text_size), PK_MAX_PATH, (const void*)address);
  if (size <= 0 || size == PK_MAX_PATH || event->text_size + size > PK_MAX_ARGS) {
    event->unknown |= PK_UNKNOWN_ARGS;
    return PK_BREAK;
  }
  event->text_size += size;
  event->args.size = event->text_size;
  return PK_CONTINUE;
}

SEC("lsm/bprm_check_security")
int BPF_PROG(on_program, struct linux_binprm* exec) {
  struct pk_sandbox* sandbox = current_sandbox();
  // A script comes here again, with its interpreter.
  if (!sandbox || (exec->buf[0] == '#' && exec->buf[1] == '!') || is_runtime_exec(sandbox))
    return 0;
  struct scratch* s = begin_guard(sandbox, PK_EXEC);
  if (!s) return -EPERM;
  // Another thread can still change the arguments where this hook could read them.
  s->m.trial = 1;
  s->m.unseen = PK_UNKNOWN_ARGS;
  judge_program(s, sandbox, exec);
  if (!refuses(s, sandbox)) return end_guard(s, 0);

  // The exec is refused whatever its arguments are, but they belong in the record, and may match a
  // stronger rule.
  struct walk walk = {s};
  begin_event(s, sandbox, PK_EXEC);
  bpf_loop(PK_MAX_ARGS + 1, read_requested_argument, &walk, 0);
  judge_program(s, sandbox, exec);
  s->m.event.error = EPERM;
  respond(s, sandbox, FAILED);
  return end_guard(s, 1);
}

PK_INLINE int guard_attach(void) {
  struct pk_sandbox* sandbox = guarded_sandbox();
  if (!sandbox) return 0;
  struct scratch* s = begin_guard(sandbox, PK_SYSCALL);
  if (!s) return -EPERM;
  const int attaches = s->syscall == __NR_ptrace || s->syscall == __NR_process_vm_readv ||
                       s->syscall == __NR_process_vm_writev;
  if (!attaches) return end_guard(s, 0);
  begin_named_call(s, sandbox);
  s->m.trial = 1;
  s->m.unseen = PK_UNKNOWN_RESULT;
  judge_syscall(s, sandbox);
  return end_guard(s, refuses(s, sandbox));
}

SEC("lsm/ptrace_access_check")
int BPF_PROG(on_attach) { return guard_attach(); }

SEC("lsm/ptrace_traceme")
int BPF_PROG(on_trace_me) { return guard_attach(); }

#endif  // PICKET_BPF_HOOKS_LSM_PROCESS_H_
