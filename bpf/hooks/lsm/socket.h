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
  // The verifier takes the address as a number only once it has been through memory.
  s->candidate = (void*)peer;
  read_socket_place(s, *(const volatile __u64*)&s->candidate);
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
