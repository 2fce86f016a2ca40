// SPDX-License-Identifier: MIT OR GPL-2.0-only
// IPv4 and IPv6 destinations, refused in cgroup hooks. Those hooks can neither signal (on 6.1) nor
// know how the call will end, so each leaves its verdict for the syscall's return to finish.
#ifndef PICKET_BPF_HOOKS_NETWORK_H_
#define PICKET_BPF_HOOKS_NETWORK_H_

#include "bpf/hooks/steering.h"
#include "bpf/pending.h"
#include "bpf/prelude.h"
#include "bpf/respond.h"
#include "bpf/scope.h"

enum { DNS_PORT = 53 };
enum { IPPROTO_ICMP = 1, IPPROTO_TCP = 6, IPPROTO_UDP = 17, IPPROTO_ICMPV6 = 58 };

PK_GLOBAL int judge_connect(struct scratch* s, struct pk_sandbox* sandbox) {
  if (s && sandbox) pk_judge_connect(&s->m, &sandbox->binding);
  return 0;
}

// Judges an IP destination. It leaves out the walk of paths, which the verifier would check anew in
// each of the four hooks.
PK_GLOBAL int judge_address(struct scratch* s, struct pk_sandbox* sandbox) {
  if (s && sandbox) pk_judge_peer(&s->m, &sandbox->binding, 0);
  return 0;
}

PK_INLINE __u8 protocol_of(const struct bpf_sock_addr* ctx) {
  if (ctx->protocol == IPPROTO_ICMP || ctx->protocol == IPPROTO_ICMPV6) return PK_ICMP;
  return ctx->type == SOCK_STREAM ? PK_TCP : PK_UDP;
}

// Describes the destination in the event. The kernel takes "any address" for loopback.
PK_GLOBAL int set_destination(struct scratch* s, struct pk_sandbox* sandbox, __u64 high,
                              __u64 low) {
  if (!s || !sandbox) return 0;
  struct pk_event* event = &s->m.event;
  struct pk_name* destination = &s->ticket.destination;
  if (!high && low == MAPPED_IPV4) low = LOOPBACK_IPV4;
  if (!high && !low) low = LOOPBACK_IPV6;
  const struct pk_name* name = name_behind(sandbox, high, low);
  if (name) {
    *destination = *name;
    __builtin_memcpy(s->m.text, name->text, sizeof(name->text));
    event->host.size = name->size;
  } else {
    destination->address[0] = high;
    destination->address[1] = low;
    destination->size = 0;
  }
  event->address[0] = destination->address[0];
  event->address[1] = destination->address[1];
  event->facts = PK_EXISTS;
  if (!high && (low == LOOPBACK_IPV4 || low == LOOPBACK_IPV6)) {
    __builtin_memcpy(s->m.text, "localhost", sizeof("localhost"));
    event->host.size = sizeof("localhost") - 1;
    if (event->protocol == PK_TCP && is_host_port(sandbox, event->port)) event->facts |= PK_OUTSIDE;
  } else if (!is_ipv4_loopback(high, low)) {
    event->facts |= PK_OUTSIDE;
  }
  event->text_size = event->host.size;
  const __u32 gateway = gateway_port(sandbox);
  // An attached container's resolver can be anywhere.
  if (gateway && ((event->port == gateway && is_ipv4_loopback(high, low)) ||
                  (sandbox->attached && event->port == DNS_PORT)))
    event->kind = PK_DNS;
  return 0;
}

// Decides a connection. Leaves an error in the event if it is refused, or a ticket's number if it
// goes to the gateway.
PK_INLINE void decide(struct scratch* s, struct pk_sandbox* sandbox) {
  struct pk_event* event = &s->m.event;
  // The gateway judges each look-up, by its name.
  const int looks_up = event->kind == PK_DNS;
  if (!looks_up && !(event->flags & PK_PROBE)) judge_address(s, sandbox);
  apply_marks(event, sandbox);
  // An attached container has a route, so its probe could send.
  if (event->enforced >= PK_DENY || sandbox->state != PK_RUNNING ||
      (sandbox->attached && event->flags & PK_PROBE && !looks_up)) {
    event->error = EPERM;
  } else if (looks_up ||
             (event->facts & PK_OUTSIDE && event->protocol == PK_TCP && gateway_port(sandbox))) {
    issue_ticket(s, sandbox);
  }
  if (!looks_up && !leave_pending(s)) {
    fail_closed(sandbox);
    event->error = EPERM;
  }
}

// Returns REFUSE, PERMIT, or where to steer the socket to: the port above the address, in host
// order.
PK_INLINE __u64 judge_destination(struct bpf_sock_addr* ctx, __u64 high, __u64 low, int connects) {
  struct pk_sandbox* sandbox = current_sandbox();
  if (!sandbox || !is_workload(sandbox)) return PERMIT;
  // Only a process in the sandbox's own namespace can pass such traffic on, and that is judged.
  if (sandbox->own_network && bpf_get_netns_cookie(ctx) != sandbox->own_network) return PERMIT;
  struct scratch* s = claim_scratch();
  if (!s) {
    fail_closed(sandbox);
    return REFUSE;
  }
  // sendmmsg comes here once for each message, and the one before was sent.
  if (take_pending(s) && s->m.event.kind != SETTLED) emit(s, sandbox);

  struct pk_event* event = &s->m.event;
  // Read before the marks are, so that the gateway misses none that comes meanwhile.
  s->ticket.markings = sandbox->markings;
  begin_event(s, sandbox, PK_CONNECT);
  event->port = bpf_ntohs(ctx->user_port);
  event->protocol = protocol_of(ctx);
  set_destination(s, sandbox, high, low);
  // A UDP connect to a name is only a probe: it sends nothing, and fails for want of a route.
  if (connects && event->protocol == PK_UDP && s->ticket.destination.size) event->flags |= PK_PROBE;
  // Under a runtime, the trace stream records this connect, and knows its process.
  if (connects && event->protocol != PK_TCP && sandbox->runtime) event->flags |= PK_PROBE;
  decide(s, sandbox);
  __u64 verdict = event->error ? REFUSE : PERMIT;
  if (verdict == PERMIT && event->number) {
    const __u64 port = gateway_port(sandbox);
    verdict = port << 32 | PK_TICKET_BASE | event->number;
    remember_peer(ctx, high, low, bpf_htons(port));
  }
  release_scratch(s);
  return verdict;
}

PK_INLINE int judge_ipv4(struct bpf_sock_addr* ctx, int connects) {
  const __u64 verdict = judge_destination(ctx, 0, mapped(ctx->user_ip4), connects);
  if (verdict == REFUSE) return REFUSE;
  if (verdict != PERMIT) set_ipv4(ctx, mapped(bpf_htonl(verdict)), bpf_htons(verdict >> 32));
  return PERMIT;
}

PK_INLINE int judge_ipv6(struct bpf_sock_addr* ctx, int connects) {
  const __u64 verdict = judge_destination(ctx, ipv6_half(ctx, 0), ipv6_half(ctx, 1), connects);
  if (verdict == REFUSE) return REFUSE;
  if (verdict != PERMIT) set_ipv6(ctx, 0, mapped(bpf_htonl(verdict)), bpf_htons(verdict >> 32));
  return PERMIT;
}

SEC("cgroup/connect4")
int on_connect4(struct bpf_sock_addr* ctx) { return judge_ipv4(ctx, 1); }

SEC("cgroup/connect6")
int on_connect6(struct bpf_sock_addr* ctx) { return judge_ipv6(ctx, 1); }

SEC("cgroup/sendmsg4")
int on_sendmsg4(struct bpf_sock_addr* ctx) { return judge_ipv4(ctx, 0); }

SEC("cgroup/sendmsg6")
int on_sendmsg6(struct bpf_sock_addr* ctx) { return judge_ipv6(ctx, 0); }

// Other protocols send without passing the hooks above.
SEC("cgroup/sock_create")
int on_socket(struct bpf_sock* ctx) {
  const struct pk_sandbox* sandbox = current_sandbox();
  if (!sandbox || !sandbox->plain_sockets_only || !is_workload(sandbox)) return PERMIT;
  if (ctx->type == SOCK_STREAM && ctx->protocol == IPPROTO_TCP) return PERMIT;
  if (ctx->type == SOCK_DGRAM && ctx->protocol == IPPROTO_UDP) return PERMIT;
  return REFUSE;
}

#endif  // PICKET_BPF_HOOKS_NETWORK_H_
