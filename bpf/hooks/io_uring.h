// SPDX-License-Identifier: MIT OR GPL-2.0-only
// A ring's operations are no syscalls, so the other hooks miss many. In a container that has no
// seccomp filter against io_uring, each is judged as a call of io_uring_enter, as it is submitted.
#ifndef PICKET_BPF_HOOKS_IO_URING_H_
#define PICKET_BPF_HOOKS_IO_URING_H_

#include "bpf/hooks/syscall.h"

// These reach no file, socket or process. libuv, and so Node.js, uses a ring for the second.
enum { RING_NOP = 0, RING_EPOLL_CTL = 29 };

// The agent attaches it, since the tracepoint's name depends on the kernel.
SEC("raw_tp")
int BPF_PROG(on_ring_submit, const struct io_kiocb* request) {
  if (!control.has_attached || !bpf_core_field_exists(request->opcode)) return 0;
  const __u8 operation = BPF_CORE_READ(request, opcode);
  if (operation == RING_NOP || operation == RING_EPOLL_CTL) return 0;
  struct pk_sandbox* sandbox = current_sandbox();
  if (!sandbox || !sandbox->attached || sandbox->runtime || !is_workload(sandbox)) return 0;
  struct scratch* s = claim_scratch();
  if (!s) {
    fail_closed(sandbox);
    bpf_send_signal(SIGKILL);
    return 0;
  }
  __builtin_memset(s->arguments, 0, sizeof(s->arguments));
  s->arguments[0] = PK_RING_OPERATION;
  s->arguments[1] = operation;
  s->syscall = __NR_io_uring_enter;
  s->result = 0;
  if (is_named(s, sandbox)) finish_named_call(s, sandbox, s->syscall);
  release_scratch(s);
  return 0;
}

#endif  // PICKET_BPF_HOOKS_IO_URING_H_
