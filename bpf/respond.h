// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Carries out a verdict, then reports it. Enforcement never depends on room in the ring.
#ifndef PICKET_BPF_RESPOND_H_
#define PICKET_BPF_RESPOND_H_

#include "bpf/abi.h"
#include "bpf/pending.h"
#include "bpf/prelude.h"
#include "bpf/read_cache.h"
#include "bpf/scope.h"

// How far the operation had got when it was judged.
enum progress {
  FAILED,      // refused by Picket or by the kernel
  NOT_SEEN,    // it succeeded, but the process has not seen the result
  TOOK_EFFECT  // nothing can undo it
};

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, PK_RING_BYTES);
} events SEC(".maps");

// Wakes the supervisors without the agent's help. Each then looks at its own sandbox's state.
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, PK_DOORBELL_BYTES);
} doorbell SEC(".maps");

PK_INLINE void count_loss(struct pk_sandbox* sandbox) { __sync_fetch_and_add(&sandbox->lost, 1); }

PK_INLINE void ring_doorbell(void) {
  __u64 nothing = 0;
  bpf_ringbuf_output(&doorbell, &nothing, sizeof(nothing), BPF_RB_FORCE_WAKEUP);
}

PK_INLINE void request_kill(struct pk_sandbox* sandbox) {
  const __u32 before = __sync_lock_test_and_set(&sandbox->state, PK_KILLING);
  if (before == PK_RUNNING) __sync_fetch_and_add(&control.stopping, 1);
  if (before != PK_KILLING) ring_doorbell();
}

// Handles an event that could not be judged at all.
PK_INLINE void fail_closed(struct pk_sandbox* sandbox) {
  count_loss(sandbox);
  request_kill(sandbox);
}

PK_INLINE void signal_process(struct scratch* s, struct pk_sandbox* sandbox, int signal) {
  s->signalled = 1;
  if (bpf_send_signal(signal) != 0) request_kill(sandbox);
}

// The offender is stopped, not killed: its death would let its parent run on before the freeze.
PK_INLINE int hold_for_freeze(struct scratch* s, struct pk_sandbox* sandbox, int must_die) {
  if (__sync_val_compare_and_swap(&sandbox->freeze_rule, 0, s->m.event.deciding_rule + 1)) return 0;
  struct pk_process* process = current_process(sandbox);
  if (process && must_die) process->flags |= PROCESS_DOOMED;
  const struct upid* id = innermost_id(current_task());
  sandbox->held_pid = s->m.event.pid;
  sandbox->held_pid_namespace = BPF_CORE_READ(id, ns, ns.inum);
  sandbox->held_dies = must_die;
  signal_process(s, sandbox, SIGSTOP);
  if (__sync_val_compare_and_swap(&sandbox->state, PK_RUNNING, PK_FREEZING) == PK_RUNNING) {
    __sync_fetch_and_add(&control.stopping, 1);
  }
  ring_doorbell();
  return 1;
}

PK_INLINE void apply_marks(struct pk_event* event, struct pk_sandbox* sandbox) {
  if (!event->new_marks) return;
  __sync_fetch_and_or(&sandbox->binding.marks, event->new_marks);
  __sync_fetch_and_add(&sandbox->markings, 1);
}

// A sandbox may queue only in proportion to the room that is left, so a flood leaves room for its
// neighbours, and ordinary events leave room for the process tree and for violations.
PK_INLINE int within_budget(const struct pk_event* event, const struct pk_sandbox* sandbox) {
  const __u64 room = PK_RING_BYTES - bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA);
  const __s64 queued = (__s64)(sandbox->queued_bytes - sandbox->drained_bytes);
  __u64 share = 1;
  if (event->kind == PK_EXEC || event->kind >= PK_FORK) share = 2;
  if (event->verdict >= PK_ALERT) share = 4;
  if (event->enforced >= PK_FREEZE || event->new_marks & ~event->marks) share = 16;
  return queued < (__s64)(room * share);
}

PK_GLOBAL int emit(struct scratch* s, struct pk_sandbox* sandbox) {
  if (!s || !sandbox) return 0;
  struct pk_event* event = &s->m.event;
  if (sandbox->runtime) {
    if (!event->matched_count) return 0;
    event->flags |= PK_OF_RUNTIME;
  }
  const __u32 rule_bytes = pk_bound(event->matched_count * sizeof(__u16), 4 * PK_MAX_MATCHED);
  if (rule_bytes) bpf_probe_read_kernel(pk_text(&s->m, event->text_size), rule_bytes, s->m.matched);
  const __u64 size = sizeof(*event) + pk_bound(event->text_size + rule_bytes, PK_TEXT_BYTES);
  event->lost = sandbox->lost;
  if (within_budget(event, sandbox) && bpf_ringbuf_output(&events, event, size, 0) == 0) {
    __sync_fetch_and_add(&sandbox->queued_bytes, size);
    if (s->read_key && event->error != EPERM) cache_read(s->read_key);
  } else {
    count_loss(sandbox);
  }
  s->read_key = 0;
  return 0;
}

// Carries out the verdict and reports it. Only hooks that may send signals can call it.
PK_GLOBAL int respond(struct scratch* s, struct pk_sandbox* sandbox, __u32 progress) {
  if (!s || !sandbox) return 0;
  struct pk_event* event = &s->m.event;
  apply_marks(event, sandbox);
  event->outcome = progress == FAILED ? PK_REFUSED : PK_HAPPENED;
  if (event->enforced == PK_KILL) {
    __sync_val_compare_and_swap(&sandbox->kill_rule, 0, event->deciding_rule + 1);
    request_kill(sandbox);
  }
  // A tracepoint cannot fail a call, so denying one that succeeded takes the process's life.
  const int killing = sandbox->state == PK_KILLING;
  const int must_die = killing || (event->enforced >= PK_DENY && progress != FAILED);
  const int held =
      !killing && event->enforced == PK_FREEZE && hold_for_freeze(s, sandbox, must_die);
  if (must_die) {
    if (!held) signal_process(s, sandbox, SIGKILL);
    event->flags |= PK_PROCESS_KILLED;
    if (progress == NOT_SEEN) event->outcome = PK_KILLED;
  }
  return emit(s, sandbox);
}

// Finishes the verdict that an earlier hook left for this syscall. Returns whether there was one.
PK_INLINE int finish_pending(struct scratch* s, struct pk_sandbox* sandbox) {
  struct pk_event* event = &s->m.event;
  if (!take_pending(s)) return 0;
  if (event->kind == SETTLED) return 1;
  // The kernel's own restart codes, from 512 up, are no failure either.
  const int under_way = s->result == -EINPROGRESS || s->result <= -512;
  if (!event->error && s->result < 0 && !under_way) event->error = -s->result;
  respond(s, sandbox, event->error ? FAILED : TOOK_EFFECT);
  return 1;
}

#endif  // PICKET_BPF_RESPOND_H_
