// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Sends allowed connections and look-ups to the gateway, and hides from the workload that it did.
#ifndef PICKET_BPF_HOOKS_STEERING_H_
#define PICKET_BPF_HOOKS_STEERING_H_

#include "bpf/scope.h"

enum { REFUSE, PERMIT };

// Addresses are two words in network order, read on a little-endian machine.
#define MAPPED_IPV4 0xffff0000ULL
#define LOOPBACK_IPV4 (0x0100007fULL << 32 | MAPPED_IPV4)
#define LOOPBACK_IPV6 (1ULL << 56)

struct peer {
  __u64 address[2];
  __u32 port;
  __u32 gateway_port;
};

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 1 << 17);
  __type(key, struct pk_index_key);
  __type(value, struct pk_name);
} names SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 1 << 18);
  __type(key, struct pk_index_key);
  __type(value, struct pk_ticket);
} tickets SEC(".maps");

// Where a steered socket believes it has gone.
struct {
  __uint(type, BPF_MAP_TYPE_SK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct peer);
} peers SEC(".maps");

PK_INLINE __u64 mapped(__u32 ipv4) { return (__u64)ipv4 << 32 | MAPPED_IPV4; }

PK_INLINE int is_ipv4(__u64 high, __u64 low) { return !high && (__u32)low == MAPPED_IPV4; }

PK_INLINE int is_ipv4_loopback(__u64 high, __u64 low) {
  return is_ipv4(high, low) && (__u8)(low >> 32) == 127;
}

PK_INLINE __u32 gateway_port(const struct pk_sandbox* sandbox) {
  return sandbox->attached ? sandbox->gateway_port : PK_GATEWAY_PORT;
}

PK_INLINE __u64 ipv6_half(const struct bpf_sock_addr* ctx, int half) {
  const volatile __u32* ip = ctx->user_ip6;
  return half ? (__u64)ip[3] << 32 | ip[2] : (__u64)ip[1] << 32 | ip[0];
}

PK_INLINE void set_ipv4(struct bpf_sock_addr* ctx, __u64 low, __u32 port) {
  ctx->user_ip4 = low >> 32;
  ctx->user_port = port;
}

PK_INLINE void set_ipv6(struct bpf_sock_addr* ctx, __u64 high, __u64 low, __u32 port) {
  volatile __u32* ip = ctx->user_ip6;
  ip[0] = high;
  ip[1] = high >> 32;
  ip[2] = low;
  ip[3] = low >> 32;
  ctx->user_port = port;
}

PK_INLINE const struct pk_name* name_behind(const struct pk_sandbox* sandbox, __u64 high,
                                            __u64 low) {
  struct pk_index_key key = {sandbox->cgroup, PK_MAX_NAMES};
  if (is_ipv4(high, low)) key.index = bpf_ntohl(low >> 32) ^ PK_VIRTUAL_IPV4;
  if (high == bpf_cpu_to_be64(PK_VIRTUAL_IPV6)) key.index = bpf_be64_to_cpu(low);
  return key.index < PK_MAX_NAMES ? bpf_map_lookup_elem(&names, &key) : 0;
}

PK_GLOBAL int is_host_port(const struct pk_sandbox* sandbox, __u32 port) {
  if (!sandbox) return 0;
#pragma nounroll
  for (int i = 0; i < PK_MAX_HOST_PORTS && sandbox->host_ports[i]; ++i) {
    if (sandbox->host_ports[i] == port) return 1;
  }
  return 0;
}

// Completes the scratch ticket from the event, and leaves its number there.
PK_INLINE void issue_ticket(struct scratch* s, struct pk_sandbox* sandbox) {
  struct pk_event* event = &s->m.event;
  struct pk_ticket* ticket = &s->ticket;
  ticket->lineage = s->m.lineage;
  ticket->process = event->process;
  ticket->parent_process = event->parent_process;
  if (event->new_marks) ticket->markings++;
  ticket->generation = event->generation;
  ticket->own_marks = event->new_marks & ~event->marks;
  // Neither 0, which is no ticket, nor the last, which is a broadcast address.
  ticket->number = __sync_fetch_and_add(&sandbox->tickets, 1) % (PK_TICKET_MASK - 1) + 1;
  ticket->pid = event->pid;
  ticket->host_pid = event->host_pid;
  ticket->port = event->port;
  ticket->kind = event->kind;
  const struct pk_index_key key = {sandbox->cgroup, ticket->number % PK_MAX_TICKETS};
  const struct scratch* source = as_map_memory(s);
  if (source && bpf_map_update_elem(&tickets, &key, &source->ticket, BPF_ANY) == 0) {
    event->number = ticket->number;
  } else {
    event->error = EPERM;
  }
}

PK_INLINE void remember_peer(struct bpf_sock_addr* ctx, __u64 high, __u64 low, __u16 gateway) {
  struct peer* peer = bpf_sk_storage_get(&peers, ctx->sk, 0, BPF_SK_STORAGE_GET_F_CREATE);
  if (peer) *peer = (struct peer){{high, low}, ctx->user_port, gateway};
}

PK_INLINE const struct peer* peer_behind(struct bpf_sock_addr* ctx, __u64 high, __u64 low) {
  const int steered =
      is_ipv4(high, low) && (bpf_ntohl(low >> 32) & ~PK_TICKET_MASK) == PK_TICKET_BASE;
  const struct peer* peer = steered ? bpf_sk_storage_get(&peers, ctx->sk, 0, 0) : 0;
  return peer && peer->gateway_port == ctx->user_port ? peer : 0;
}

PK_INLINE int restore_ipv4(struct bpf_sock_addr* ctx) {
  const struct peer* peer = peer_behind(ctx, 0, mapped(ctx->user_ip4));
  if (peer) set_ipv4(ctx, peer->address[1], peer->port);
  return PERMIT;
}

PK_INLINE int restore_ipv6(struct bpf_sock_addr* ctx) {
  const struct peer* peer = peer_behind(ctx, ipv6_half(ctx, 0), ipv6_half(ctx, 1));
  if (peer) set_ipv6(ctx, peer->address[0], peer->address[1], peer->port);
  return PERMIT;
}

SEC("cgroup/getpeername4")
int on_getpeername4(struct bpf_sock_addr* ctx) { return restore_ipv4(ctx); }

SEC("cgroup/getpeername6")
int on_getpeername6(struct bpf_sock_addr* ctx) { return restore_ipv6(ctx); }

SEC("cgroup/recvmsg4")
int on_recvmsg4(struct bpf_sock_addr* ctx) { return restore_ipv4(ctx); }

SEC("cgroup/recvmsg6")
int on_recvmsg6(struct bpf_sock_addr* ctx) { return restore_ipv6(ctx); }

#endif  // PICKET_BPF_HOOKS_STEERING_H_
