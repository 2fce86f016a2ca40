// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Sockets that begin to take connections or datagrams, as their syscalls return. Only then is the
// address known, since `listen` binds a socket that has none.
#ifndef PICKET_BPF_HOOKS_LISTEN_H_
#define PICKET_BPF_HOOKS_LISTEN_H_

#include "bpf/hooks/socket.h"

PK_INLINE int is_listen_call(__u32 syscall) {
  return syscall == __NR_listen || syscall == __NR_bind;
}

PK_INLINE void read_ip_listener(struct pk_event* event, const struct sock* sock) {
  event->port = BPF_CORE_READ(sock, __sk_common.skc_num);
  if (BPF_CORE_READ(sock, __sk_common.skc_family) == AF_INET) {
    event->address[1] = mapped(BPF_CORE_READ(sock, __sk_common.skc_rcv_saddr));
  } else if (bpf_core_field_exists(sock->__sk_common.skc_v6_rcv_saddr)) {
    bpf_probe_read_kernel(
        event->address, sizeof(event->address),
        (const void*)sock + bpf_core_field_offset(struct sock_common, skc_v6_rcv_saddr));
  }
  const __u64 high = event->address[0];
  const __u64 low = event->address[1];
  if (!is_ipv4_loopback(high, low) && (high || low != LOOPBACK_IPV6)) event->facts |= PK_OUTSIDE;
}

// Returns whether the call has made a listener, which the event then describes.
PK_GLOBAL int read_listener(struct scratch* s, struct pk_sandbox* sandbox) {
  if (!s || !sandbox) return 0;
  const struct file* file = file_of((int)s->arguments[0]);
  if (!file || file_type(file) != S_IFSOCK) return 0;
  const struct socket* socket = BPF_CORE_READ(file, private_data);
  const struct sock* sock = BPF_CORE_READ(socket, sk);
  const __u32 family = BPF_CORE_READ(sock, __sk_common.skc_family);
  const int takes_datagrams = BPF_CORE_READ(socket, type) == SOCK_DGRAM;
  if (s->syscall == __NR_bind && !takes_datagrams) return 0;
  if (family != AF_UNIX && family != AF_INET && family != AF_INET6) return 0;
  // The tables keep these rules in the place of those on exits, of which there are none.
  begin_event(s, sandbox, PK_EXIT);
  struct pk_event* event = &s->m.event;
  event->facts = PK_EXISTS;
  if (family == AF_UNIX) {
    event->protocol = PK_UNIX;
    read_socket_place(s, (__u64)sock);
    return 1;
  }
  // A client asks for any port, and gets only its replies there.
  __u16 requested[2] = {0, 1};
  if (takes_datagrams)
    bpf_probe_read_user(requested, sizeof(requested), (const void*)s->arguments[1]);
  event->protocol = takes_datagrams ? PK_UDP : PK_TCP;
  read_ip_listener(event, sock);
  return requested[1] != 0;
}

PK_INLINE void finish_listen_call(struct scratch* s, struct pk_sandbox* sandbox) {
  if (s->result < 0 || !read_listener(s, sandbox)) return;
  judge_connect(s, sandbox);
  s->m.event.kind = PK_LISTEN;
  respond(s, sandbox, NOT_SEEN);
}

#endif  // PICKET_BPF_HOOKS_LISTEN_H_
