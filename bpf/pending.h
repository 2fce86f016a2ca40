// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Verdicts that wait for their syscall's return, which knows how the call ended and may signal.

#ifndef PICKET_BPF_PENDING_H_
#define PICKET_BPF_PENDING_H_

#include "bpf/scope.h"

enum {
  PENDING_TEXT_BYTES = 1024,
  SETTLED = PK_KINDS,  // as an event's kind: it has been carried out and reported already
};

struct pending {
  struct pk_event event;
  __u8 text[PENDING_TEXT_BYTES];
  __u16 matched[PK_MAX_MATCHED];
};

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 1 << 14);
  __type(key, __u64);  // the thread
  __type(value, struct pending);
} pendings SEC(".maps");

// Moves the thread's pending verdict, if it has one, into the scratch event.
PK_GLOBAL int take_pending(struct scratch* s) {
  const __u64 thread = bpf_get_current_task();
  const struct pending* pending = bpf_map_lookup_elem(&pendings, &thread);
  if (!s || !pending) return 0;
  bpf_probe_read_kernel(&s->m.event, sizeof(pending->event) + sizeof(pending->text), pending);
  bpf_probe_read_kernel(s->m.matched, sizeof(pending->matched), pending->matched);
  bpf_map_delete_elem(&pendings, &thread);
  return 1;
}

// Keeps the verdict for the syscall's return. It overwrites the event's text past
// PENDING_TEXT_BYTES.
PK_GLOBAL int leave_pending(struct scratch* s) {
  struct scratch* source = s ? as_map_memory(s) : 0;
  if (!source) return 0;
  const __u64 thread = bpf_get_current_task();
  struct pending* pending = (struct pending*)&source->m.event;
  bpf_probe_read_kernel(pending->matched, sizeof(pending->matched), source->m.matched);
  return bpf_map_update_elem(&pendings, &thread, pending, BPF_ANY) == 0;
}

#endif  // PICKET_BPF_PENDING_H_
