// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What an exec's event says of its process and its program, for rules that the agent judges.
#ifndef PICKET_BPF_TRAITS_H_
#define PICKET_BPF_TRAITS_H_

#include "bpf/paths.h"
#include "bpf/stamps.h"

// A capability set is one 64-bit word on every kernel, under different types.
#define CAPABILITIES_OF(credentials, set, into) \
  bpf_probe_read_kernel(into, sizeof(__u64),    \
                        (const void*)(credentials) + bpf_core_field_offset(struct cred, set))

// The user as the process's own namespace numbers it. A map of more ranges is stored elsewhere, and
// leaves the host's number.
PK_INLINE __u32 inner_uid(const struct cred* cred) {
  enum { INLINE_RANGES = 5 };
  const __u32 uid = BPF_CORE_READ(cred, euid.val);
  const struct user_namespace* own = BPF_CORE_READ(cred, user_ns);
  const __u32 count = BPF_CORE_READ(own, uid_map.nr_extents);
  const __u32* ranges = (const __u32*)__builtin_preserve_access_index(&own->uid_map.extent[0]);
  for (__u64 i = 0; i < INLINE_RANGES && i < count && count <= INLINE_RANGES; ++i) {
    __u32 range[3] = {};  // its start inside, its start outside, and its length
    bpf_probe_read_kernel(range, sizeof(range), ranges + 3 * i);
    if (uid - range[1] < range[2]) return uid - range[1] + range[0];
  }
  return uid;
}

PK_GLOBAL int read_traits(struct scratch* s, __u64 program) {
  // Those up to CAP_AUDIT_READ, which even an old container runtime knows.
  const __u64 every_capability = (1ULL << 38) - 1;
  if (!s) return 0;
  __u64* traits = s->m.event.arguments;
  const struct cred* cred = BPF_CORE_READ(current_task(), cred);
  const struct inode* inode = BPF_CORE_READ((const struct file*)program, f_inode);
  __u64 bounding = 0;
  CAPABILITIES_OF(cred, cap_bset, &bounding);
  CAPABILITIES_OF(cred, cap_effective, &traits[PK_EXEC_CAPABILITIES]);
  traits[PK_EXEC_USER] = PK_HAS_TRAITS | inner_uid(cred);
  if (BPF_CORE_READ(current_task(), signal, tty)) traits[PK_EXEC_USER] |= PK_HAS_TERMINAL;
  if ((bounding & every_capability) == every_capability && !BPF_CORE_READ(cred, user_ns, level))
    traits[PK_EXEC_USER] |= PK_IS_PRIVILEGED;
  traits[PK_EXEC_DEVICE] = BPF_CORE_READ(inode, i_sb, s_dev);
  traits[PK_EXEC_INODE] = BPF_CORE_READ(inode, i_ino);
  traits[PK_EXEC_CTIME] = TIME_OF(inode, ctime);
  traits[PK_EXEC_SIZE] = BPF_CORE_READ(inode, i_size);
  return 0;
}

#endif  // PICKET_BPF_TRAITS_H_
