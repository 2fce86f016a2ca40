// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Refuses connections and datagrams to Unix sockets.

#ifndef PICKET_BPF_HOOKS_LSM_SOCKET_H_
#define PICKET_BPF_HOOKS_LSM_SOCKET_H_

#include "bpf/hooks/lsm/guard.h"

PK_INLINE int guard_peer(const struct unix_sock* peer) {
  struct pk_sandbox* sandbox = guarded_sandbox();
  // One of a pair has no name for a rule to match.
  const struct unix_address* address = sandbox ? BPF_CORE_READ(peer, addr) : 0;
  if (!address) return 0;
  struct scratch* s = begin_guard(sandbox, PK_CONNECT);
  if (!s) return -EPERM;

  struct pk_event* event = &s->m.event;
  event->protocol = PK_UNIX;
  event->facts = PK_EXISTS;
  if (BPF_CORE_READ(peer, path.dentry)) {
    read_place(s, &event->path, BPF_CORE_READ(peer, path.mnt), BPF_CORE_READ(peer, path.dentry));
  } else {
    const __u32 size = pk_bound(BPF_CORE_READ(address, len) - UNIX_NAME_OFFSET, 128);
    const void* name = (const void*)address + bpf_core_field_offset(struct unix_address, name);
    bpf_probe_read_kernel(s->m.text, size, name + UNIX_NAME_OFFSET);
    s->m.text[0] = '@';
    event->path.size = size;
    event->text_size = size;
  }
  judge_connect(s, sandbox);
  return end_guard(s, conclude(s, sandbox, 0));
}

SEC("lsm/unix_stream_connect")
int BPF_PROG(on_unix_connect, struct sock* own, struct sock* peer) {
  return guard_peer((const struct unix_sock*)peer);
}

SEC("lsm/unix_may_send")
int BPF_PROG(on_unix_send, struct socket* own, struct socket* peer) {
  return guard_peer((const struct unix_sock*)BPF_CORE_READ(peer, sk));
}

#endif  // PICKET_BPF_HOOKS_LSM_SOCKET_H_
