// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Refuses a chmod of two files of the agent's own, to show whether such programs always have
// effect.

#include "bpf/prelude.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile __u64 device = 0;
const volatile __u64 slow_inode = 0;
const volatile __u64 quick_inode = 0;

static long has_reached(__u32 index, const __u64* tick) { return bpf_jiffies64() >= *tick; }

SEC("lsm/path_chmod")
int BPF_PROG(on_chmod, const struct path* file) {
  const struct inode* found = file->dentry->d_inode;
  if (found->i_sb->s_dev != device) return 0;
  if (found->i_ino == slow_inode) {
    // Two ticks of the timer, by when a kernel that preempts has done so.
    __u64 tick = bpf_jiffies64() + 2;
    bpf_loop(1 << 23, has_reached, &tick, 0);
    return -EPERM;
  }
  if (found->i_ino != quick_inode) return 0;
  // Keeps the branch, without which the verifier cannot bound the result.
  asm volatile("");
  return -EPERM;
}
