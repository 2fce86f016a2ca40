// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Socket calls as they return: judges Unix sockets, and finishes the cgroup hooks' verdicts.
#ifndef PICKET_BPF_HOOKS_SOCKET_H_
#define PICKET_BPF_HOOKS_SOCKET_H_

#include "bpf/hooks/file.h"
#include "bpf/hooks/network.h"
#include "bpf/paths.h"
#include "bpf/prelude.h"
#include "bpf/respond.h"
#include "bpf/scope.h"

enum { UNIX_NAME_OFFSET = 2, UNIX_NAME_BYTES = 108 };

// How `struct msghdr` begins.
struct socket_name {
  __u64 address;
  __s32 size;
};

PK_INLINE int is_socket_call(__u32 syscall) {
  return syscall == __NR_connect || syscall == __NR_sendto || syscall == __NR_sendmsg ||
         syscall == __NR_sendmmsg;
}

PK_INLINE const struct socket* unix_socket_of(int fd) {
  const struct file* file = file_of(fd);
  if (!file || file_type(file) != S_IFSOCK) return 0;
  const struct socket* socket = BPF_CORE_READ(file, private_data);
  return BPF_CORE_READ(socket, sk, __sk_common.skc_family) == AF_UNIX ? socket : 0;
}

PK_INLINE struct socket_name requested_name(const struct scratch* s) {
  struct socket_name name = {0, 0};
  if (s->syscall == __NR_connect) {
    name = (struct socket_name){s->arguments[1], (__s32)s->arguments[2]};
  } else if (s->syscall == __NR_sendto) {
    name = (struct socket_name){s->arguments[4], (__s32)s->arguments[5]};
  } else {
    bpf_probe_read_user(&name, sizeof(name), (const void*)s->arguments[1]);
  }
  return name;
}

// An abstract name, which starts with a zero byte, is written with a leading `@`.
PK_GLOBAL int read_socket_name(struct scratch* s, __u64 address, __u32 size) {
  if (!s) return 0;
  struct pk_event* event = &s->m.event;
  size = pk_bound(size > UNIX_NAME_BYTES ? UNIX_NAME_BYTES : size, 128);
  if (bpf_probe_read_user(s->m.text, size, (const void*)address) != 0) return 0;
  if (s->m.text[0] == 0) {
    s->m.text[0] = '@';
    event->path.size = size;
    event->text_size = size;
    return 1;
  }
  s->m.text[size] = 0;
  event->flags |= PK_UNRESOLVED;
  const long read = bpf_probe_read_kernel_str(s->request, UNIX_NAME_BYTES + 1, s->m.text);
  return read_joined(s, &event->path, base_of(AT_FDCWD), read > 0 ? read - 1 : 0);
}

// Puts the name of a `struct unix_sock` that has one into the event.
PK_GLOBAL int read_socket_place(struct scratch* s, __u64 named) {
  if (!s) return 0;
  struct pk_event* event = &s->m.event;
  const struct unix_sock* sock = (const struct unix_sock*)named;
  if (BPF_CORE_READ(sock, path.dentry)) {
    if (!read_path(s, &event->path, __builtin_preserve_access_index(&sock->path)))
      event->unknown |= PK_UNKNOWN_PATH;
    return 0;
  }
  const struct unix_address* address = BPF_CORE_READ(sock, addr);
  const __u32 size = pk_bound(BPF_CORE_READ(address, len) - UNIX_NAME_OFFSET, 128);
  const void* name = (const void*)address + bpf_core_field_offset(struct unix_address, name);
  bpf_probe_read_kernel(s->m.text, size, name + UNIX_NAME_OFFSET);
  s->m.text[0] = '@';
  event->path.size = size;
  event->text_size = size;
  return 0;
}

// Returns whether the call named a Unix socket, which the event then describes.
PK_GLOBAL int read_unix_call(struct scratch* s, struct pk_sandbox* sandbox) {
  if (!s || !sandbox) return 0;
  const struct socket* socket = unix_socket_of((int)s->arguments[0]);
  const int connects = s->syscall == __NR_connect;
  if (!socket || (!connects && BPF_CORE_READ(socket, type) != SOCK_DGRAM)) return 0;
  const struct socket_name name = requested_name(s);
  const int several = s->syscall == __NR_sendmmsg && s->result > 1;
  const int named = name.address && name.size > UNIX_NAME_OFFSET;
  if (!named && !several) return 0;

  struct pk_event* event = &s->m.event;
  begin_event(s, sandbox, PK_CONNECT);
  event->protocol = PK_UNIX;
  set_error(event, s->result);
  const struct unix_sock* own = (const struct unix_sock*)BPF_CORE_READ(socket, sk);
  const struct unix_sock* peer = (const struct unix_sock*)BPF_CORE_READ(own, peer);
  int whole = 0;
  if (connects && !event->error && BPF_CORE_READ(peer, path.dentry)) {
    whole = read_path(s, &event->path, __builtin_preserve_access_index(&peer->path));
  } else if (named) {
    whole = read_socket_name(s, name.address + UNIX_NAME_OFFSET, name.size - UNIX_NAME_OFFSET);
  }
  if (!whole || several) note_partial_path(event);
  return 1;
}

PK_INLINE void finish_socket_call(struct scratch* s, struct pk_sandbox* sandbox) {
  struct pk_event* event = &s->m.event;
  if (finish_pending(s, sandbox) || (has_lsm && s->result >= 0)) return;
  if (read_unix_call(s, sandbox)) {
    judge_connect(s, sandbox);
    const int progress = s->syscall == __NR_connect ? NOT_SEEN : TOOK_EFFECT;
    respond(s, sandbox, event->error ? FAILED : progress);
  }
}

#endif  // PICKET_BPF_HOOKS_SOCKET_H_
