// SPDX-License-Identifier: MIT OR GPL-2.0-only
// IPv4 and IPv6 destinations, refused in cgroup hooks. Those hooks can neither signal (on 6.1) nor
// know how the call will end, so each leaves its verdict for the syscall's return to finish.
#ifndef PICKET_BPF_HOOKS_NETWORK_H_
#define PICKET_BPF_HOOKS_NETWORK_H_

#include "bpf/prelude.h"
#include "bpf/respond.h"
#include "bpf/scope.h"

enum { REFUSE, PERMIT };
enum { IPPROTO_ICMP = 1, IPPROTO_ICMPV6 = 58 };

struct pending_connect {
  struct pk_event event;
  __u8 text[16];
  __u16 matched[PK_MAX_MATCHED];
};

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 1 << 14);
  __type(key, __u64);  // the thread
  __type(value, struct pending_connect);
} pending_connects SEC(".maps");

PK_GLOBAL int judge_connect(struct scratch* s, struct pk_sandbox* sandbox) {
  if (s && sandbox) pk_judge_connect(&s->m, &sandbox->binding);
  return 0;
}

// Moves the thread's pending verdict, if it has one, into the scratch event.
PK_GLOBAL int take_pending(struct scratch* s) {
  const __u64 thread = bpf_get_current_task();
  const struct pending_connect* pending = bpf_map_lookup_elem(&pending_connects, &thread);
  if (!s || !pending) return 0;
  s->m.event = pending->event;
  __builtin_memcpy(s->m.text, pending->text, sizeof(pending->text));
  bpf_probe_read_kernel(s->m.matched, sizeof(pending->matched), pending->matched);
  bpf_map_delete_elem(&pending_connects, &thread);
  return 1;
}

PK_INLINE int leave_pending(struct scratch* s) {
  const __u64 thread = bpf_get_current_task();
  struct pending_connect* pending = (struct pending_connect*)&s->m.event;
  bpf_probe_read_kernel(pending->matched, sizeof(pending->matched), s->m.matched);
  return bpf_map_update_elem(&pending_connects, &thread, pending, BPF_ANY) == 0;
}

PK_INLINE __u8 protocol_of(const struct bpf_sock_addr* ctx) {
  if (ctx->protocol == IPPROTO_ICMP || ctx->protocol == IPPROTO_ICMPV6) return PK_ICMP;
  return ctx->type == SOCK_STREAM ? PK_TCP : PK_UDP;
}

// Addresses as two words in network order, read on a little-endian machine.
#define MAPPED_IPV4 0xffff0000ULL
#define LOOPBACK_IPV4 (0x0100007fULL << 32 | MAPPED_IPV4)
#define LOOPBACK_IPV6 (1ULL << 56)

// The kernel takes "any address" for loopback. Loopback has the only name that a sandbox resolves.
PK_INLINE void set_address(struct scratch* s, __u64 high, __u64 low) {
  struct pk_event* event = &s->m.event;
  if (!high && low == MAPPED_IPV4) low = LOOPBACK_IPV4;
  if (!high && !low) low = LOOPBACK_IPV6;
  event->address[0] = high;
  event->address[1] = low;
  if (!high && (low == LOOPBACK_IPV4 || low == LOOPBACK_IPV6)) {
    __builtin_memcpy(s->m.text, "localhost", sizeof("localhost"));
    event->host.size = sizeof("localhost") - 1;
    event->text_size = event->host.size;
  }
}

PK_INLINE int judge_destination(const struct bpf_sock_addr* ctx, __u64 high, __u64 low) {
  struct pk_sandbox* sandbox = current_sandbox();
  if (!sandbox || !is_workload(sandbox)) return PERMIT;
  struct scratch* s = claim_scratch();
  if (!s) {
    fail_closed(sandbox);
    return REFUSE;
  }
  // sendmmsg comes here once for each message, and the one before was sent.
  if (take_pending(s)) emit(s, sandbox);

  struct pk_event* event = &s->m.event;
  begin_event(s, sandbox, PK_CONNECT);
  set_address(s, high, low);
  event->port = bpf_ntohs(ctx->user_port);
  event->protocol = protocol_of(ctx);
  event->facts = PK_EXISTS;
  judge_connect(s, sandbox);
  apply_marks(event, sandbox);
  if (event->enforced >= PK_DENY || sandbox->state != PK_RUNNING) event->error = EPERM;
  if (!leave_pending(s)) {
    fail_closed(sandbox);
    event->error = EPERM;
  }
  const int verdict = event->error ? REFUSE : PERMIT;
  release_scratch(s);
  return verdict;
}

PK_INLINE int judge_ipv4(const struct bpf_sock_addr* ctx) {
  return judge_destination(ctx, 0, (__u64)ctx->user_ip4 << 32 | MAPPED_IPV4);
}

PK_INLINE int judge_ipv6(const struct bpf_sock_addr* ctx) {
  const volatile __u32* ip = ctx->user_ip6;
  return judge_destination(ctx, (__u64)ip[1] << 32 | ip[0], (__u64)ip[3] << 32 | ip[2]);
}

SEC("cgroup/connect4")
int on_connect4(struct bpf_sock_addr* ctx) { return judge_ipv4(ctx); }

SEC("cgroup/connect6")
int on_connect6(struct bpf_sock_addr* ctx) { return judge_ipv6(ctx); }

SEC("cgroup/sendmsg4")
int on_sendmsg4(struct bpf_sock_addr* ctx) { return judge_ipv4(ctx); }

SEC("cgroup/sendmsg6")
int on_sendmsg6(struct bpf_sock_addr* ctx) { return judge_ipv6(ctx); }

#endif  // PICKET_BPF_HOOKS_NETWORK_H_
